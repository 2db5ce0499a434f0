"""Operators that change a tensor's shape and keep its elements in order."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import declare, takes, traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import (
    FIRST_INPUT,
    Order,
    Permuted,
    axes_rule,
    decomposition,
    kernel,
    lowering,
    shape_rule,
)
from tflite_exporter.operators.support.movement import MAX_DELEGATED_RANK, as_int32, mover
from tflite_exporter.operators.support.permuting import with_new_axis, without
from tflite_exporter.operators.support.shapes import elements, normal_axis, unknown_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, as_size, exact_quotient, is_static, product, shape_text
from tflite_exporter.schema.ir.dtypes import INT32, STRING, Array
from tflite_exporter.schema.ir.graph import Node, Value

declare(
    mover("RESHAPE", "", (), reshapes=True),
    mover("SQUEEZE", "SqueezeOptions", (), [(2, takes(STRING))], max_rank=8, reshapes=True),
    mover("EXPAND_DIMS", "ExpandDimsOptions", (), reshapes=True),
)

RESHAPES = ("tf.Reshape", "tf.Squeeze", "tf.ExpandDims")


def constant_shape(shape: Sequence[Size] | None) -> list[int] | None:
    """A constant operand that makes Reshape give this shape, with -1 for a symbolic size.

    None if there is none: a Reshape takes only one -1, and none next to a size of 0, where it would be ambiguous.
    """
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
        raise _shape_mismatch(x, sizes)
    return tuple(map(as_size, sizes))


def _missing_size(x: Value, total: Size, sizes: Sequence[Size], axis: int) -> Size:
    """The size at `axis` that gives the shape `total` elements."""
    others = [*sizes[:axis], *sizes[axis + 1 :]]
    rest = product(others)
    if rest == 0:
        if sizes[axis] != -1 or x.shape is None or not is_static([*x.shape, *others]):
            return Dim() if sizes[axis] == -1 else sizes[axis]
        total, rest = product(filter(None, x.shape)), product(filter(None, others))
    if (quotient := exact_quotient(total, rest)) is not None:
        return quotient
    if is_static([total, rest]):
        raise _shape_mismatch(x, sizes)
    return total // rest if sizes[axis] == -1 else sizes[axis]


def _shape_mismatch(x: Value, sizes: Sequence[Size]) -> InvalidNode:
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


def matching_runs(before: Shape, after: Shape) -> list[tuple[range, range]]:
    """The shortest runs of axes that hold the same elements in both shapes. An empty run may match a size of 1."""
    runs: list[tuple[range, range]] = []
    start = other = 0
    while start < len(before) or other < len(after):
        ends = itertools.product(range(start, len(before) + 1), range(other, len(after) + 1))
        matches = [(i, j) for i, j in ends if product(before[start:i]) == product(after[other:j])][1:]
        if before[start : start + 1] == after[other : other + 1]:
            matches = [(start + 1, other + 1)]
        stop, other_stop = min(matches, key=sum, default=(len(before), len(after)))
        runs.append((range(start, stop), range(other, other_stop)))
        start, other = stop, other_stop
    return runs


@axes_rule("Reshape")
def _permute_reshape(node: Node, order: Order) -> Permuted | None:
    """Each run of axes that the Reshape splits or merges is permuted as a whole."""
    x, shape = node.inputs[0], node.output.dims
    places: list[int] = []
    runs = matching_runs(x.dims, shape)
    for before, _ in runs:
        # A new axis of size 1 follows the run before it.
        places.append(min(map(order.index, before), default=places[-1] if places else -1))
    stored = [runs[index] for index in sorted(range(len(runs)), key=places.__getitem__)]
    operands, result = (tuple(itertools.chain(*side)) for side in zip(*stored, strict=True))
    sizes = [shape[axis] for axis in result]
    if (constant := constant_shape(sizes)) is not None:
        return Permuted(result, {1: constant}, operands=operands)
    return Permuted(result, reordered={1: result}, operands=operands) if node.inputs[1].shape == (len(shape),) else None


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


@axes_rule("Squeeze")
def _permute_squeeze(node: Node, order: Order) -> Permuted | None:
    axes = [axis % len(order) for axis in node.attrs.get("squeeze_dims", ())]
    return Permuted(without(order, axes), attrs={"squeeze_dims": tuple(map(order.index, axes))}) if axes else None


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


@axes_rule("ExpandDims")
def _permute_expand_dims(node: Node, order: Order) -> Permuted:
    axis = node.inputs[1].item() % node.output.rank
    result = with_new_axis(order, axis)
    return Permuted(result, {1: result.index(axis)})


@decomposition("ExpandDims")
def _expand_as_reshape(b: Builder, x: Value, axis: Value) -> Value | None:
    sizes = constant_shape(_expanded(x, axis))
    return None if sizes is None else b.tf.Reshape(x, sizes)


@lowering("ExpandDims")
def _lower_expand_dims(b: Lowerer, x: Value, axis: Value) -> Value:
    if axis.constant is not None and len(x.shape or ()) >= MAX_DELEGATED_RANK:
        return b.tf.Reshape(x, b.expected[0].dims)
    return b.builtin("EXPAND_DIMS", x, as_int32(b, axis))
