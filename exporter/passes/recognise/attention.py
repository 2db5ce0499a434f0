"""Recognises what exporters write around the two matrix products of attention."""

from __future__ import annotations

import math

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.passes.recognise.algebra import ADDS, scalar
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Builder)
_MOVERS = ("tf.Reshape", "tf.Transpose")
# A scale of about 1 / sqrt(depth) can move without an overflow or an underflow.
_SCALES = (1e-3, 1.0)


@RULES.on("tf.SelectV2")
def guard_only_masked_rows(b: Builder, node: Node) -> Value | None:
    """PyTorch turns the NaNs of a softmax into zeros, for rows that its mask sets to minus infinity throughout.

    That takes two operators on all scores, which XNNPACK lacks. For finite scores, the mask alone tells which rows.
    """
    condition, zero, weights = node.inputs
    test, softmax = condition.made_by("tf.IsNan"), weights.made_by("tf.Softmax")
    add = softmax and softmax.inputs[0].made_by(*ADDS)
    if test is None or add is None or test.inputs[0] is not weights or scalar(zero) != 0 or zero.rank > weights.rank:
        return None
    for scores, bias in (add.inputs, add.inputs[::-1]):
        mask = bias.made_by("tf.SelectV2")
        if mask is None or not scores.made_by("tf.BatchMatMulV2") or scalar(mask.inputs[1]) != 0:
            continue
        allowed, fill = mask.inputs[0], scalar(mask.inputs[2])
        if fill is not None and math.isfinite(fill):
            return weights
        if fill == -math.inf and allowed.rank:
            is_open = b.tf.Any(allowed, [-1], keep_dims=True)
            finite = b.tf.SelectV2(b.tf.LogicalOr(allowed, b.tf.LogicalNot(is_open)), *mask.inputs[1:])
            return b.tf.Mul(b.tf.Softmax(b.tf.AddV2(scores, finite)), b.cast(is_open, weights.dtype))
    return None


@RULES.on("tf.Mul", "tf.RealDiv")
def scale_queries_for_scores(b: Builder, node: Node) -> Value | None:
    """The scale of the scores moves to the queries, if it can be folded into their dense layer."""
    product, number = _absorbable(node.inputs[0], "tf.BatchMatMulV2"), scalar(node.inputs[1])
    if product is None or not number or product.inputs[1].constant or node.output.shape != product.output.shape:
        return None
    queries = _scaled_projection(b, product.inputs[0], number if node.op == "tf.Mul" else 1 / number)
    return queries and b.op(product.op, queries, product.inputs[1], **product.attrs)[0]


@RULES.on("tf.Mul")
def scale_before_heads(b: Builder, node: Node) -> Value | None:
    """A scale of the queries or keys moves before their split into heads, to be folded into their dense layer."""
    x, number = node.inputs[0], scalar(node.inputs[1])
    if not number or not _absorbable(x, *_MOVERS) or node.output.shape != x.shape:
        return None
    return _scaled_projection(b, x, number)


def _scaled_projection(b: Builder, x: Value, scale: float) -> Value | None:
    """`x * scale`, with the multiplication right behind the dense layer that `x` is rearranged from."""
    movers = []
    while mover := _absorbable(x, *_MOVERS):
        movers.append(mover)
        x = mover.inputs[0]
    bias = _absorbable(x, *ADDS)
    layer = _absorbable(bias.inputs[0] if bias and bias.inputs[1].constant else x, "tf.MatMul", "tf.BatchMatMulV2")
    if layer is None or layer.inputs[1].constant is None or x.dtype is not FLOAT32:
        return None
    if not _SCALES[0] <= abs(scale) <= _SCALES[1]:
        return None
    x = b.tf.Mul(x, scale)
    for mover in reversed(movers):
        (x,) = b.op(mover.op, x, *mover.inputs[1:])
    return x


def _absorbable(value: Value, *ops: str) -> Node | None:
    """As `Value.only_from`, but ignoring Shape nodes, because lowering takes sizes from the graph's inputs."""
    return value.made_by(*ops) if sum(user.op != "tf.Shape" for user, _ in value.uses) == 1 else None
