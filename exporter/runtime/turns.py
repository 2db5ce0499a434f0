"""Keeps two child processes busy at once, even where a `Background` cannot fork."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Generator
from typing import Concatenate, TypeAlias

from tflite_exporter.runtime.background import PARALLEL_FROM_BYTES, Background, fits_twice
from tflite_exporter.runtime.isolation import Arguments, Isolated, Result, Target

# Work that pauses whenever its child process is busy.
Steps: TypeAlias = Generator[None, None, Result]


def step(
    child: Isolated[Target],
    method: Callable[Concatenate[Target, Arguments], Result],
    *arguments: Arguments.args,
    **keywords: Arguments.kwargs,
) -> Steps[Result]:
    """As `child.call`, for `yield from`. Other work has its turn during the call."""
    child.send(method, arguments, keywords)
    yield
    result: Result = child.receive()
    return result


def side_by_side(first: Steps[Result], second: Steps[Result], path: str) -> list[Result]:
    """The results of two jobs that each run the model in this file.

    A fork is best, because jobs that take turns also wait for each other. Without one, a small model has run before a
    second Python would have started.
    """
    with Background(lambda: in_turns(second), fits_twice(path)) as background:
        if not background.has_started and fits_twice(path) and os.path.getsize(path) >= PARALLEL_FROM_BYTES:
            return in_turns(first, second)
        return [*in_turns(first), *background.result()]


def in_turns(*jobs: Steps[Result]) -> list[Result]:
    """The result of each. An error in one ends the others."""
    results: dict[Steps[Result], Result] = {}
    with contextlib.ExitStack() as cleanup:
        for job in jobs:
            cleanup.callback(job.close)
        while running := [job for job in jobs if job not in results]:
            for job in running:
                try:
                    next(job)
                except StopIteration as end:
                    results[job] = end.value
    return [results[job] for job in jobs]
