"""An object that lives in a child process, so that an abort or an endless loop in it becomes an error here."""

from __future__ import annotations

import contextlib
import os
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from tflite_exporter.runtime.processes import ForkedProcess, FreshProcess, Process, may_fork, serve, stop
from tflite_exporter.schema.errors import ConverterError

Target = TypeVar("Target")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
DEFAULT_SECONDS = 240.0
# How the error starts when the limit is reached.
NO_ANSWER = "it gave no answer"


class Reserve:
    """Child processes that wait for an object, inside a `with reserve.opened()` block."""

    def __init__(self) -> None:
        # By the number of the process that has opened it, because a fork inherits this.
        self._by_owner: ContextVar[dict[int, list[Process]]] = ContextVar("reserve")

    @property
    def idle(self) -> list[Process] | None:
        """None unless this process has opened the reserve."""
        return self._by_owner.get({}).get(os.getpid())

    @contextlib.contextmanager
    def opened(self, modules: Sequence[str], count: int = 1) -> Iterator[None]:
        """Without forks, `count` processes start now, and import the `modules` while the caller does other work."""
        idle: list[Process] = [] if may_fork() else [FreshProcess(modules) for _ in range(count)]
        token = self._by_owner.set({os.getpid(): idle})
        try:
            yield
        finally:
            self._by_owner.reset(token)
            stop(*idle)


_spares = Reserve()


class InterpreterError(ConverterError):
    """The interpreter raised an error, aborted or did not answer."""


class Isolated(Generic[Target]):
    """`factory(*arguments)` runs in the child; `call` runs its methods there. Use it in a `with` block."""

    _FORKS = True

    def __init__(self, factory: Callable[Arguments, Target], *arguments: Arguments.args, **keywords: Arguments.kwargs):
        # The limit for each call.
        self.seconds = DEFAULT_SECONDS
        self._pending = self._has_failed = self._timed_out = False
        self._process = self._start()
        self.send(factory, arguments, keywords)

    def _start(self) -> Process:
        if spares := _spares.idle:
            return spares.pop()
        return ForkedProcess(serve) if self._FORKS and may_fork() else FreshProcess()

    def __enter__(self) -> Isolated[Target]:
        return self

    def __exit__(self, *details: object) -> None:
        stop(self._process)

    def call(
        self,
        method: Callable[Concatenate[Target, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """For example `call(Runner.run, signature, inputs)`."""
        self.send(method, arguments, keywords)
        result: Result = self.receive()
        return result

    def send(self, function: Callable[..., Any] | None, arguments: object, keywords: object) -> None:
        """Start a call, and go on meanwhile. An earlier call is finished first."""
        if self._pending:
            self.receive()
        self._pending = True
        # If the child is dead, `receive` says so.
        with contextlib.suppress(OSError):
            pickle.dump((function, arguments, keywords), self._process.requests, pickle.HIGHEST_PROTOCOL)
            self._process.requests.flush()

    def receive(self) -> Any:
        """The result of the call that was sent last."""
        watchdog = threading.Timer(self.seconds, self._time_out)
        watchdog.start()
        try:
            failure, result = self._process.read_reply()
        except (EOFError, pickle.UnpicklingError):
            failure = f"{NO_ANSWER} in {self.seconds:g} seconds" if self._timed_out else "its process aborted"
        finally:
            watchdog.cancel()
            watchdog.join()
        self._pending = False
        if failure is not None:
            self._has_failed = True
            raise InterpreterError(failure)
        return result

    def _time_out(self) -> None:
        self._timed_out = True
        self._process.kill()


class FreshlyIsolated(Isolated[Target]):
    """For a library that the caller may have started already: a fork would have its thread pools, but no threads."""

    _FORKS = False


def starting_ahead(*modules: str) -> contextlib.AbstractContextManager[None]:
    """A new Python takes about as long to start as a small model takes to convert. A fork needs no head start.

    So start the process of the next `Isolated` now. It imports the `modules` while the caller does other work.
    """
    return _spares.opened(modules)
