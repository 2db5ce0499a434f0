"""Helpers that rewrite rules share, for matching and rebuilding nodes."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

from tflite_exporter.graph.rewrite import matches
from tflite_exporter.operators.core.builtin import Trait, traits
from tflite_exporter.operators.core.lowerer import Like, Lowerer
from tflite_exporter.operators.support.movement import MAX_DELEGATED_RANK
from tflite_exporter.schema.ir.dims import Shape
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Node, TensorType, Value

RESHAPE: Trait = attrgetter("reshapes")
REDUCTION: Trait = attrgetter("reduces")
ELEMENTWISE: Trait = attrgetter("elementwise")


def made_by(value: Value, *roots: str | Trait) -> Node | None:
    """As `Value.made_by`, also for traits."""
    return value.producer if value.producer and any(matches(value.producer, root) for root in roots) else None


def only_from(value: Value, *roots: str | Trait) -> Node | None:
    return made_by(value, *roots) if len(value.uses) == 1 else None


def with_shape(value: Value, shape: Shape | None) -> TensorType:
    return value.type._replace(shape=shape)


def remake(b: Lowerer, node: Node, *inputs: Any, like: Like | None = None, **changes: Any) -> Value:
    """A builtin like `node`, under its name, with other inputs or options."""
    scope, b.scope = b.scope, node.name
    result = b.builtin(node.kind, *(inputs or node.inputs), like=like or node.output, **{**node.attrs, **changes})
    if node.incidental and result.producer is not None:
        result.producer.incidental = True
    b.scope = scope
    return result


def reshape_like(b: Lowerer, x: Value, reshape: Node) -> Value:
    """Do to `x` what `reshape` does to a tensor of the same shape."""
    return remake(b, reshape, x, *reshape.inputs[1:], like=with_shape(x, reshape.output.shape))


def has_activation(node: Node) -> bool:
    return bool(node.attrs.get("fused_activation_function", "NONE") != "NONE")


def float_constant_operand(node: Node | None) -> Value | None:
    """The constant on the right of a float operator that leaves the shape of its left operand as it is."""
    if node is None or node.output.dtype is not FLOAT32 or has_activation(node) or node.inputs[1].constant is None:
        return None
    return node.inputs[1] if keeps_left_shape(node) else None


def keeps_left_shape(node: Node) -> bool:
    """Whether the result of a binary operator is known to have the shape of its left operand."""
    left, right = node.inputs
    return not right.rank or (left.shape is not None and left.shape == node.output.shape)


def is_square(value: Value) -> bool:
    """Whether `value` is the square of a tensor, or a constant multiple of one."""
    node = value.made_by("tfl.SQUARE", "tfl.MUL")
    return node is not None and _unscaled(node.inputs[0]) is _unscaled(node.inputs[-1])


def _unscaled(value: Value) -> Value:
    """`value` before any reshapes, negations and constant factors."""
    while (node := value.producer) and (
        traits(node).reshapes or node.kind == "NEG" or (node.kind == "MUL" and node.inputs[1].constant)
    ):
        value = node.inputs[0]
    return value


def fits_rank(node: Node, rank: int) -> bool:
    """Whether a rewrite may give the node an input of this rank."""
    return rank <= min(traits(node).max_rank or rank, MAX_DELEGATED_RANK)


def sizes(value: Value) -> list[int]:
    """The static shape. Any other raises `Unsupported`, which makes the calling rule decline."""
    return [int(size) for size in value.dims]


def reshaped(b: Lowerer, x: Value, like: Value) -> Value:
    return b.tf.Reshape(x, sizes(like))
