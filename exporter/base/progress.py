"""Tells whoever watches a conversion how far it is."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeAlias

# It is given the name of a step, how much of that is done, and how much there is if that is known.
Progress: TypeAlias = Callable[[str, int, "int | None"], None]

watcher: ContextVar[Progress | None] = ContextVar("watcher", default=None)


def report_progress(step: str, done: int = 0, total: int | None = None) -> None:
    if progress := watcher.get():
        progress(step, done, total)
