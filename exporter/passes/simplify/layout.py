"""Removes reshapes, and moves transposes towards the outputs until they meet and cancel."""

from __future__ import annotations

import numpy as np

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builtin import builtin_named, traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.matching import (
    ELEMENTWISE,
    REDUCTION,
    RESHAPE,
    fits_rank,
    made_by,
    only_from,
    remake,
    with_shape,
)
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Dim, static_size
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.tflite.releases import old_broadcast_rank

RULES = Rules(Lowerer, on_quantized=True)


def _reshape_cheaply(b: Lowerer, x: Value, like: Value) -> Value | None:
    """Declines where the new shape would have to be computed at run time."""
    if x.shape == like.dims:
        return x
    return b.tf.Reshape(x, like.dims) if sum(isinstance(size, Dim) for size in like.dims) <= 1 else None


@RULES.on(RESHAPE)
def merge_reshapes(b: Lowerer, node: Node) -> Value | None:
    x = node.inputs[0]
    if x.dims == node.output.shape:
        return x
    inner = made_by(x, RESHAPE)
    return _reshape_cheaply(b, inner.inputs[0], node.output) if inner else None


@RULES.on(RESHAPE)
def merge_reshapes_around(b: Lowerer, node: Node) -> Value | None:
    """An operator between two reshapes can run before the first, if it does not care about leading axes."""
    middle = only_from(node.inputs[0], ELEMENTWISE, "tfl.SOFTMAX")
    first = middle and made_by(middle.inputs[0], RESHAPE)
    if middle is None or first is None or middle.output.shape != first.output.dims:
        return None
    x, others = first.inputs[0], middle.inputs[1:]
    if not all(other.constant is not None and other.rank <= min(x.rank, 1) for other in others):
        return None
    if others and (not traits(middle).broadcasts or x.rank > old_broadcast_rank(middle.kind)):
        return None
    by_channel = middle.op == "tfl.SOFTMAX" or any(static_size(other.shape) != 1 for other in others)
    if (by_channel and x.dims[-1:] != first.output.dims[-1:]) or not fits_rank(middle, x.rank):
        return None
    return _reshape_cheaply(b, remake(b, middle, x, *others, like=with_shape(middle.output, x.shape)), node.output)


@RULES.on(RESHAPE)
def reshape_as_keep_dims(b: Lowerer, node: Node) -> Value | None:
    reduction = only_from(node.inputs[0], REDUCTION)
    if reduction is None:
        return None
    x = reduction.inputs[0]
    axes = {axis % x.rank for axis in reduction.inputs[1].ints()}
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(x.dims))
    dropped = tuple(size for axis, size in enumerate(x.dims) if axis not in axes)
    if node.output.shape not in (kept, dropped):
        return None
    return remake(b, reduction, like=node.output, keep_dims=node.output.shape == kept)


@RULES.on("tfl.FULLY_CONNECTED")
def flatten_inside_dense(b: Lowerer, node: Node) -> Value | None:
    """The builtin flattens its input to rows by itself."""
    reshape = made_by(node.inputs[0], RESHAPE)
    if reshape is None or node.output.rank != 2 or not reshape.inputs[0].rank:
        return None
    if not fits_rank(node, reshape.inputs[0].rank):
        return None
    return remake(b, node, reshape.inputs[0], *node.inputs[1:], keep_num_dims=False)


@RULES.on(RESHAPE)
def reshape_as_keep_num_dims(b: Lowerer, node: Node) -> Value | None:
    dense = node.inputs[0].only_from("tfl.FULLY_CONNECTED")
    if dense is None:
        return None
    x, (units, depth) = dense.inputs[0], dense.inputs[1].dims
    if x.dims[-1] != depth or node.output.shape != (*x.dims[:-1], units):
        return None
    return remake(b, dense, like=node.output, keep_num_dims=True)


def _permutation(value: Value) -> list[int] | None:
    transpose = value.made_by("tfl.TRANSPOSE")
    if transpose is None or transpose.inputs[1].constant is None:
        return None
    return [axis % value.rank for axis in transpose.inputs[1].ints()]


