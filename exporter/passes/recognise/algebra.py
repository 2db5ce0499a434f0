"""Reads arithmetic on `tf.*` nodes as products and polynomials, so that one pattern serves all spellings."""

from __future__ import annotations

import math
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from tflite_exporter.schema.ir.constant import LARGE
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node, Value

ADDS = ("tf.AddV2", "tf.Add")
_DIVISIONS = ("tf.RealDiv", "tf.Div")
_MAX_FACTORS = 4
_MAX_DEPTH = 7
# Sources write constants such as 1/6 and 1/sqrt(2) with as few as five digits.
_DIGITS = 5e-5


class Product(NamedTuple):
    constant: Array
    factors: list[Value]


def scalar(value: Value) -> float | None:
    """The number in a float constant of one element."""
    if value.constant is None or value.constant.size != 1 or not value.dtype.is_float:
        return None
    return float(value.item())


def close(a: float | None, b: float) -> bool:
    return a is not None and math.isclose(a, b, rel_tol=_DIGITS)


def product_at(node: Node) -> Product:
    """The node's result as a constant times other values. It looks through products that nothing else uses."""
    constant, factors = np.ones((), np.float64), []
    pending = [node.output]
    for _ in range(4 * _MAX_FACTORS):
        if not pending:
            break
        value = pending.pop()
        source = node if value is node.output else value.only_from("tf.Mul", "tf.Neg", *_DIVISIONS)
        if _is_small_constant(value):
            constant = constant * value.array.astype(np.float64)
        elif source is not None and source.op == "tf.Mul":
            pending += reversed(source.inputs)
        elif source is not None and source.op == "tf.Neg":
            constant = -constant
            pending += source.inputs
        elif source is not None and source.op in _DIVISIONS and scalar(source.inputs[1]):
            constant = constant / source.inputs[1].item()
            pending.append(source.inputs[0])
        else:
            factors.append(value)
    return Product(constant, factors + pending)


def product_of(value: Value) -> Product:
    source = value.only_from("tf.Mul", "tf.Neg", *_DIVISIONS)
    return product_at(source) if source else Product(np.ones((), np.float64), [value])


def _is_small_constant(value: Value) -> bool:
    return value.constant is not None and value.constant.size < LARGE * 64


def polynomial(value: Value, x: Value, depth: int = _MAX_DEPTH) -> list[float] | None:
    """The coefficients of `value` as a polynomial in `x`, lowest power first."""
    if value is x:
        return [0.0, 1.0]
    if (number := scalar(value)) is not None:
        return [number]
    node = value.made_by(*ADDS, *_DIVISIONS, "tf.Sub", "tf.Mul", "tf.Neg", "tf.Square", "tf.Pow")
    if node is None or not depth:
        return None
    left = polynomial(node.inputs[0], x, depth - 1)
    right = polynomial(node.inputs[1], x, depth - 1) if left and len(node.inputs) > 1 else left
    if left is None or right is None:
        return None
    if node.op == "tf.Neg":
        return [-term for term in left]
    if node.op in (*ADDS, "tf.Sub"):
        sign = -1 if node.op == "tf.Sub" else 1
        return [a + sign * b for a, b in zip_longest(left, right, fillvalue=0.0)]
    if node.op in _DIVISIONS:
        return [term / right[0] for term in left] if len(right) == 1 and right[0] else None
    if node.op == "tf.Pow":
        if right not in ([2.0], [3.0]):
            return None
        right = left if right == [2.0] else list(np.convolve(left, left))
    return list(np.convolve(left, right))


def is_polynomial(value: Value, x: Value, *coefficients: float) -> bool:
    found = polynomial(value, x)
    return found is not None and len(found) == len(coefficients) and all(map(close, found, coefficients))


def inner_node(value: Value, *ops: str) -> Node | None:
    """The nearest of these operators behind additions of and multiplications by constants."""
    for _ in range(_MAX_FACTORS):
        node = value.made_by(*ops, *ADDS, "tf.Mul", "tf.Sub")
        if node is None or node.op in ops:
            return node
        value = node.inputs[0] if node.inputs[0].constant is None else node.inputs[-1]
    return None


def clamped(value: Value) -> tuple[Value, float, float]:
    """(x, low, high), where `value` is x within these bounds."""
    low, high = -math.inf, math.inf
    while node := value.made_by("tf.Relu", "tf.Relu6", "tf.Maximum", "tf.Minimum"):
        bound = scalar(node.inputs[1]) if len(node.inputs) > 1 else 0
        if bound is None:
            break
        own = (-math.inf, bound) if node.op == "tf.Minimum" else (bound, 6 if node.op == "tf.Relu6" else math.inf)
        low, high = (min(max(limit, low), high) for limit in own)
        value = node.inputs[0]
    return value, low, high
