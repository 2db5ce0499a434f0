"""Chooses sizes for the unknown dimensions of inputs: one for each symbol, by its role."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from tflite_exporter.schema.ir.dims import Dim, Shape
from tflite_exporter.schema.ir.graph import Value

Shapes: TypeAlias = list[tuple[int, ...]]
MAX_INPUT_BYTES = 2**27
_RANKS = (0, 4, 2, 3)
_MAX_RANK_GUESSES = 16
_MAX_UNKNOWN_ELEMENTS = 2**18
_COLORS = 3
# No picture is as narrow as this, so such an axis holds channels.
_FEW_CHANNELS = 4


class _Sizes(NamedTuple):
    batch: int
    # The size of the second axis, and the step to that of each further one.
    length: int
    step: int


# Unequal sizes come first, because they expose swapped axes. Some models need large, equal or tiny ones.
_FIRST_SIZES = ((1, 32, 16), (1, 96, 32), (1, 256, 64), (1, 16, 0), (1, 224, 0), (4, 4, 0), (1, 3, 0), (1, 1, 0))
_SECOND_SIZES = ((2, 16, 8), (2, 64, 32), (2, 192, 64), (2, 8, 0), (1, 128, 0), (3, 3, 0), (2, 2, 0), (1, 1024, 0))


def candidate_shapes(inputs: Sequence[Value], second: bool = False, depth: int | None = 1) -> Iterator[Shapes]:
    """Shapes to try, best first. An input of unknown rank is first taken for a scalar.

    `depth` is that of the first filter. It comes first for unknown channels, because a multiple of it would make the
    convolution a grouped one.
    """
    channels = (_COLORS, 1, None) if depth is None else (depth, 1, _COLORS, None)
    choices = [
        [value.shape] if value.shape is not None else [tuple(Dim() for _ in range(rank)) for rank in _RANKS]
        for value in inputs
    ]
    seen = []
    for ranked in itertools.islice(itertools.product(*choices), _MAX_RANK_GUESSES):
        for sizes, count, axis in itertools.product(_SECOND_SIZES if second else _FIRST_SIZES, channels, (-1, 1)):
            chosen = _symbol_sizes(ranked, _Sizes(*sizes), count, axis)
            shapes = [tuple(chosen[dim] if isinstance(dim, Dim) else dim for dim in dims) for dims in ranked]
            unknown = max(
                (math.prod(chosen[dim] for dim in dims if isinstance(dim, Dim)) for dims in ranked), default=1
            )
            total = sum(math.prod(shape) * v.dtype.itemsize for shape, v in zip(shapes, inputs, strict=True))
            if shapes not in seen and unknown <= _MAX_UNKNOWN_ELEMENTS and total <= MAX_INPUT_BYTES:
                seen.append(shapes)
                yield shapes


def _symbol_sizes(ranked: Sequence[Shape], sizes: _Sizes, channels: int | None, preferred: int) -> dict[Dim, int]:
    """A symbol with several roles takes the largest of their sizes."""
    chosen: dict[Dim, int] = {}
    for dims in ranked:
        guesses = [sizes.length + sizes.step * (axis - 1) if axis else sizes.batch for axis in range(len(dims))]
        if len(dims) == 1:
            guesses = [max(sizes.batch, sizes.length // 8)]
        elif len(dims) == 3 and dims[2] == _COLORS and isinstance(dims[1], Dim) and preferred == -1:
            # A picture without a batch.
            guesses[0] = sizes.length + sizes.step
        elif len(dims) >= 4 and channels:
            guesses[_channel_axis(dims, preferred)] = channels
        for dim, guess in zip(dims, guesses, strict=True):
            if isinstance(dim, Dim):
                chosen[dim] = max(guess, chosen.get(dim, 0))
    return chosen


def _channel_axis(dims: Shape, preferred: int) -> int:
    """1 for channels-first and -1 for channels-last, or `preferred` if the known sizes do not tell."""
    first, before_last, last = (None if isinstance(dim, Dim) else dim for dim in (dims[1], dims[-2], dims[-1]))
    if first is not None and last is None and (before_last is None or first <= _FEW_CHANNELS):
        return 1
    if last is not None and first is None and (dims[2] != before_last or last <= _FEW_CHANNELS):
        return -1
    return preferred
