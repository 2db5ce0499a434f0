"""Operators that join tensors along an axis, and those that take them apart."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import declare, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import (
    ALL_INPUTS,
    FIRST_INPUT,
    Order,
    Permuted,
    axes_rule,
    decomposition,
    kernel,
    lowering,
    shape_rule,
)
from tflite_exporter.operators.support.axes import fold_around, unfold
from tflite_exporter.operators.support.declarations import BY_WIDTH, INT8_IS_2, SECOND_INPUT
from tflite_exporter.operators.support.movement import (
    MAX_DELEGATED_RANK,
    NUMBERS,
    as_int32,
    move,
    move_all,
    mover,
    zero_of,
)
from tflite_exporter.operators.support.permuting import along_axis, with_new_axis, without
from tflite_exporter.operators.support.shapes import elements, normal_axis, unknown_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, is_static, shape_text, unify
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT8, INT16, INT32, STRING, UINT8, UINT32, Array
from tflite_exporter.schema.ir.graph import Node, Value

_JOIN_VERSIONS = [(4, takes(UINT32)), *BY_WIDTH]
_UNPACK_TYPES = (FLOAT32, INT8, UINT8, INT16, INT32, BOOL)

declare(
    mover("CONCATENATION", "ConcatenationOptions", (*NUMBERS, UINT32, BOOL), _JOIN_VERSIONS, ALL_INPUTS),
    mover("PACK", "PackOptions", (*NUMBERS, UINT32), _JOIN_VERSIONS, ALL_INPUTS),
    mover("UNPACK", "UnpackOptions", _UNPACK_TYPES, [(4, takes(INT16)), (3, takes(BOOL)), (2, takes(INT8, UINT8))]),
    mover(
        "SPLIT",
        "SplitOptions",
        NUMBERS,
        [(4, takes(INT16, index=1)), (3, takes(INT32, index=1)), (2, takes(INT8, index=1))],
        SECOND_INPUT,
    ),
    mover("SPLIT_V", "SplitVOptions", NUMBERS, INT8_IS_2),
)
axes_rule("ConcatV2", data=slice(-1))(along_axis(-1))
axes_rule("Split", data=SECOND_INPUT)(along_axis(0))
axes_rule("SplitV")(along_axis(2))


def _resized(shape: Shape, axis: int, size: Size) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _common_shape(values: Sequence[Value], free_axis: int | None = None) -> Shape:
    """The shape that all values must have, except along `free_axis`."""
    shapes = [value.shape for value in values if value.shape is not None] or [values[0].dims]
    for shape in shapes:
        if len(shape) != len(shapes[0]):
            raise InvalidNode(f"shapes {shape_text(shapes[0])} and {shape_text(shape)} must have the same rank")
    free = None if free_axis is None else normal_axis(free_axis, len(shapes[0]))
    columns = enumerate(zip(*shapes, strict=True))
    return tuple(sizes[0] if axis == free else reduce(unify, sizes) for axis, sizes in columns)


@kernel("ConcatV2", symbolic=slice(-1))
def _concat(*inputs: Array) -> Array:
    return np.concatenate(inputs[:-1], inputs[-1].item())


@kernel("Concat")
def _concat_axis_first(axis: Array, *values: Array) -> Array:
    return np.concatenate(values, axis.item())


@decomposition("Concat")
def _concat_as_v2(b: Builder, axis: Value, *values: Value) -> Value:
    return b.tf.ConcatV2(*values, axis)


@shape_rule("ConcatV2")
def _concatenated(*inputs: Value) -> Shape:
    *values, axis = inputs
    shape = _common_shape(values, axis.item())
    sizes = [Dim() if value.shape is None else value.shape[axis.item()] for value in values]
    return _resized(shape, axis.item() % len(shape), sum(sizes))


@decomposition("ConcatV2")
def _simplify_concat(b: Builder, *inputs: Value) -> Value | None:
    *values, axis = inputs
    if axis.constant is None:
        return None
    kept = [value for value in values if value.shape is None or value.shape[axis.item()] != 0] or values[:1]
    if len(kept) == 1:
        return kept[0]
    return None if len(kept) == len(values) else b.tf.ConcatV2(*kept, axis)


@lowering("ConcatV2")
def _lower_concat(b: Lowerer, *inputs: Value) -> Value:
    *values, axis = inputs
    shape = b.expected[0].shape
    position = axis.item() % len(shape) if shape else axis.item()
    if len(shape or ()) > MAX_DELEGATED_RANK:
        joined = b.tf.ConcatV2(*(fold_around(b, value, position) for value in values), 1)
        return unfold(b, joined, values[0], position)
    return move(b, "CONCATENATION", *values, axis=position)


@kernel("Pack", symbolic=ALL_INPUTS)
def _pack(*values: Array, axis: int = 0) -> Array:
    # `np.stack` would copy a lone tensor, which may be a large table.
    return np.expand_dims(values[0], axis) if len(values) == 1 else np.stack(values, axis)


@shape_rule("Pack")
def _packed(*values: Value, axis: int = 0) -> Shape:
    shape = _common_shape(values)
    axis = normal_axis(axis, len(shape) + 1)
    return (*shape[:axis], len(values), *shape[axis:])


@axes_rule("Pack", data=ALL_INPUTS)
def _permute_pack(node: Node, order: Order) -> Permuted:
    axis = node.attrs.get("axis", 0) % node.output.rank
    result = with_new_axis(order, axis)
    return Permuted(result, attrs={"axis": result.index(axis)})


@decomposition("Pack")
def _simplify_pack(b: Builder, *values: Value, axis: int = 0) -> Value | None:
    if len(values) == 1:
        return b.tf.ExpandDims(values[0], axis)
    # PACK counts a negative axis only for the first rank that it meets, and keeps that axis when the rank changes.
    if axis < 0 and all(value.shape is None for value in values):
        return b.tf.ConcatV2(*(b.tf.ExpandDims(value, axis) for value in values), axis)
    return None


@lowering("Pack")
def _lower_pack(b: Lowerer, *values: Value, axis: int = 0) -> Value:
    shape = b.expected[0].shape
    return move(b, "PACK", *values, values_count=len(values), axis=axis % len(shape) if shape else axis)


@kernel("Unpack", symbolic=FIRST_INPUT)
def _unpack(x: Array, *, num: int, axis: int = 0) -> list[Array]:
    unify(x.shape[axis], num, "the size of the axis and the number of outputs")
    return list(np.moveaxis(x, axis, 0))


@shape_rule("Unpack")
def _unpacked(x: Value, *, num: int, axis: int = 0) -> Shape:
    axis = normal_axis(axis, x.rank)
    unify(x.dims[axis], num, "the size of the axis and the number of outputs")
    return (*x.dims[:axis], *x.dims[axis + 1 :])


@axes_rule("Unpack")
def _permute_unpack(node: Node, order: Order) -> Permuted:
    axis = node.attrs.get("axis", 0) % len(order)
    return Permuted(without(order, [axis]), attrs={"axis": order.index(axis)})


@decomposition("Unpack")
def _simplify_unpack(b: Builder, x: Value, *, num: int, axis: int = 0) -> list[Value] | None:
    if (pack := x.made_by("tf.Pack")) and x.shape and (pack.attrs.get("axis", 0) - axis) % x.rank == 0:
        return list(pack.inputs)
    return [b.tf.Squeeze(x, squeeze_dims=[axis]) for _ in range(num)] if num <= 1 else None


@lowering("Unpack")
def _lower_unpack(b: Lowerer, x: Value, *, num: int, axis: int = 0) -> list[Value]:
    if (x.dtype in _UNPACK_TYPES or x.dtype.itemsize <= 2) and 0 not in (x.shape or ()):
        return b.builtin_outputs("UNPACK", x, num=num, axis=axis % x.rank if x.shape else axis)
    return [_slice_axis(b, x, axis, index, index + 1, shrink=True) for index in range(num)]


def _slice_axis(b: Builder, x: Value, axis: int, start: Size, stop: Size, shrink: bool = False) -> Value:
    axis %= x.rank
    whole = (1 << axis) - 1
    bounds = [0] * axis + [start], [0] * axis + [stop], [1] * (axis + 1)
    return b.tf.StridedSlice(x, *bounds, begin_mask=whole, end_mask=whole, shrink_axis_mask=shrink << axis)


@kernel("Split", symbolic=SECOND_INPUT)
def _split(axis: Array, x: Array, *, num_split: int) -> list[Array]:
    return np.split(x, num_split, axis.item())


@shape_rule("Split")
def _split_shapes(axis: Value, x: Value, *, num_split: int) -> list[Shape] | Shape:
    if axis.constant is None:
        return unknown_shape(x.rank)
    position = normal_axis(axis.item(), x.rank)
    size = x.dims[position]
    if not isinstance(size, Dim) and size % num_split:
        raise InvalidNode(f"an axis of size {size} cannot be split into {num_split} equal parts")
    return _resized(x.dims, position, size // num_split)


@decomposition("Split")
def _simplify_split(b: Builder, axis: Value, x: Value, *, num_split: int) -> Value | None:
    return x if num_split == 1 else None


@lowering("Split")
def _lower_split(b: Lowerer, axis: Value, x: Value, *, num_split: int) -> list[Value]:
    if x.dtype is STRING:
        return _split_by_slicing(b, x, axis.item())
    if axis.constant is not None and len(x.shape or ()) > MAX_DELEGATED_RANK:
        position = axis.item() % x.rank
        parts = b.op("Split", 1, fold_around(b, x, position), num_split=num_split)
        return [unfold(b, part, x, position) for part in parts]
    if axis.constant is not None and x.shape is not None and x.dtype.itemsize == 8:
        # SPLIT in older runtimes lacks int64, and no version says so.
        sizes = [part.dims[axis.item()] for part in b.expected]
        return move_all(b, "SPLIT_V", x, sizes, axis.item() % x.rank, num_splits=num_split)
    return move_all(b, "SPLIT", _counted_from_front(b, axis, x), x, num_splits=num_split)


def _counted_from_front(b: Builder, axis: Value, x: Value) -> Value:
    return b.constant(axis.item() % x.rank) if axis.constant is not None and x.shape else axis


def _split_by_slicing(b: Lowerer, x: Value, axis: int) -> list[Value]:
    ends = itertools.accumulate([part.dims[axis] for part in b.expected], initial=0)
    return [_slice_axis(b, x, axis, start, stop) for start, stop in itertools.pairwise(ends)]


@kernel("SplitV", symbolic=FIRST_INPUT)
def _split_v(x: Array, sizes: Array, axis: Array) -> list[Array]:
    total = x.shape[axis.item()]
    lengths = np.where(sizes == -1, total - sizes.sum() - 1, sizes)
    if lengths.sum() != total or lengths.min() < 0:
        raise InvalidNode(f"an axis of size {total} cannot be split into {sizes.tolist()}")
    return np.split(x, np.cumsum(lengths)[:-1], axis.item())


@shape_rule("SplitV")
def _split_v_shapes(x: Value, sizes: Value, axis: Value, *, num_split: int) -> list[Shape]:
    if axis.constant is None:
        return [unknown_shape(x.rank) for _ in range(num_split)]
    position = normal_axis(axis.item(), x.rank)
    total = x.dims[position]
    lengths: list[Size] = elements(sizes) if is_static(sizes.shape) else [Dim() for _ in range(num_split)]
    if lengths.count(-1) == 1:
        lengths[lengths.index(-1)] = total - sum(lengths) - 1
    unify(total, sum(lengths), "the size of the axis and the sum of the parts")
    return [_resized(x.dims, position, length) for length in lengths]


@decomposition("SplitV")
def _simplify_split_v(b: Builder, x: Value, sizes: Value, axis: Value, *, num_split: int) -> list[Value] | None:
    if num_split == 1:
        return [x]
    if x.shape is None or axis.constant is None:
        return None
    # XNNPACK takes only an even split, and TFLite Micro no empty part.
    shapes = _split_v_shapes(x, sizes, axis, num_split=num_split)
    nonempty = [shape for shape in shapes if shape[axis.item()] != 0] or shapes
    if any(shape != nonempty[0] for shape in nonempty):
        return None
    parts = iter(b.op("Split", axis, x, num_split=len(nonempty)))
    zero = b.constant(zero_of(x.dtype), x.dtype)
    return [next(parts) if shape == nonempty[0] else b.tf.Fill(list(shape), zero) for shape in shapes]


@lowering("SplitV")
def _lower_split_v(b: Lowerer, x: Value, sizes: Value, axis: Value, *, num_split: int) -> list[Value]:
    if x.dtype is STRING:
        return _split_by_slicing(b, x, axis.item())
    return move_all(b, "SPLIT_V", x, as_int32(b, sizes), _counted_from_front(b, axis, x), num_splits=num_split)
