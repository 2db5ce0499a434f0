"""Operators that read or replace a box of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import declare, rank_above, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import FIRST_INPUT, axes_rule, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.movement import MAX_SLICE_RANK, NUMBERS, as_int32, move, mover, zeros
from tflite_exporter.operators.support.permuting import for_each_axis
from tflite_exporter.operators.support.shapes import elements, same_shape, unknown_shape
from tflite_exporter.operators.tf.array.strided_slicing import numpy_index
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, at_most, is_static, shape_text
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT8, INT16, INT32, INT64, STRING, UINT32, Array
from tflite_exporter.schema.ir.graph import Value

declare(
    mover(
        "SLICE",
        "SliceOptions",
        (*NUMBERS, UINT32, BOOL, STRING),
        [(6, takes(UINT32)), (5, rank_above(4)), (4, takes(INT16)), (3, takes(STRING)), (2, takes(INT8))],
        max_rank=MAX_SLICE_RANK,
    ),
    mover(
        "DYNAMIC_UPDATE_SLICE",
        "DynamicUpdateSliceOptions",
        (FLOAT32, INT8, INT16, INT32, INT64, BOOL),
        [(4, takes(INT16)), (2, takes(INT64, index=2))],
        slice(2),
        max_rank=8,
    ),
)


def _box(begin: Array, sizes: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start, size in zip(begin.tolist(), sizes, strict=True))


@kernel("Slice", symbolic=FIRST_INPUT)
def _slice(x: Array, begin: Array, size: Array) -> Array:
    sizes = np.where(size == -1, np.array(x.shape, np.int64) - begin, size)
    if (begin < 0).any() or (sizes < 0).any() or (begin + sizes > x.shape).any():
        raise InvalidNode(f"a slice of {size.tolist()} from {begin.tolist()} is outside the shape {list(x.shape)}")
    return x[_box(begin, sizes.tolist())]


@shape_rule("Slice")
def _sliced(x: Value, begin: Value, size: Value) -> Shape:
    if x.shape is not None and not (is_static(begin.shape) and is_static(size.shape)):
        return unknown_shape(x.rank)
    starts, sizes = elements(begin), elements(size)
    dims = [Dim() for _ in sizes] if x.shape is None else x.shape
    if not len(dims) == len(starts) == len(sizes):
        raise InvalidNode(f"begin and size must have one element for each of the input's {len(dims)} axes")
    lengths = [
        total - start if length == -1 else length for total, start, length in zip(dims, starts, sizes, strict=True)
    ]
    for total, start, length in zip(dims, starts, lengths, strict=True):
        if at_most(start, -1) or at_most(total + 1, start + length):
            raise InvalidNode(f"a slice of {shape_text(sizes)} from {shape_text(starts)} is outside {shape_text(dims)}")
    return tuple(lengths)


axes_rule("Slice")(for_each_axis(1, 2))


@decomposition("Slice")
def _skip_whole_slice(b: Builder, x: Value, begin: Value, size: Value) -> Value | None:
    return x if x.shape is not None and _sliced(x, begin, size) == x.shape else None


@lowering("Slice")
def _lower_slice(b: Lowerer, x: Value, begin: Value, size: Value) -> Value:
    lengths = b.expected[0].shape
    if x.shape is None or lengths is None:
        return move(b, "SLICE", x, begin, size)
    if begin.constant is not None:
        stops = [start + length for start, length in zip(begin.ints(), lengths, strict=True)]
        if is_static(lengths) and x.rank <= MAX_SLICE_RANK:
            return move(b, "SLICE", x, begin.ints(), lengths)
        if all(stop == total or not isinstance(stop, Dim) for stop, total in zip(stops, x.shape, strict=True)):
            # XNNPACK takes an open end, but not a size of -1.
            open_ends = sum(isinstance(stop, Dim) << axis for axis, stop in enumerate(stops))
            ends = [0 if isinstance(stop, Dim) else stop for stop in stops]
            return b.tf.StridedSlice(x, begin.ints(), ends, [1] * x.rank, end_mask=open_ends)
    if x.rank <= MAX_SLICE_RANK:
        return move(b, "SLICE", x, begin, size)
    end = b.tf.SelectV2(b.tf.Less(size, 0), b.tf.Shape(x, out_type=size.dtype), b.tf.AddV2(begin, size))
    return b.tf.StridedSlice(x, begin, end, [1] * x.rank)


def _clamped(x: Array, begin: Array, sizes: Sequence[int]) -> tuple[slice, ...]:
    room = np.array(x.shape, np.int64) - np.array(sizes, np.int64)
    if (room < 0).any():
        raise InvalidNode(f"a box of {list(sizes)} does not fit into the shape {list(x.shape)}")
    return _box(np.clip(begin, 0, room), sizes)


@kernel("XlaDynamicSlice")
def _dynamic_slice(x: Array, begin: Array, size: Array) -> Array:
    return x[_clamped(x, begin, size.tolist())]


@decomposition("XlaDynamicSlice")
def _clamp_then_slice(b: Builder, x: Value, begin: Value, size: Value) -> Value:
    room = b.tf.Sub(b.tf.Shape(x, out_type=size.dtype), size)
    return b.tf.Slice(x, b.tf.Maximum(b.tf.Minimum(begin, room), 0), size)


@kernel("XlaDynamicUpdateSlice")
def _dynamic_update_slice(x: Array, update: Array, begin: Array) -> Array:
    result = x.copy()
    result[_clamped(x, begin, update.shape)] = update
    return result


shape_rule("XlaDynamicUpdateSlice", "TensorStridedSliceUpdate")(same_shape)


@decomposition("XlaDynamicUpdateSlice")
def _skip_whole_update(b: Builder, x: Value, update: Value, begin: Value) -> Value | None:
    return update if x.shape is not None and x.shape == update.shape else None


@lowering("XlaDynamicUpdateSlice")
def _lower_dynamic_update_slice(b: Lowerer, x: Value, update: Value, begin: Value) -> Value:
    return move(b, "DYNAMIC_UPDATE_SLICE", x, update, as_int32(b, begin))


@kernel("TensorStridedSliceUpdate")
def _strided_update(x: Array, begin: Array, end: Array, strides: Array, update: Array, **attrs: Any) -> Array:
    result = x.copy()
    result[numpy_index(begin, end, strides, attrs)] = update
    return result


@lowering("TensorStridedSliceUpdate")
def _lower_strided_update(
    b: Lowerer, x: Value, begin: Value, end: Value, strides: Value, update: Value, **attrs: Any
) -> Value:
    masks = {name: mask for name, mask in attrs.items() if name.endswith("_mask")}
    shape = b.tf.Shape(x)
    positions = b.tf.StridedSlice(b.tf.Reshape(b.tf.Range(0, b.tf.Size(x), 1), shape), begin, end, strides, **masks)
    updates = b.tf.Reshape(b.tf.BroadcastTo(update, b.tf.Shape(positions)), [-1])
    flat = b.tf.TensorScatterUpdate(b.tf.Reshape(x, [-1]), b.tf.Reshape(positions, [-1, 1]), updates)
    return b.tf.Reshape(flat, shape)


@kernel("StridedSliceGrad")
def _strided_slice_grad(shape: Array, begin: Array, end: Array, strides: Array, dy: Array, **attrs: Any) -> Array:
    return _strided_update(zeros(shape.tolist(), dy), begin, end, strides, dy, **attrs)


@decomposition("StridedSliceGrad")
def _update_zeros(b: Builder, shape: Value, begin: Value, end: Value, strides: Value, dy: Value, **attrs: Any) -> Value:
    return b.tf.TensorStridedSliceUpdate(b.tf.Fill(shape, b.constant(0, dy.dtype)), begin, end, strides, dy, **attrs)
