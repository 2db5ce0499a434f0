"""A progress bar for long conversions."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache

from tflite_exporter.base.progress import Progress, watcher

_QUIET_SECONDS = 2.0


@contextlib.contextmanager
def progress_bar(wanted: bool) -> Iterator[None]:
    """The bar appears on a terminal once the work has taken a while, and is gone afterwards."""
    if not wanted or not sys.stderr.isatty():
        yield
        return
    started = time.monotonic()
    with contextlib.ExitStack() as cleanup:
        bar: Callable[[], Progress] = cache(lambda: _open_bar(cleanup))

        def advance(stage: str, done: int, total: int | None) -> None:
            if time.monotonic() - started > _QUIET_SECONDS:
                bar()(stage, done, total)

        cleanup.callback(watcher.reset, watcher.set(advance))
        yield


def _open_bar(cleanup: contextlib.ExitStack) -> Progress:
    from rich import console, progress

    # Without a thread that refreshes the bar, the interpreter's process can still be forked.
    bar = progress.Progress(
        console=console.Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
    )
    task = cleanup.enter_context(bar).add_task("", total=None)
    return lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total, refresh=True)
