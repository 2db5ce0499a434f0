"""Works on a long array a piece at a time. A piece stays in the cache between steps, and its temporaries are small."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from tflite_exporter.schema.ir.dtypes import Array, DType

PIECE_ELEMENTS = 2**16


def pieces(array: Array) -> Iterator[slice]:
    """Ranges of its first axis. Each has at least one row, however long that is."""
    count = max(PIECE_ELEMENTS // max(math.prod(array.shape[1:]), 1), 1)
    return (slice(start, start + count) for start in range(0, len(array), count))


def map_pieces(function: Callable[..., Array], dtype: DType, array: Array, *others: Array) -> Array:
    """As `function(array, *others)` cast to `dtype`, for a function that keeps the shape and treats each row alone."""
    result = np.empty(array.shape, dtype.numpy)
    for rows in pieces(array):
        result[rows] = function(array[rows], *(other[rows] for other in others))
    return result
