"""Child processes that serve one object after another.

Quantization makes dozens of interpreters, and a new Python for each would take longer than all their work. The runs
that verify a model do not use the pool, so that no earlier result can lie in their interpreter's memory.
"""

from __future__ import annotations

import contextlib
from typing import TypeVar

from tflite_exporter.runtime.isolation import InterpreterError, Isolated, Reserve
from tflite_exporter.runtime.processes import RELEASE, FreshProcess, Process, stop

Target = TypeVar("Target")
# A fork keeps the memory that it has used, and is quick to replace. So it is ended if it has grown beyond this.
_MAX_FORK_GROWTH_BYTES = 2**28
_pool = Reserve()


class Pooled(Isolated[Target]):
    """Inside `pooling_processes`, it takes an idle process, and gives that back unless a call has failed."""

    def _start(self) -> Process:
        idle = _pool.idle
        return idle.pop() if idle else super()._start()

    def __exit__(self, *details: object) -> None:
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(stop, self._process)
            if (idle := _pool.idle) is not None and self._release():
                idle.append(self._process)
                cleanup.pop_all()

    def _release(self) -> bool:
        """Destroy the object, and with it the hold on its files. Returns whether the process may serve another."""
        if self._pending or self._has_failed:
            return False
        self.send(RELEASE, (), {})
        try:
            growth: int = self.receive()
        except InterpreterError:
            return False
        return isinstance(self._process, FreshProcess) or growth <= _MAX_FORK_GROWTH_BYTES


def pooling_processes(*modules: str, count: int = 1) -> contextlib.AbstractContextManager[None]:
    """The first `count` processes start ahead, as in `starting_ahead`. A fork does not inherit the pool."""
    return _pool.opened(modules, count)
