"""TensorLists and TensorArrays as the evaluator holds them: element by element, as TensorFlow does."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from tflite_exporter.operators.support.movement import zero_of, zeros
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dtypes import Array, DType


class Elements:
    def __init__(
        self, dtype: DType, shape: Sequence[int] | None, items: Iterable[Array | None], grows: bool = False
    ) -> None:
        """In `shape`, -1 allows any size. An item is None until it is written."""
        self.dtype = dtype
        self.shape = shape
        self.items = list(items)
        self.grows = grows

    def copy(self) -> Elements:
        return Elements(self.dtype, self.shape, self.items, self.grows)

    def resize(self, length: int) -> Elements:
        if length < 0:
            raise InvalidNode(f"a list cannot have {length} elements")
        self.items = self.items[:length] + [None] * (length - len(self.items))
        return self

    def write(self, indices: Iterable[int], rows: Iterable[Array], grow: bool = False) -> Elements:
        for index, row in zip(map(int, indices), rows, strict=True):
            if index >= len(self.items) and (grow or self.grows):
                self.items += [None] * (index + 1 - len(self.items))
            _merged(self.shape, np.shape(row))
            self.items[self._checked(index)] = np.asarray(row, self.dtype.numpy)
        return self

    def read(self, index: int, hint: Sequence[int] | None) -> Array:
        item = self.items[self._checked(int(index))]
        return self._unwritten(hint) if item is None else item

    def stack(self, indices: Sequence[int], hint: Sequence[int] | None) -> Array:
        if not len(indices):
            return self._unwritten(hint)[np.newaxis][:0]
        items = [self.items[self._checked(int(index))] for index in indices]
        written = [item for item in items if item is not None]
        filler = self._unwritten(hint, written) if len(written) < len(items) else written[0]
        return np.stack([filler if item is None else item for item in items])

    def concatenate(self, hint: Sequence[int] | None) -> tuple[Array, Array]:
        if not self.items:
            shape = _merged(self.shape, hint) or ()
            return self._zeros([0, *shape[1:]]), np.zeros(0)
        items = [self.read(index, hint) for index in range(len(self.items))]
        return np.concatenate(items), np.array([len(item) for item in items])

    def _checked(self, index: int) -> int:
        if not 0 <= index < len(self.items):
            raise InvalidNode(f"index {index} is outside a list of {len(self.items)} elements")
        return index

    def _unwritten(self, hint: Sequence[int] | None, others: Sequence[Array | None] | None = None) -> Array:
        shape = _merged(self.shape, hint)
        if shape is None or -1 in shape:
            for item in self.items if others is None else others:
                shape = shape if item is None else _merged(shape, item.shape)
        return self._zeros(shape)

    def _zeros(self, shape: Sequence[int] | None) -> Array:
        if shape is None or -1 in shape:
            raise InvalidNode("it reads an element that is not written, and whose shape is unknown")
        return zeros(shape, zero_of(self.dtype))


def pieces(tensor: Array, lengths: Array) -> list[Array]:
    if lengths.sum() != len(tensor) or (lengths < 0).any():
        raise InvalidNode(f"the lengths {lengths.tolist()} do not add up to {len(tensor)}")
    return np.split(tensor, np.cumsum(lengths))[:-1]


def _merged(first: Sequence[int] | None, second: Sequence[int] | None) -> Sequence[int] | None:
    if first is None or second is None:
        return second if first is None else first
    if len(first) != len(second) or any(a != b and min(a, b) >= 0 for a, b in zip(first, second, strict=True)):
        raise InvalidNode(f"an element of shape {list(second)} does not fit a list of {list(first)}")
    return list(map(max, first, second))
