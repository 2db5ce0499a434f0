"""What a target says about a model."""

from __future__ import annotations

from typing import NamedTuple


class Fallback(NamedTuple):
    """A node that the GPU delegate leaves to the CPU."""

    name: str
    operator: str
    reason: str


class TargetReport(NamedTuple):
    # The interpreter of the release that was asked for, if it is installed and has checked the file.
    checked_in: str | None = None
    # For TFLite Micro, an estimate of the tensor arena.
    arena_bytes: int | None = None
    cpu_fallbacks: tuple[Fallback, ...] | None = None
