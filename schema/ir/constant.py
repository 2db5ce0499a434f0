"""Tensors whose content is known at conversion time."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import Array, DType

# Larger lazy constants are computed anew on each use, so that only one of them is in memory at a time.
LARGE = 2**14
_STRIPS_FROM = 2**16
_STRIP, _PADDING = 128, 16


class Origin:
    """Stands for a constant of the source, without keeping its content in memory."""

    def __init__(self, size: int) -> None:
        self.size = size


NO_ORIGINS = frozenset[Origin]()


class Constant:
    """A type, a shape and a read-only array that may be loaded or computed late."""

    __slots__ = ("_array", "_load", "cost", "dtype", "name", "origins", "shape", "size")

    def __init__(self, dtype: DType, shape: tuple[int, ...], load: Callable[[], Array], cost: int = 0) -> None:
        """`cost` counts the operators that `load` evaluates."""
        self.dtype = dtype
        self.shape = shape
        self.size = math.prod(shape)
        self.cost = cost
        # What the source calls these weights, or those that they were computed from.
        self.name = ""
        # The large constants that it was folded from, or else itself.
        self.origins = frozenset([Origin(self.size)]) if self.size >= LARGE else NO_ORIGINS
        self._load = load
        self._array: Array | None = None

    @staticmethod
    def of(data: Any, dtype: DType | None = None) -> Constant:
        """`dtype` may be left out for a NumPy array or scalar."""
        dtype = dtype or dtypes.from_numpy(data.dtype)
        array = dtypes.as_array(data, dtype)
        return Constant(dtype, array.shape, lambda: array)

    def named(self, name: str) -> Constant:
        """Itself, which keeps a name that it has already."""
        self.name = self.name or name
        return self

    @property
    def byte_count(self) -> int:
        return sum(map(len, self.array.flat)) if self.dtype is dtypes.STRING else self.size * self.dtype.itemsize

    @property
    def array(self) -> Array:
        if self._array is not None:
            return self._array
        array = self._load().view()
        array.setflags(write=False)
        if self.size < LARGE:
            self._array = array
        return array

    @contextlib.contextmanager
    def loaded_by(self, load: Callable[[], Array]) -> Iterator[None]:
        """Inside the block, the content comes from a cheaper place that holds the same."""
        own, self._load = self._load, load
        try:
            yield
        finally:
            self._load = own

    def __repr__(self) -> str:
        return f"Constant({self.dtype}, {list(self.shape)})"


def contiguous(array: Array) -> Array:
    """Most weights are transposed views, and copying those plainly is five times slower than this.

    Rows whose length is a power of two evict each other from the cache. So each strip is first copied to longer rows.
    """
    if array.flags.c_contiguous or array.size < _STRIPS_FROM or array.strides[0] != array.itemsize:
        return np.ascontiguousarray(array)
    columns = array.reshape(len(array), -1).T
    result = np.empty(columns.shape[::-1], array.dtype)
    scratch = np.empty((_STRIP, len(array) + _PADDING), array.dtype)[:, : len(array)]
    for start in range(0, len(columns), _STRIP):
        strip = scratch[: len(columns) - start]
        strip[...] = columns[start : start + _STRIP]
        result[:, start : start + _STRIP] = strip.T
    return result.reshape(array.shape)