def _before_transpose(value: Value) -> Value:
    return value.producer.inputs[0] if value.producer else value


@RULES.on("tfl.TRANSPOSE")
def merge_transposes(b: Lowerer, node: Node) -> Value | None:
    first = _permutation(node.inputs[0])
    if first is None:
        return None
    return b.tf.Transpose(_before_transpose(node.inputs[0]), [first[axis] for axis in node.inputs[1].ints()])


@RULES.on("tfl.BATCH_MATMUL")
def transpose_as_adjoint(b: Lowerer, node: Node) -> Value | None:
    for index, flag in enumerate(("adj_x", "adj_y")):
        operand = node.inputs[index]
        rank = operand.rank
        if _permutation(operand) == [*range(rank - 2), rank - 1, rank - 2]:
            inputs = [_before_transpose(operand) if position == index else v for position, v in enumerate(node.inputs)]
            return remake(b, node, *inputs, like=node.output, **{flag: not node.attrs.get(flag)})
    return None


def _untransposed(b: Lowerer, operands: list[Value], rank: int) -> tuple[list[Value], list[int]] | None:
    """The operands before the transpose that they share, and its permutation. At least one transpose goes away."""
    leader = next((value for value in operands if len(value.uses) == 1 and _permutation(value)), None)
    permutation = leader and _permutation(leader)
    if not permutation or len(permutation) != rank:
        return None
    results = []
    for value in operands:
        if value.constant is not None:
            padded = value.array.reshape((1,) * (rank - value.rank) + value.array.shape)
            array = padded.transpose(np.argsort(permutation))
            while array.ndim and array.shape[0] == 1 and value.rank < rank:
                array = array[0, ...]
            constant = Constant.of(array, value.dtype).named(value.source_name)
            results.append(Value.of(constant, "", value.quantization) if value.quantization else b.constant(constant))
        elif _permutation(value) == permutation:
            results.append(_before_transpose(value))
        elif not value.rank:
            results.append(value)
        else:
            return None
    return results, permutation


def _then_transpose(b: Lowerer, node: Node, inputs: list[Value], permutation: list[int], **changes: int) -> Value:
    shape = tuple(node.output.dims[axis] for axis in np.argsort(permutation))
    return b.tf.Transpose(remake(b, node, *inputs, like=with_shape(node.output, shape), **changes), permutation)


@RULES.on(ELEMENTWISE, "tfl.CONCATENATION")
def sink_transpose(b: Lowerer, node: Node) -> Value | None:
    # A type that the builtin lacks would be cast for it, and the transpose would sink through that cast for ever.
    if node.output.dtype not in builtin_named("TRANSPOSE").types:
        return None
    found = _untransposed(b, node.inputs, node.output.rank)
    if found is None:
        return None
    changes = {"axis": found[1][node.attrs["axis"]]} if node.op == "tfl.CONCATENATION" else {}
    return _then_transpose(b, node, *found, **changes)


@RULES.on("tfl.PAD", "tfl.PADV2", "tfl.MIRROR_PAD")
def sink_transpose_below_pad(b: Lowerer, node: Node) -> Value | None:
    found = _untransposed(b, node.inputs[:1], node.output.rank)
    if found is None:
        return None
    paddings = b.constant(node.inputs[1].array[np.argsort(found[1])])
    return _then_transpose(b, node, [*found[0], paddings, *node.inputs[2:]], found[1])


@RULES.on(REDUCTION)
def sink_transpose_below_reduction(b: Lowerer, node: Node) -> Value | None:
    found = _untransposed(b, node.inputs[:1], node.inputs[0].rank)
    if found is None:
        return None
    permutation = found[1]
    axes = sorted({permutation[axis] for axis in node.inputs[1].ints()})
    remaining = [axis for axis in permutation if node.attrs.get("keep_dims") or axis not in axes]
    inputs = [*found[0], b.constant(np.array(axes, np.int32))]
    return _then_transpose(b, node, inputs, [sorted(remaining).index(axis) for axis in remaining])
