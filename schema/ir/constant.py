"""Tensors whose content is known at conversion time."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import Array, DType

# Larger lazy constants are computed anew on each use, so that only one of them is in memory at a time.
LARGE = 2**14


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
        return sum(map(len, self.array.flat)) if self.dtype is dtypes.STRING else self.size * self.dtype.numpy.itemsize

    @property
    def array(self) -> Array:
        if self._array is not None:
            return self._array
        array = self._load().view()
        array.setflags(write=False)
        if self.size < LARGE:
            self._array = array
        return array

    def __repr__(self) -> str:
        return f"Constant({self.dtype}, {list(self.shape)})"
