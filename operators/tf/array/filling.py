"""Operators that make a tensor from a few numbers, or by repeating a smaller one."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, always, declare, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import (
    ALL_INPUTS,
    FIRST_INPUT,
    axes_rule,
    decomposition,
    kernel,
    lowering,
    shape_rule,
)
from tflite_exporter.operators.support.axes import with_rank
from tflite_exporter.operators.support.declarations import SECOND_INPUT, WIDE_NUMBERS
from tflite_exporter.operators.support.movement import NUMBERS, move, mover, zero_of, zeros
from tflite_exporter.operators.support.permuting import for_each_axis
from tflite_exporter.operators.support.shapes import elements, same_shape, shape_in, unknown_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, is_static, may_equal, shape_text, unify
from tflite_exporter.schema.ir.dtypes import BOOL, INT8, INT16, INT64, STRING, UINT8, Array, DType
from tflite_exporter.schema.ir.graph import Value

declare(
    mover(
        "FILL",
        "FillOptions",
        (*WIDE_NUMBERS, INT8, INT16, BOOL, STRING),
        [(3, takes(INT8, INT16, index=1)), (2, takes(BOOL, STRING, index=1))],
        SECOND_INPUT,
    ),
    mover("TILE", "TileOptions", (*WIDE_NUMBERS, INT8, UINT8, BOOL, STRING), [(3, takes(INT8)), (2, takes(STRING))]),
    mover("BROADCAST_TO", "BroadcastToOptions", (*NUMBERS, BOOL), [(3, takes(INT8, INT16)), (2, always)], max_rank=8),
    Builtin("ZEROS_LIKE", "ZerosLikeOptions", WIDE_NUMBERS),
    Builtin("RANGE", "RangeOptions", WIDE_NUMBERS, ALL_INPUTS, versions=[(2, takes(INT64))]),
)


@kernel("Fill", symbolic=SECOND_INPUT)
def _fill(shape: Array, value: Array) -> Array:
    return np.full(shape.ravel().tolist(), value.reshape(()), value.dtype)


shape_rule("Fill")(shape_in(0))


@lowering("Fill")
def _lower_fill(b: Lowerer, shape: Value, value: Value) -> Value:
    return move(b, "FILL", b.tf.Reshape(shape, [-1]), b.tf.Reshape(value, []))


@kernel("Empty")
def _empty(shape: Array, *, dtype: DType) -> Array:
    return zeros(shape.tolist(), zero_of(dtype))


@decomposition("Empty")
def _empty_as_zeros(b: Builder, shape: Value, *, dtype: DType) -> Value:
    return b.tf.Fill(shape, b.constant(zero_of(dtype), dtype))


@kernel("ZerosLike")
def _zeros_like(x: Array) -> Array:
    return zeros(x.shape, x)


@kernel("OnesLike")
def _ones_like(x: Array) -> Array:
    return np.ones_like(x)


shape_rule("ZerosLike")(same_shape)


@decomposition("ZerosLike")
def _fill_with_zeros(b: Builder, x: Value) -> Value | None:
    if x.dtype in WIDE_NUMBERS and not is_static(x.shape):
        return None
    return b.tf.Fill(b.tf.Shape(x), b.constant(zero_of(x.dtype), x.dtype))


@lowering("ZerosLike")
def _lower_zeros_like(b: Lowerer, x: Value) -> Value:
    return b.builtin("ZEROS_LIKE", x)


@decomposition("OnesLike")
def _fill_with_ones(b: Builder, x: Value) -> Value:
    return b.tf.Fill(b.tf.Shape(x), b.constant(1, x.dtype))


def _range_length(start: Array, limit: Array, delta: Array) -> int:
    if delta == 0 or (start > limit if delta > 0 else start < limit):
        raise InvalidNode(f"steps of {delta} do not lead from {start} to {limit}")
    if start.dtype.kind in "iu":
        return len(range(start.item(), limit.item(), delta.item()))
    return int(np.ceil(np.abs((limit - start) / delta)).item())


@kernel("Range")
def _range(start: Array, limit: Array, delta: Array) -> Array:
    steps: Array = np.arange(_range_length(start, limit, delta)).astype(start.dtype) * delta + start
    return steps


@shape_rule("Range")
def _range_shape(start: Value, limit: Value, delta: Value) -> Shape:
    if all(value.constant is not None for value in (start, limit, delta)):
        return (_range_length(start.array, limit.array, delta.array),)
    if not start.dtype.is_integer or delta.constant is None or start.shape is None or limit.shape is None:
        return (Dim(),)
    distance, step = elements(limit)[0] - elements(start)[0], delta.item()
    return (((distance if step > 0 else -distance) + abs(step) - 1) // abs(step),)


@lowering("Range")
def _lower_range(b: Lowerer, start: Value, limit: Value, delta: Value) -> Value:
    (length,) = b.expected[0].dims
    if start.dtype.is_float and not isinstance(length, Dim):
        # The runtime's kernel adds up its steps, so rounding errors would accumulate in a long range.
        return b.tf.AddV2(b.tf.Mul(b.cast(b.tf.Range(0, length, 1), start.dtype), delta), start)
    return b.builtin("RANGE", *(b.tf.Reshape(value, []) for value in (start, limit, delta)))


@kernel("LinSpace")
def _lin_space(start: Array, stop: Array, count: Array) -> Array:
    return np.linspace(float(start), float(stop), int(count))


shape_rule("LinSpace")(shape_in(2))


@lowering("LinSpace")
def _lower_lin_space(b: Lowerer, start: Value, stop: Value, count: Value) -> Value:
    intervals = b.cast(b.tf.Maximum(b.tf.Sub(count, 1), 1), start.dtype)
    step = b.tf.RealDiv(b.tf.Sub(stop, start), intervals)
    return b.tf.AddV2(b.tf.Mul(b.cast(b.tf.Range(0, count, 1), start.dtype), step), start)


@kernel("Tile", symbolic=FIRST_INPUT)
def _tile(x: Array, multiples: Array) -> Array:
    if multiples.shape != (x.ndim,):
        raise InvalidNode(f"it needs one multiple for each of the input's {x.ndim} axes")
    return np.tile(x, multiples.tolist())


@shape_rule("Tile")
def _tiled(x: Value, multiples: Value) -> Shape:
    if x.shape is None or not is_static(multiples.shape):
        return unknown_shape(int(multiples.dims[0]) if x.shape is None else x.rank)
    if multiples.shape != (x.rank,):
        raise InvalidNode(f"it needs one multiple for each of the input's {x.rank} axes")
    return tuple(size * count for size, count in zip(x.shape, elements(multiples), strict=True))


axes_rule("Tile", "BroadcastTo")(for_each_axis(1))


@decomposition("Tile")
def _skip_single_tile(b: Builder, x: Value, multiples: Value) -> Value | None:
    return x if x.shape == () or multiples.is_all(1) else None


@lowering("Tile")
def _lower_tile(b: Lowerer, x: Value, multiples: Value) -> Value:
    return move(b, "TILE", x, multiples)


@kernel("BroadcastTo", symbolic=FIRST_INPUT)
def _broadcast_to(x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, shape.tolist())


@shape_rule("BroadcastTo")
def _broadcast_shape(x: Value, shape: Value) -> Shape:
    sizes = elements(shape)
    if x.shape is None:
        return tuple(sizes)
    pairs = list(zip(with_rank(x, len(sizes)), sizes, strict=False))
    if x.rank > len(sizes) or not all(own == 1 or may_equal(own, size) for own, size in pairs):
        raise InvalidNode(f"the shape {shape_text(x.shape)} does not broadcast to {shape_text(sizes)}")
    return tuple(size if own == 1 or isinstance(own, Dim) else unify(own, size) for own, size in pairs)


@decomposition("BroadcastTo")
def _broadcast_as_reshape(b: Builder, x: Value, shape: Value) -> Value | None:
    if x.shape is None or not is_static(shape.shape):
        return None
    sizes = _broadcast_shape(x, shape)
    return b.tf.Reshape(x, shape) if sizes == with_rank(x, len(sizes)) else None


@lowering("BroadcastTo")
def _lower_broadcast_to(b: Lowerer, x: Value, shape: Value) -> Value:
    if x.shape == ():
        return b.tf.Fill(shape, x)
    if x.dtype is STRING:
        own = b.value(with_rank(x, int(shape.dims[0])), shape.dtype)
        return b.tf.Tile(b.tf.Reshape(x, own), b.tf.FloorDiv(shape, b.tf.Maximum(own, 1)))
    return move(b, "BROADCAST_TO", x, shape)
