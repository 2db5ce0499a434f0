"""The few kinds of node that recurrent cells are made of, each in all of its forms."""

from __future__ import annotations

from typing import NamedTuple

from tflite_exporter.operators.tf.array.strided_slicing import single_range
from tflite_exporter.schema.ir.dims import Size
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Node, Value


class Range(NamedTuple):
    """Consecutive indices of one axis. A negative start counts from the end of an axis whose size is unknown."""

    source: Value
    axis: int
    start: int
    length: Size


def range_of(value: Value) -> Range | None:
    """The range of another tensor that `value` holds, if any. Axes of size 1 may have been dropped or added."""
    node = value.made_by("tf.Split", "tf.StridedSlice", "tf.Slice", "tf.GatherV2")
    if node is None or node.unsupported or any(operand.shape is None for operand in (*node.inputs, value)):
        return None
    source = node.inputs[1 if node.op == "tf.Split" else 0]
    if any(operand.constant is None for operand in node.inputs if operand is not source):
        return None
    if node.op == "tf.StridedSlice":
        found = single_range(node)
        return found and Range(source, *found)
    if node.op == "tf.Split":
        axis = node.inputs[0].item() % source.rank
        length = value.dims[axis]
        return Range(source, axis, node.outputs.index(value) * length, length) if isinstance(length, int) else None
    if node.op == "tf.GatherV2":
        index, axis = node.inputs[1], node.inputs[2].item() % source.rank
        is_single = index.array.size == 1 and not node.attrs.get("batch_dims")
        return Range(source, axis, index.item(), 1) if is_single else None
    cut = [axis for axis in range(source.rank) if value.dims[axis] != source.dims[axis]]
    return Range(source, cut[0], node.inputs[1].ints()[cut[0]], value.dims[cut[0]]) if len(cut) == 1 else None


def columns_of(value: Value) -> Range | None:
    """As `range_of`, but only for a range of the last axis, with no axis dropped or added."""
    part = range_of(value)
    if part is None or part.start < 0 or part.axis != part.source.rank - 1:
        return None
    return part if value.dims == (*part.source.dims[:-1], part.length) and isinstance(part.length, int) else None


def is_dense(node: Node | None) -> bool:
    """Whether the node multiplies the last axis of its first input by a constant float32 matrix."""
    if node is None or node.op not in ("tf.MatMul", "tf.BatchMatMulV2") or node.unsupported:
        return False
    x, weights = node.inputs
    is_matrix = weights.constant is not None and weights.rank == 2 and weights.dtype is FLOAT32
    return is_matrix and x.shape is not None and not (node.attrs.get("transpose_a") or node.attrs.get("adj_x"))


def matrix_of(dense: Node) -> Array:
    """The layer's weights, with a row for each input and a column for each output."""
    weights = dense.inputs[1].array
    return weights.T if has_transposed_weights(dense) else weights


def has_transposed_weights(dense: Node) -> bool:
    return bool(dense.attrs.get("transpose_b") or dense.attrs.get("adj_y"))


def is_bias(value: Value) -> bool:
    """Whether `value` is a constant that varies only along its last axis."""
    return value.constant is not None and all(size == 1 for size in value.dims[:-1])


def is_filled_with(value: Value, number: float) -> bool:
    """Whether every element is `number`, also for a tensor whose size is not known until the model runs."""
    fill = value.made_by("tf.Fill")
    return (fill.inputs[1] if fill else value).is_all(number) or bool(number == 0 and value.made_by("tf.ZerosLike"))


class Layer(NamedTuple):
    dense: Node
    bias: Value | None
    output: Value


def layer_at(dense: Node) -> Layer:
    """A product, with the bias that is added to it if nothing else reads the product."""
    (user, position), *others = dense.output.uses
    if not others and user.op == "tf.AddV2" and user.output.shape == dense.output.shape:
        bias = user.inputs[1 - position]
        if is_bias(bias):
            return Layer(dense, bias, user.output)
    return Layer(dense, None, dense.output)


def either_order(node: Node | None) -> list[tuple[Value, Value]]:
    """The operands of a sum or a product, both ways round."""
    return [(node.inputs[0], node.inputs[1]), (node.inputs[1], node.inputs[0])] if node else []
