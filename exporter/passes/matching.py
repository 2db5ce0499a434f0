"""What the rules on builtins share."""

from __future__ import annotations

from typing import Any

from tflite_exporter.operators.core.builtin import builtin_of
from tflite_exporter.operators.core.lowerer import Like, Lowerer
from tflite_exporter.operators.support.movement import MAX_DELEGATED_RANK
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Node, Value


def builtins(names: str) -> tuple[str, ...]:
    return tuple(f"tfl.{name}" for name in names.split())


RESHAPES = builtins("RESHAPE SQUEEZE EXPAND_DIMS")
COMPARISONS = builtins("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL")
BINARY = COMPARISONS + builtins(
    "ADD SUB MUL DIV MAXIMUM MINIMUM SQUARED_DIFFERENCE POW FLOOR_DIV FLOOR_MOD LOGICAL_AND LOGICAL_OR"
)
UNARY = builtins(
    "ABS CAST CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGICAL_NOT LOGISTIC NEG RELU RELU6 "
    "RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH"
)
REDUCTIONS = builtins("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD")


def remake(b: Lowerer, node: Node, *inputs: Any, like: Like | None = None, **changes: Any) -> Value:
    """A builtin like `node`, under its name, with other inputs or options."""
    scope, b.scope = b.scope, node.name
    result = b.builtin(node.kind, *(inputs or node.inputs), like=like or node.output, **{**node.attrs, **changes})
    b.scope = scope
    return result


def reshape_like(b: Lowerer, x: Value, reshape: Node) -> Value:
    """Do to `x` what `reshape` does to a tensor of the same shape."""
    return remake(b, reshape, x, *reshape.inputs[1:], like=reshape.output.type._replace(dtype=x.dtype))


def has_activation(node: Node) -> bool:
    return bool(node.attrs.get("fused_activation_function", "NONE") != "NONE")


def float_constant_operand(node: Node | None) -> Value | None:
    """The constant on the right of a float operator that leaves the shape of its left operand as it is."""
    if node is None or node.output.dtype is not FLOAT32 or has_activation(node) or node.inputs[1].constant is None:
        return None
    x, constant = node.inputs
    return constant if not constant.rank or (x.shape is not None and x.shape == node.output.shape) else None


def fits_rank(node: Node, rank: int) -> bool:
    """Whether a rewrite may give the node an input of this rank."""
    declared = builtin_of(node)
    return declared is not None and rank <= min(declared.max_rank or rank, MAX_DELEGATED_RANK)
