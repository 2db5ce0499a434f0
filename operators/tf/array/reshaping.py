"""Operators that change a tensor's shape and keep its elements in order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import declare, takes, traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import FIRST_INPUT, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.movement import MAX_DELEGATED_RANK, as_int32, mover
from tflite_exporter.operators.support.shapes import elements, normal_axis, unknown_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, as_size, exact_quotient, is_static, product, shape_text
from tflite_exporter.schema.ir.dtypes import INT32, STRING, Array
from tflite_exporter.schema.ir.graph import Value

declare(
    mover("RESHAPE", "", (), reshapes=True),
    mover("SQUEEZE", "SqueezeOptions", (), [(2, takes(STRING))], max_rank=8, reshapes=True),
    mover("EXPAND_DIMS", "ExpandDimsOptions", (), reshapes=True),
)

RESHAPES = ("tf.Reshape", "tf.Squeeze", "tf.ExpandDims")


def constant_shape(shape: Sequence[Size] | None) -> list[int] | None:
    """A constant that makes Reshape give this shape, if there is one. Beside a size of 0, a -1 is ambiguous."""
    if shape is None:
        return None
    sizes = [-1 if isinstance(size, Dim) else size for size in shape]
    return sizes if sizes.count(-1) <= (0 if 0 in sizes else 1) else None


@kernel("Reshape", symbolic=FIRST_INPUT)
def _reshape(x: Array, shape: Array) -> Array:
    sizes = shape.ravel().tolist()
    if min(sizes, default=0) < -1:
        raise InvalidNode(f"{sizes} is not a shape")
    if x.size == 0 and 0 in sizes and -1 in sizes:
        # TensorFlow then leaves the zeros out of both products.
        sizes[sizes.index(-1)] = np.prod([size for size in x.shape if size]) // -np.prod([n for n in sizes if n])
    return x.reshape([int(size) for size in sizes])


@shape_rule("Reshape")
def _reshaped(x: Value, shape: Value) -> Shape:
    sizes = elements(shape)
    if sizes.count(-1) > 1:
        raise InvalidNode(f"only one size of the shape {shape_text(sizes)} may be -1")
    total = Dim(opaque=True) if x.shape is None else product(x.shape)
    unknown = [axis for axis, size in enumerate(sizes) if size == -1 or isinstance(size, Dim)]
    if -1 in sizes or len(unknown) == 1:
        axis = sizes.index(-1) if -1 in sizes else unknown[0]
        sizes[axis] = _missing_size(x, total, sizes, axis)
    elif not unknown and not isinstance(total, Dim) and total != product(sizes):
        raise _misfit(x, sizes)
    return tuple(map(as_size, sizes))


def _missing_size(x: Value, total: Size, sizes: Sequence[Size], axis: int) -> Size:
    others = [*sizes[:axis], *sizes[axis + 1 :]]
    rest = product(others)
    if rest == 0:
        if sizes[axis] != -1 or x.shape is None or not is_static([*x.shape, *others]):
            return Dim() if sizes[axis] == -1 else sizes[axis]
        total, rest = product(filter(None, x.shape)), product(filter(None, others))
    if (quotient := exact_quotient(total, rest)) is not None:
        return quotient
    if is_static([total, rest]):
        raise _misfit(x, sizes)
    return total // rest if sizes[axis] == -1 else sizes[axis]


def _misfit(x: Value, sizes: Sequence[Size]) -> InvalidNode:
    return InvalidNode(f"a tensor of shape {shape_text(x.shape)} cannot be given the shape {shape_text(sizes)}")


@decomposition("Reshape")
def _simplify_reshape(b: Builder, x: Value, shape: Value) -> Value | None:
    target = _reshaped(x, shape) if is_static(shape.shape) else None
    if target is not None and target == x.shape:
        return x
    sizes = constant_shape(target)
    earlier = x.producer if traits(x.producer).reshapes else x.made_by(*RESHAPES)
    source = x if earlier is None else earlier.inputs[0]
    if sizes is not None and (shape.dtype is not INT32 or shape.rank != 1 or shape.known_elements() != sizes):
        return b.tf.Reshape(source, sizes)
    return None if source is x else b.tf.Reshape(source, shape)


@lowering("Reshape")
def _lower_reshape(b: Lowerer, x: Value, shape: Value) -> Value:
    vector = b.tf.Reshape(shape, [1]) if shape.shape == () else shape
    return b.builtin("RESHAPE", x, as_int32(b, vector))


@kernel("Squeeze", symbolic=FIRST_INPUT)
def _squeeze(x: Array, *, squeeze_dims: Sequence[int] = ()) -> Array:
    return np.squeeze(x, tuple({normal_axis(axis, x.ndim) for axis in squeeze_dims}) or None)


@shape_rule("Squeeze")
def _squeezed(x: Value, *, squeeze_dims: Sequence[int] = ()) -> Shape | None:
    if x.shape is None or not (squeeze_dims or is_static(x.shape)):
        return None
    if not squeeze_dims:
        return tuple(size for size in x.shape if size != 1)
    axes = [normal_axis(axis, x.rank) for axis in squeeze_dims]
    for axis in axes:
        if x.shape[axis] != 1 and not isinstance(x.shape[axis], Dim):
            raise InvalidNode(f"axis {axis} of the shape {shape_text(x.shape)} cannot be squeezed")
    return tuple(size for axis, size in enumerate(x.shape) if axis not in axes)


@decomposition("Squeeze")
def _squeeze_as_reshape(b: Builder, x: Value, *, squeeze_dims: Sequence[int] = ()) -> Value | None:
    sizes = constant_shape(_squeezed(x, squeeze_dims=squeeze_dims))
    return None if sizes is None else b.tf.Reshape(x, sizes)


@lowering("Squeeze")
def _lower_squeeze(b: Lowerer, x: Value, *, squeeze_dims: Sequence[int] = ()) -> Value:
    return b.builtin("SQUEEZE", x, squeeze_dims=squeeze_dims)


@kernel("ExpandDims", symbolic=FIRST_INPUT)
def _expand_dims(x: Array, axis: Array) -> Array:
    return np.expand_dims(x, axis.item())


@shape_rule("ExpandDims")
def _expanded(x: Value, axis: Value) -> Shape | None:
    if x.shape is None:
        return None
    if axis.constant is None:
        return unknown_shape(x.rank + 1)
    position = normal_axis(axis.item(), x.rank + 1)
    return (*x.shape[:position], 1, *x.shape[position:])


@decomposition("ExpandDims")
def _expand_as_reshape(b: Builder, x: Value, axis: Value) -> Value | None:
    sizes = constant_shape(_expanded(x, axis))
    return None if sizes is None else b.tf.Reshape(x, sizes)


@lowering("ExpandDims")
def _lower_expand_dims(b: Lowerer, x: Value, axis: Value) -> Value:
    if axis.constant is not None and len(x.shape or ()) >= MAX_DELEGATED_RANK:
        return b.tf.Reshape(x, b.expected[0].dims)
    return b.builtin("EXPAND_DIMS", x, as_int32(b, axis))
