"""Recognises activations and normalizations that are spelt out, before their parts are fused away."""

from __future__ import annotations

import math

import numpy as np

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.passes.recognise.algebra import (
    ADDS,
    Product,
    clamped,
    close,
    inner_node,
    is_polynomial,
    polynomial,
    product_at,
    product_of,
    scalar,
)
from tflite_exporter.schema.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Builder)
_FLOATS = (FLOAT32, FLOAT16, BFLOAT16)
_TANH_SCALE = math.sqrt(2 / math.pi)
_TANH_CUBIC = 0.044715
# The builtin divides by max(norm, 1e-6), so it stands only for this epsilon under the root.
_L2_EPSILON = 1e-12
_MAX_RANK = 4


@RULES.on("tf.Mul")
def gated_activation(b: Builder, node: Node) -> Value | None:
    """x * f(x), where that is a hard-swish, a GELU or an L2 normalization."""
    if node.output.dtype not in _FLOATS:
        return None
    constant, factors = product_at(node)
    if len(factors) != 2 or constant.size != 1:
        return None
    for x, gate in (factors, factors[::-1]):
        found = x.shape == node.output.shape and (_hard_swish(b, x, gate) or _gelu(b, x, gate) or _l2(b, x, gate))
        if found:
            scale = constant.item() * found[1]
            return found[0] if close(scale, 1) else b.tf.Mul(found[0], scale)
    return None


def _hard_swish(b: Builder, x: Value, gate: Value) -> tuple[Value, float] | None:
    """Like `_gelu` and `_l2`, returns (y, scale), where x * gate == y * scale."""
    clamp = inner_node(gate, "tf.Relu6", "tf.Relu", "tf.Maximum", "tf.Minimum")
    if clamp is None:
        return None
    argument, low, high = clamped(clamp.output)
    if low != 0 or not 0 < high < math.inf or not is_polynomial(argument, x, high / 2, high / 6):
        return None
    line = polynomial(gate, clamp.output)
    return (b.composite.HardSwish(x), high * line[1]) if line and len(line) == 2 and not line[0] else None


def _gelu(b: Builder, x: Value, gate: Value) -> tuple[Value, float] | None:
    curve = inner_node(gate, "tf.Erf", "tf.Erfc", "tf.Tanh")
    line = curve and polynomial(gate, curve.output)
    if curve is None or not line or len(line) != 2 or line[0] != (0 if curve.op == "tf.Erfc" else line[1]):
        return None
    argument = {
        "tf.Erf": (0, math.sqrt(0.5)),
        "tf.Erfc": (0, -math.sqrt(0.5)),
        "tf.Tanh": (0, _TANH_SCALE, 0, _TANH_SCALE * _TANH_CUBIC),
    }[curve.op]
    if not is_polynomial(curve.inputs[0], x, *argument):
        return None
    return b.composite.Gelu(x, approximate=curve.op == "tf.Tanh"), 2 * line[1]


def _l2(b: Builder, x: Value, gate: Value) -> tuple[Value, float] | None:
    root = gate.made_by("tf.Rsqrt")
    floor = root and root.inputs[0].made_by("tf.Maximum")
    total = floor and floor.inputs[0].made_by("tf.Sum")
    if floor is None or total is None or not close(scalar(floor.inputs[1]), _L2_EPSILON):
        return None
    if not 1 <= x.rank <= _MAX_RANK or x.dtype is not FLOAT32 or not is_polynomial(total.inputs[0], x, 0, 0, 1):
        return None
    # The shape shows which axes were summed.
    return (b.composite.L2Normalize(x), 1.0) if total.output.shape == (*x.dims[:-1], 1) else None


@RULES.on("tf.Maximum")
def leaky_relu(b: Builder, node: Node) -> Value | None:
    """max(x, alpha * x)."""
    for x, scaled in (node.inputs, node.inputs[::-1]):
        line = x.dtype in _FLOATS and x.shape == node.output.shape and polynomial(scaled, x, depth=1)
        if line and len(line) == 2 and not line[0] and 0 < line[1] < 1:
            return b.tf.LeakyRelu(x, alpha=float(line[1]))
    return None


@RULES.on(*ADDS, "tf.Sub")
def prelu(b: Builder, node: Node) -> Value | None:
    """The positive part of x, plus a multiple of its negative part."""
    if node.output.dtype not in _FLOATS:
        return None
    for positive, other in [node.inputs] if node.op == "tf.Sub" else [node.inputs, node.inputs[::-1]]:
        relu = positive.made_by("tf.Relu", "tf.Maximum")
        if relu is None or (relu.op == "tf.Maximum" and scalar(relu.inputs[1]) != 0):
            continue
        x = relu.inputs[0]
        constant, factors = product_of(other)
        multiple = _multiple_of_negative_part(factors[0], x) if len(factors) == 1 else None
        if multiple is None or x.shape != node.output.shape:
            continue
        alpha = constant * multiple * (-1 if node.op == "tf.Sub" else 1)
        if alpha.size == 1:
            return b.tf.LeakyRelu(x, alpha=float(alpha.item()))
        if x.rank <= _MAX_RANK:
            return b.composite.Prelu(x, alpha.astype(x.dtype.numpy))
    return None


def _multiple_of_negative_part(value: Value, x: Value) -> int | None:
    """k, where `value` is k * min(x, 0)."""
    node = value.made_by("tf.Relu", "tf.Minimum", "tf.Sub")
    if node is None:
        return None
    if node.op == "tf.Relu":
        return -1 if is_polynomial(node.inputs[0], x, 0, -1) else None
    if node.inputs[0] is not x:
        return None
    if node.op == "tf.Minimum":
        return 1 if scalar(node.inputs[1]) == 0 else None
    absolute = node.inputs[1].made_by("tf.Abs")
    return 2 if absolute and absolute.inputs[0] is x else None


@RULES.on(*ADDS)
def centre_before_scaling(b: Builder, node: Node) -> Value | None:
    """x * scale + (offset - mean * scale), as normalization layers have it, is (x - mean) * scale + offset."""
    scaled = node.inputs[0].only_from("tf.Mul")
    if scaled is None or node.output.dtype not in _FLOATS or any(value.constant for value in scaled.inputs):
        return None
    x, scale = scaled.inputs
    for offset, (constant, factors) in _offsets_and_products(node.inputs[1]):
        if len(factors) == 2 and scale in factors and np.array_equal(constant, -1):
            mean = factors[1] if factors[0] is scale else factors[0]
            result = b.tf.Mul(b.tf.Sub(x, mean), scale)
            return result if offset is None else b.tf.AddV2(result, offset)
    return None


def _offsets_and_products(value: Value) -> list[tuple[Value | None, Product]]:
    """The ways to read `value` as offset + product."""
    node = value.only_from(*ADDS, "tf.Sub")
    if node is None:
        return [(None, product_of(value))]
    left, right = node.inputs
    if node.op == "tf.Sub":
        constant, factors = product_of(right)
        return [(left, Product(-constant, factors))]
    return [(left, product_of(right)), (right, product_of(left))]
