"""Operators that read shapes, or compute with them."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import NO_OUTPUTS, Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import ALL_INPUTS, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.declarations import QUANTIZED
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, broadcast, may_equal, product, shape_text, unify
from tflite_exporter.schema.ir.dtypes import INT32, INT64, Array, DType
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

declare(
    Builtin("SHAPE", "ShapeOptions", data_outputs=NO_OUTPUTS, quantized=QUANTIZED),
    Builtin("RANK", "RankOptions", data_outputs=NO_OUTPUTS, quantized=QUANTIZED),
    Builtin("BROADCAST_ARGS", types=(INT32, INT64), data=ALL_INPUTS),
)


@kernel("Shape", "ShapeN")
def _shapes(*inputs: Array) -> list[Array]:
    return [np.array(x.shape, np.int64) for x in inputs]


@shape_rule("Shape")
def _shape_content(x: Value) -> Array | Shape:
    return (Dim(),) if x.shape is None else np.array(x.shape, object)


@lowering("Shape")
def _lower_shape(b: Lowerer, x: Value, *, out_type: DType = INT32) -> Value:
    return b.builtin("SHAPE", x, out_type=out_type)


@decomposition("ShapeN")
def _separate_shapes(b: Builder, *inputs: Value, out_type: DType = INT32) -> list[Value]:
    return [b.tf.Shape(x, out_type=out_type) for x in inputs]


@kernel("Size")
def _size(x: Array) -> int:
    return x.size


@shape_rule("Size")
def _size_content(x: Value) -> Array | Shape:
    return () if x.shape is None else np.array(product(x.shape), object)


@lowering("Size")
def _lower_size(b: Lowerer, x: Value, *, out_type: DType = INT32) -> Value:
    return b.tf.Prod(b.tf.Shape(x, out_type=out_type), [0])


@kernel("Rank")
def _rank(x: Array) -> int:
    return x.ndim


@shape_rule("Rank")
def _rank_content(x: Value) -> Array | Shape:
    return () if x.shape is None else np.array(x.rank, object)


@lowering("Rank")
def _lower_rank(b: Lowerer, x: Value) -> Value:
    return b.builtin("RANK", x)


def _ensured(actual: Shape | None, declared: ShapeAttr) -> Shape | None:
    wanted = declared.fresh()
    if actual is None or wanted is None:
        return wanted if actual is None else actual
    if len(actual) != len(wanted) or not all(map(may_equal, actual, wanted)):
        raise InvalidNode(f"its input has the shape {shape_text(actual)}, but must have {shape_text(wanted)}")
    return tuple(map(unify, actual, wanted))


@kernel("EnsureShape")
def _ensure_shape(x: Array, *, shape: ShapeAttr) -> Array:
    _ensured(x.shape, shape)
    return x


@shape_rule("EnsureShape")
def _ensured_shape(x: Value, *, shape: ShapeAttr) -> Shape | None:
    return _ensured(x.shape, shape)


@decomposition("EnsureShape")
def _skip_ensure_shape(b: Builder, x: Value, *, shape: ShapeAttr) -> Value:
    """EnsureShape becomes a Reshape only where it is the one source of the rank."""
    if x.shape is not None or shape.sizes is None:
        return x
    actual = b.tf.Shape(x)
    return b.tf.Reshape(x, [b.tf.GatherV2(actual, axis, 0) if n < 0 else n for axis, n in enumerate(shape.sizes)])


@kernel("BroadcastArgs")
def _broadcast_args(first: Array, second: Array) -> Array:
    return np.array(np.broadcast_shapes(tuple(first), tuple(second)), np.int64)


@shape_rule("BroadcastArgs")
def _broadcast_args_content(first: Value, second: Value) -> Array | Shape:
    if any(value.shape is None or isinstance(value.dims[0], Dim) for value in (first, second)):
        return (Dim(),)
    shapes = [tuple(elements(first)), tuple(elements(second))]
    if any(isinstance(size, Dim) and size.opaque for shape in shapes for size in shape):
        return (max(map(len, shapes)),)
    return np.array(broadcast(*shapes), object)


@lowering("BroadcastArgs")
def _lower_broadcast_args(b: Lowerer, first: Value, second: Value) -> Value:
    return b.builtin("BROADCAST_ARGS", first, second)


@kernel("BroadcastGradientArgs")
def _broadcast_gradient_args(first: Array, second: Array) -> list[Array]:
    rank = len(np.broadcast_shapes(tuple(first), tuple(second)))
    if np.array_equal(first, second):
        return [np.zeros(0), np.zeros(0)]
    return [np.flatnonzero(np.pad(shape, (rank - shape.size, 0), constant_values=1) == 1) for shape in (first, second)]


@shape_rule("BroadcastGradientArgs")
def _broadcast_gradient_args_shapes(first: Value, second: Value) -> list[Shape]:
    return [(Dim(),), (Dim(),)]


@lowering("BroadcastGradientArgs")
def _lower_broadcast_gradient_args(b: Lowerer, first: Value, second: Value) -> list[Value]:
    shapes = [b.tf.Reshape(shape, [-1]) for shape in (first, second)]
    lengths = [b.value(shape.dims[0]) for shape in shapes]
    rank = b.tf.Maximum(*lengths)
    padded = [b.tf.PadV2(shape, [[b.tf.Sub(rank, size), 0]], 1) for shape, size in zip(shapes, lengths, strict=True)]
    # Between equal shapes nothing is reduced, not even an axis of size 1.
    differ = b.tf.LogicalOr(b.tf.NotEqual(*lengths), b.tf.Any(b.tf.NotEqual(*padded), [0]))
    reduced = [b.tf.LogicalAnd(b.tf.Equal(shape, 1), differ) for shape in padded]
    return [b.cast(b.tf.Reshape(b.tf.Where(flags), [-1]), first.dtype) for flags in reduced]


@kernel("ConcatOffset")
def _concat_offset(axis: Array, *shapes: Array) -> list[Array]:
    offsets = np.zeros_like(np.stack(shapes))
    offsets[1:, int(axis)] = np.cumsum([shape[int(axis)] for shape in shapes[:-1]])
    return list(offsets)


@decomposition("ConcatOffset")
def _sum_offsets(b: Builder, axis: Value, *shapes: Value) -> list[Value]:
    unit = np.zeros(int(shapes[0].dims[0]), shapes[0].dtype.numpy)
    offsets = [b.constant(unit.copy())]
    unit[axis.item()] = 1
    for shape in shapes[:-1]:
        offsets.append(b.tf.AddV2(offsets[-1], b.tf.Mul(shape, unit)))
    return offsets
