"""The content of the constants in a .tflite file: plain, strings, packed and sparse."""

from __future__ import annotations

import itertools
import math
from functools import partial
from typing import Any

import numpy as np

from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.packed_bits import unpack_bits
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.stored import Encoded

_PACKED_BITS = {dtypes.INT4: 4, dtypes.UINT4: 4, dtypes.INT2: 2}


def read_constant(content: Array, dtype: DType, shape: tuple[int, ...], sparsity: Any, details: Any) -> Constant:
    """`content` is the bytes in the file, where they stay. Bytes that do not fit the shape are a `ValueError`."""
    if dtype is dtypes.STRING:
        return Constant.of(_strings(content, math.prod(shape)).reshape(shape), dtype)
    if dtype in dtypes.HANDLE_TYPES:
        raise Unsupported(f"it has a constant of the type {dtype}, which no builtin reads; convert its source instead")
    count = _stored_count(sparsity, shape) if sparsity else math.prod(shape)
    needed = -(-count * _PACKED_BITS.get(dtype, 8 * dtype.itemsize) // 8)
    if content.size < needed:
        raise ValueError(f"its {count} elements take {needed} bytes, but it has {content.size}")
    decode = partial(_decode, content[:needed], dtype, count, shape, sparsity)
    if not sparsity and not details and dtype not in _PACKED_BITS:
        return Constant(dtype, shape, decode)
    constant = Encoded(dtype, shape, decode, Constant.of(content))
    constant.sparsity, constant.details = sparsity, details
    return constant


def _decode(content: Array, dtype: DType, count: int, shape: tuple[int, ...], sparsity: Any) -> Array:
    elements = _unpacked(content, dtype)[:count] if dtype in _PACKED_BITS else content.view(dtype.numpy)
    return _densified(elements, sparsity, shape) if sparsity else elements.reshape(shape)


def _unpacked(content: Array, dtype: DType) -> Array:
    return unpack_bits(content, _PACKED_BITS[dtype], signed=dtype is not dtypes.UINT4).astype(dtype.numpy)


def _strings(content: Array, count: int) -> Array:
    """The count and the offset of each string and of the end come before the strings."""
    data = content.tobytes()
    if not count:
        return np.empty(0, object)
    stored, *offsets = np.frombuffer(data, "<i4", count + 2).tolist()
    if stored != count or offsets != sorted(offsets) or offsets[0] < 4 * (count + 2) or offsets[-1] > len(data):
        raise ValueError(f"it does not hold {count} strings")
    return np.array([data[start:stop] for start, stop in itertools.pairwise(offsets)], object)


def _levels(sparsity: Any, shape: tuple[int, ...]) -> list[tuple[Any, int, int]]:
    """For each level of a sparse tensor, outermost first: its DimensionMetadata, its size and its stride.

    A block-sparse tensor has further axes after its own, which run inside a block.
    """
    order, blocked = (
        [] if numbers is None else list(map(int, numbers)) for numbers in (sparsity.traversalOrder, sparsity.blockMap)
    )
    tables = sparsity.dimMetadata or []
    axes = list(range(len(shape) + len(blocked)))
    if sorted(order) != axes or len(tables) != len(axes) or not set(blocked) <= set(axes[: len(shape)]):
        raise ValueError("its sparse form does not have its axes")
    sizes, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for inner, axis in enumerate(blocked, len(shape)):
        block = tables[order.index(inner)].denseSize
        if block < 1 or sizes[axis] % block:
            raise ValueError("its blocks do not divide its shape")
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis], strides[axis] = sizes[axis] // block, strides[axis] * block
    return [(table, sizes[axis], strides[axis]) for table, axis in zip(tables, order, strict=True)]


def _compressed(table: Any) -> tuple[Array, Array] | None:
    """Where the entries of each parent start, and their indices. A dense level has neither."""
    if table.format == bindings.generated().DimensionType.DENSE:
        return None
    if table.arraySegments is None or table.arrayIndices is None:
        raise ValueError("its sparse form lacks its indices")
    segments, indices = (
        np.array([] if vector.values is None else vector.values, np.int64)
        for vector in (table.arraySegments, table.arrayIndices)
    )
    return segments, indices


def _stored_count(sparsity: Any, shape: tuple[int, ...]) -> int:
    """The number of elements that a sparse tensor stores. Its indices are checked too, which no kernel does."""
    count = 1
    for table, size, _ in _levels(sparsity, shape):
        if (compressed := _compressed(table)) is None:
            fits, count = table.denseSize == size, count * size
        else:
            segments, indices = compressed
            ordered = segments.size == count + 1 and segments[0] == 0 and bool(np.all(np.diff(segments) >= 0))
            fits = ordered and segments[-1] == indices.size and bool(np.all((indices >= 0) & (indices < size)))
            count = indices.size
        if not fits:
            raise ValueError("its sparse indices do not fit its shape")
    return count


def _densified(elements: Array, sparsity: Any, shape: tuple[int, ...]) -> Array:
    places = np.zeros(1, np.int64)
    for table, size, stride in _levels(sparsity, shape):
        if (compressed := _compressed(table)) is None:
            places = np.add.outer(places, np.arange(size) * stride).reshape(-1)
        else:
            places = np.repeat(places, np.diff(compressed[0])) + compressed[1] * stride
    dense = np.zeros(math.prod(shape), elements.dtype)
    dense[places] = elements
    return dense.reshape(shape)
