"""Derivatives of elementwise functions, which models that compute saliency or forces keep at inference time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel, shape_rule
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.shapes import same_shape
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value


def _gradient(names: str, function: Callable[[Array, Array], Array], formula: Callable[..., Any]) -> None:
    shape_rule(*names.split())(same_shape)

    @kernel(*names.split())
    def compute(first: Array, second: Array) -> Array:
        if first.dtype.kind == "c":
            raise Unsupported("its inputs are complex")
        return function(widened(first), widened(second))

    @decomposition(*names.split())
    def decompose(b: Builder, first: Value, second: Value) -> Any:
        return None if first.dtype.is_complex else formula(b.tf, first, second)


# These take the function's result, then the incoming gradient.
_gradient("SigmoidGrad", lambda y, g: g * y * (1 - y), lambda tf, y, g: tf.Mul(tf.Mul(g, y), tf.Sub(1, y)))
_gradient("TanhGrad", lambda y, g: g * (1 - y * y), lambda tf, y, g: tf.Mul(g, tf.Sub(1, tf.Square(y))))
_gradient("SqrtGrad", lambda y, g: g / (2 * y), lambda tf, y, g: tf.RealDiv(tf.Mul(g, 0.5), y))
_gradient("RsqrtGrad", lambda y, g: -g * y**3 / 2, lambda tf, y, g: tf.Mul(tf.Mul(tf.Mul(g, y), -0.5), tf.Square(y)))
_gradient("ReciprocalGrad InvGrad", lambda y, g: -g * y * y, lambda tf, y, g: tf.Mul(tf.Neg(g), tf.Square(y)))

# These take the incoming gradient first.
_gradient("ReluGrad", lambda g, x: g * (x > 0), lambda tf, g, x: tf.SelectV2(tf.Greater(x, 0), g, 0))
_gradient(
    "Relu6Grad",
    lambda g, x: g * ((x > 0) & (x < 6)),
    lambda tf, g, x: tf.SelectV2(tf.LogicalAnd(tf.Greater(x, 0), tf.Less(x, 6)), g, 0),
)
_gradient(
    "EluGrad", lambda g, y: np.where(y < 0, g * (y + 1), g), lambda tf, g, y: tf.Mul(g, tf.AddV2(tf.Minimum(y, 0), 1))
)
_gradient("SoftplusGrad", lambda g, x: g / (1 + np.exp(-x)), lambda tf, g, x: tf.Mul(g, tf.Sigmoid(x)))
_gradient(
    "SoftsignGrad",
    lambda g, x: g / (1 + np.abs(x)) ** 2,
    lambda tf, g, x: tf.RealDiv(g, tf.Square(tf.AddV2(tf.Abs(x), 1))),
)
shape_rule("LeakyReluGrad")(same_shape)


@kernel("LeakyReluGrad")
def _leaky_relu_grad(gradient: Array, x: Array, *, alpha: float = 0.2) -> Array:
    return np.where(x > 0, gradient, widened(gradient) * alpha)


@decomposition("LeakyReluGrad")
def _decompose_leaky_relu_grad(b: Builder, gradient: Value, x: Value, *, alpha: float = 0.2) -> Value:
    return b.tf.SelectV2(b.tf.Greater(x, 0), gradient, b.tf.Mul(gradient, alpha))
