"""Simplifies elementwise arithmetic."""

from __future__ import annotations

from itertools import islice

import numpy as np

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import ALL_INPUTS
from tflite_exporter.operators.support.axes import with_rank
from tflite_exporter.passes.matching import (
    RESHAPE,
    float_constant_operand,
    has_activation,
    keeps_left_shape,
    made_by,
    remake,
)
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, Array
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Lowerer)
# A shift is moved or merged only up to this size. Beyond it, the sum would lose digits that the source keeps.
_MAX_SHIFT = 100.0
_LOOK_AHEAD = 24
# Above this rank, some kernels of older runtimes abort when they have to broadcast.
_MAX_BROADCAST_RANK = 4


def _feeds_step_function(value: Value) -> bool:
    """Whether a step function may magnify a rounding error: floor(49 / 49) is 1, but floor(49 * (1 / 49)) is 0."""
    reached = [value]
    for current in reached:
        for user, _ in islice(current.uses, _LOOK_AHEAD):
            if traits(user).steps and not (user.op == "tfl.CAST" and user.output.dtype.is_float):
                return True
            if not traits(user).weights and len(reached) < _LOOK_AHEAD:
                reached += user.outputs[:1]
    return False


def _is_normal(array: Array) -> bool:
    """Whether every element is 0, or far from underflow and overflow in float32."""
    sizes = np.abs(array)
    return bool(np.all((sizes == 0) | ((sizes > 1e-30) & (sizes < 1e30))))


@RULES.on("tfl.ADD", "tfl.SUB", "tfl.MUL", "tfl.DIV", "tfl.POW")
def drop_neutral_operand(b: Lowerer, node: Node) -> Value | None:
    x, constant = node.inputs
    if constant.constant is None or has_activation(node):
        return None
    return x if keeps_left_shape(node) and constant.is_all(0 if node.op in ("tfl.ADD", "tfl.SUB") else 1) else None


@RULES.on("tfl.SUB")
def subtract_as_add(b: Lowerer, node: Node) -> Value | None:
    constant = float_constant_operand(node)
    return constant and b.tf.AddV2(node.inputs[0], b.tf.Neg(constant))


@RULES.on("tfl.DIV")
def divide_as_multiply(b: Lowerer, node: Node) -> Value | None:
    constant = float_constant_operand(node)
    if constant is None or not np.all(constant.array) or not _is_normal(constant.array):
        return None
    exact = np.all(np.abs(np.frexp(constant.array)[0]) == 0.5)
    return b.tf.Mul(node.inputs[0], 1 / constant.array) if exact or not _feeds_step_function(node.output) else None


@RULES.on("tfl.DIV")
def divide_by_root(b: Lowerer, node: Node) -> Value | None:
    """Where the root is broadcast, as in a norm, a product is faster than a quotient, and has integer kernels."""
    x, root = node.inputs[0], node.inputs[1].only_from("tfl.SQRT")
    if root is None or has_activation(node):
        return None
    if root.output.shape == node.output.shape:
        return b.tf.Rsqrt(root.inputs[0]) if x.is_all(1) else None
    return None if _feeds_step_function(node.output) else b.tf.Mul(x, b.tf.Rsqrt(root.inputs[0]))


@RULES.on("tfl.POW")
def power_as_square(b: Lowerer, node: Node) -> Value | None:
    constant = float_constant_operand(node)
    return b.tf.Square(node.inputs[0]) if constant and constant.is_all(2) else None


@RULES.on("tfl.SQUARE")
def squared_difference(b: Lowerer, node: Node) -> Value | None:
    difference = node.inputs[0].only_from("tfl.SUB")
    if difference is None or has_activation(difference) or node.output.dtype is not FLOAT32:
        return None
    return b.tf.SquaredDifference(*difference.inputs)


@RULES.on("tfl.SOFTMAX")
def drop_shift_before_softmax(b: Lowerer, node: Node) -> Value | None:
    add = node.inputs[0].only_from("tfl.ADD")
    shift = float_constant_operand(add)
    if add is None or shift is None or shift.array.size != 1 or not abs(shift.item()) <= _MAX_SHIFT:
        return None
    return remake(b, node, add.inputs[0])


@RULES.on("tfl.ADD", "tfl.MUL")
def merge_constants(b: Lowerer, node: Node) -> Value | None:
    inner = node.inputs[0].only_from(node.op)
    first, second = float_constant_operand(inner), float_constant_operand(node)
    if inner is None or first is None or second is None or _feeds_step_function(node.output):
        return None
    merged = _combined(np.add if node.op == "tfl.ADD" else np.multiply, first, second)
    if merged is None or (node.op == "tfl.ADD" and np.abs(first.array).max(initial=0) > _MAX_SHIFT):
        return None
    return remake(b, node, inner.inputs[0], Constant.of(merged).named(first.source_name))


@RULES.on("tfl.MUL")
def scale_before_shift(b: Lowerer, node: Node) -> Value | None:
    """(x + a) * b is x * b + a * b, which is worth it next to another scale or shift."""
    add = node.inputs[0].only_from("tfl.ADD")
    shift, scale = float_constant_operand(add), float_constant_operand(node)
    if add is None or shift is None or scale is None or _feeds_step_function(node.output):
        return None
    users = [user for user, _ in node.output.uses] if len(node.output.uses) == 1 else []
    neighbours = [add.inputs[0].only_from("tfl.MUL"), *(user for user in users if user.op == "tfl.ADD")]
    scaled = _combined(np.multiply, shift, scale) if any(map(float_constant_operand, neighbours)) else None
    if scaled is None or np.abs(scaled).max(initial=0) > _MAX_SHIFT:
        return None
    return b.tf.AddV2(b.tf.Mul(add.inputs[0], scale), Constant.of(scaled).named(shift.source_name))


def _combined(operation: np.ufunc, first: Value, second: Value) -> Array | None:
    if np.broadcast(first.array, second.array).size > max(first.array.size, second.array.size):
        return None
    merged = np.asarray(operation(first.array, second.array, dtype=np.float64))
    return merged.astype(np.float32) if _is_normal(merged) else None


@RULES.on(lambda builtin: builtin.broadcasts == builtin.data == ALL_INPUTS)
def broadcast_implicitly(b: Lowerer, node: Node) -> Value | None:
    """An operand need not be broadcast, filled or given leading axes if the operator does that anyway."""
    for index, operand in enumerate(node.inputs):
        source = made_by(operand, "tfl.BROADCAST_TO", "tfl.FILL", RESHAPE)
        if source is None:
            continue
        smaller = source.inputs[traits(source).data][0]
        if traits(source).reshapes and operand.dims != with_rank(smaller, operand.rank):
            continue
        other = node.inputs[1 - index]
        if other.dims == node.output.shape and operand.rank <= other.rank <= _MAX_BROADCAST_RANK:
            return remake(b, node, *((other, smaller) if index else (smaller, other)))
    return None


@RULES.on("tfl.CAST")
def skip_needless_cast(b: Lowerer, node: Node) -> Value | None:
    """A cast back undoes a cast that loses nothing, or one that only served a builtin's types."""
    inner = node.inputs[0].made_by("tfl.CAST")
    if inner is None or inner.inputs[0].dtype is not node.output.dtype:
        return None
    narrow, wide = node.output.dtype, inner.output.dtype
    exact = narrow is BOOL or (np.can_cast(narrow.numpy, wide.numpy) and wide.itemsize > narrow.itemsize)
    return inner.inputs[0] if exact or inner.incidental else None
