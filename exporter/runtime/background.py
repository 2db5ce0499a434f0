"""Work that runs on another core while the caller goes on."""

from __future__ import annotations

import contextlib
import gc
import itertools
import os
import pickle
from collections.abc import Callable
from typing import IO, Generic, TypeVar

from tflite_exporter.base.allocator import reuse_all_arrays
from tflite_exporter.base.progress import watcher
from tflite_exporter.runtime.pool import pooling_processes
from tflite_exporter.runtime.processes import ForkedProcess, may_fork, stop
from tflite_exporter.schema.ir.model import Model

Result = TypeVar("Result")
Other = TypeVar("Other")
# A model with smaller weights has run before another process or thread would have paid off.
PARALLEL_FROM_BYTES = 2**22
MAX_BYTES_TWICE = 2**28


def fits_twice(path: str) -> bool:
    """Whether the model in this file is small enough for two processes to work on it at once."""
    return os.path.getsize(path) <= MAX_BYTES_TWICE


def has_large_weights(model: Model) -> bool:
    """Whether a second process pays off for it."""
    weights = (value.constant for node in model.nodes() for value in node.inputs if value.constant)
    totals = itertools.accumulate(constant.size * constant.dtype.itemsize for constant in weights)
    return any(total >= PARALLEL_FROM_BYTES for total in totals)


class Background(Generic[Result]):
    """Use it in a `with` block. `work` may run in a copy of this process, so only its result and its files count."""

    def __init__(self, work: Callable[[], Result], is_worth_a_process: bool = True) -> None:
        self._work, self._cleanup = work, contextlib.ExitStack()
        self._process: ForkedProcess | None = None
        if is_worth_a_process and may_fork():
            self._cleanup.enter_context(_sharing_the_cores())
            # Where the system has no process to spare, the work is done here.
            with contextlib.suppress(OSError):
                self._process = ForkedProcess(self._reply)
                self._cleanup.callback(stop, self._process)

    def __enter__(self) -> Background[Result]:
        return self

    def __exit__(self, *details: object) -> None:
        self._process = None
        self._cleanup.close()

    @property
    def has_started(self) -> bool:
        return self._process is not None

    def result(self) -> Result:
        """Ask once. Work that has failed in the other process is done again here, so that its error is raised here."""
        if self._process:
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                result: Result = self._process.read_reply()
                return result
        return self._work()

    def _reply(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        reuse_all_arrays()
        # A collection would write to each inherited object, and so copy its page.
        gc.freeze()
        watcher.set(None)
        with pooling_processes():
            result = self._work()
        pickle.dump(result, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


def first_and_second(
    first: Callable[[], Result], second: Callable[[], Other], is_concurrent: bool
) -> tuple[Result, Other]:
    """The results of both. Even if `first` runs in the background, its error goes before one of `second`."""
    with Background(first, is_concurrent) as background:
        if not background.has_started:
            return first(), second()
        try:
            later = second()
        except Exception:
            background.result()
            raise
        return background.result(), later


def _sharing_the_cores() -> contextlib.AbstractContextManager[object]:
    """NumPy's threads spin while they wait for each other, so two processes must not both have one on each core."""
    if "OPENBLAS_NUM_THREADS" in os.environ:
        return contextlib.nullcontext()
    from threadpoolctl import ThreadpoolController

    pools, share = ThreadpoolController().select(user_api="blas"), max((os.cpu_count() or 1) // 2, 1)
    # Setting a limit after a fork starts the threads again, and they spin for a while even if they get no work.
    if all(pool["num_threads"] <= share for pool in pools.info()):
        return contextlib.nullcontext()
    limits: contextlib.AbstractContextManager[object] = pools.limit(limits=share)
    return limits
