"""Activation functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, declare, gives, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import ALL_INPUTS, axes_rule, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.broadcasting import in_float32
from tflite_exporter.operators.support.declarations import ALL_INT16, BY_WIDTH, FLOAT, INT8_IS_2, QUANTIZED
from tflite_exporter.operators.support.movement import MAX_DELEGATED_RANK
from tflite_exporter.operators.support.permuting import along_last_axis, elementwise
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.shapes import broadcast_shape, same_shape
from tflite_exporter.operators.tf.math.unary import unary
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Shape
from tflite_exporter.schema.ir.dtypes import INT8, INT16, INT32, UINT8, Array, DType
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.pieces import pieces

SELU_SCALE = 1.0507009873554805
SELU_ALPHA = 1.6732632423543772
_LONG_ROW = 32

_SQUASHING = [(3, ALL_INT16), *INT8_IS_2]
_PROBABILITY = {INT8: (1 / 256, -128), INT16: (1 / 32768, 0)}
_SIGNED_UNIT = {INT8: (1 / 128, 0), INT16: (1 / 32768, 0)}
_ELEMENTWISE = (
    Builtin(
        "RELU",
        versions=[(3, takes(INT16)), (2, takes(INT8, UINT8))],
        quantized=QUANTIZED,
        clamp=(0, np.inf),
        homogeneous=True,
    ),
    Builtin("RELU6", versions=BY_WIDTH, quantized=QUANTIZED, clamp=(0, 6)),
    Builtin("RELU_N1_TO_1", quantized=(INT8,), clamp=(-1, 1)),
    Builtin("RELU_0_TO_1", quantized=(INT8,), clamp=(0, 1)),
    Builtin("LEAKY_RELU", "LeakyReluOptions", versions=[(2, takes(INT16))], quantized=QUANTIZED, homogeneous=True),
    Builtin("PRELU", data=ALL_INPUTS, broadcasts=slice(1, 2), max_rank=4, quantized=(INT8,), homogeneous=True),
    Builtin("ELU", quantized=(INT8,)),
    Builtin("HARD_SWISH", "HardSwishOptions", quantized=(INT8,)),
    Builtin("GELU", "GeluOptions", versions=[(2, takes(INT8, UINT8))], quantized=(INT8,)),
    Builtin("LOGISTIC", versions=_SQUASHING, quantized=QUANTIZED, scale=_PROBABILITY, saturation=(-6.3, 6.3)),
    Builtin("TANH", versions=_SQUASHING, quantized=QUANTIZED, scale=_SIGNED_UNIT, saturation=(-3.2, 3.2)),
)
declare(*(row._replace(types=FLOAT, elementwise=True) for row in _ELEMENTWISE))


def _normalizer(name: str, options: str, scale: dict[DType, tuple[float, int]], **facts: Any) -> None:
    """Declare a builtin that normalizes along the last axis. It has a quantized kernel for each type in `scale`."""
    declare(Builtin(name, options, FLOAT, quantized=tuple(scale), scale=scale, **facts))


_normalizer("SOFTMAX", "SoftmaxOptions", _PROBABILITY, versions=BY_WIDTH, max_rank=MAX_DELEGATED_RANK)
_normalizer("LOG_SOFTMAX", "LogSoftmaxOptions", {INT8: (16 / 256, 127)}, versions=INT8_IS_2)
_normalizer("L2_NORMALIZATION", "L2NormOptions", {INT8: _SIGNED_UNIT[INT8]}, versions=[(2, gives(INT8))], max_rank=4)


def sigmoid(x: Array, out: Array | None = None) -> Array:
    result = np.asarray(np.negative(x, out=out))
    np.exp(result, out=result)
    result += 1
    np.divide(1, result, out=result)
    return result


def _relu(x: Array, out: Array | None = None) -> Array:
    """NumPy's maximum is twice as fast with a long row of zeros as with one zero."""
    zeros = np.zeros(x.shape[-1:] if x.ndim > 1 and x.shape[-1] >= _LONG_ROW else (), x.dtype)
    result: Array = np.maximum(x, zeros, out=out)
    return result


unary("Relu", _relu, in_place=True)
unary("Relu6", lambda x, out: x.clip(0, 6, out=out), in_place=True)
unary("Elu", lambda x: np.where(x < 0, np.expm1(x), x), "ELU")
unary("Selu", lambda x: SELU_SCALE * np.where(x < 0, SELU_ALPHA * np.expm1(x), x))
unary("Sigmoid", sigmoid, "LOGISTIC", in_place=True)
unary("Tanh", np.tanh, "TANH")
unary("Softplus", lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))
unary("Softsign", lambda x: x / (1 + np.abs(x)))
shape_rule("LeakyRelu")(same_shape)
elementwise("LeakyRelu")
axes_rule("Softmax", "LogSoftmax")(along_last_axis)


@lowering("Relu")
def _lower_relu(b: Lowerer, x: Value) -> Value:
    return b.tf.Maximum(x, 0) if x.dtype.is_integer else b.builtin("RELU", x)


@lowering("Relu6")
def _lower_relu6(b: Lowerer, x: Value) -> Value:
    return b.tf.Minimum(b.tf.Maximum(x, 0), 6) if x.dtype.is_integer else b.builtin("RELU6", x)


@kernel("LeakyRelu")
def _leaky_relu(x: Array, *, alpha: float = 0.2) -> Array:
    return np.where(x > 0, x, widened(x) * alpha)


@decomposition("LeakyRelu")
def _simplify_leaky_relu(b: Builder, x: Value, *, alpha: float = 0.2) -> Value | None:
    return x if alpha == 1 else b.tf.Relu(x) if alpha == 0 else None


@lowering("LeakyRelu")
def _lower_leaky_relu(b: Lowerer, x: Value, *, alpha: float = 0.2) -> Value:
    return b.builtin("LEAKY_RELU", x, alpha=alpha)


@lowering("Selu")
def _lower_selu(b: Lowerer, x: Value) -> Value:
    return b.tf.Mul(b.tf.LeakyRelu(b.tf.Elu(x), alpha=SELU_ALPHA), SELU_SCALE)


def _softplus(b: Lowerer, x: Value) -> Value:
    """log(1 + e^x) lies between x and e^x. It meets those bounds before e^x overflows, or vanishes beside 1."""
    power = b.tf.Exp(b.tf.Minimum(x, 20))
    middle = b.tf.Log(b.tf.AddV2(b.tf.Maximum(power, 3e-4), 1))
    return b.tf.Maximum(b.tf.Minimum(middle, power), x)


lowering("Softplus")(lambda b, x: in_float32(b, _softplus, x))
lowering("Softsign")(lambda b, x: b.tf.RealDiv(x, b.tf.AddV2(b.tf.Abs(x), 1)))


@shape_rule("Softmax", "LogSoftmax")
def _softmax_shape(logits: Value) -> Shape:
    if logits.rank == 0:
        raise InvalidNode("its input must have at least one dimension")
    return logits.dims


def _below_peak(logits: Array, out: Array | None = None) -> Array:
    logits = widened(logits)
    return np.asarray(np.subtract(logits, logits.max(-1, keepdims=True, initial=-np.inf), out=out))


@kernel("Softmax")
def _softmax(logits: Array, *, out: Array | None = None) -> Array:
    rows = widened(logits).reshape(math.prod(logits.shape[:-1]), logits.shape[-1])
    result = np.empty(rows.shape, rows.dtype) if out is None else out.reshape(rows.shape)
    for piece in pieces(rows):
        powers = _below_peak(rows[piece], result[piece])
        np.exp(powers, out=powers)
        powers /= powers.sum(-1, keepdims=True)
    return result.reshape(logits.shape)


@kernel("LogSoftmax")
def _log_softmax(logits: Array) -> Array:
    shifted = _below_peak(logits)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


@lowering("Softmax")
def _lower_softmax(b: Lowerer, logits: Value) -> Value:
    if len(logits.shape or ()) > MAX_DELEGATED_RANK:
        return b.tf.Reshape(b.tf.Softmax(b.tf.Reshape(logits, [-1, logits.dims[-1]])), logits.dims)
    return b.builtin("SOFTMAX", logits, beta=1.0)


lowering("LogSoftmax")(lambda b, logits: b.builtin("LOG_SOFTMAX", logits))


# Both cross-entropies give the loss of each row, and its derivative by the logits.
@shape_rule("SoftmaxCrossEntropyWithLogits")
def _cross_entropy_shapes(logits: Value, labels: Value) -> list[Shape]:
    shape = broadcast_shape(logits, labels)
    return [shape[:-1], shape]


@kernel("SoftmaxCrossEntropyWithLogits")
def _cross_entropy(logits: Array, labels: Array) -> list[Array]:
    return [-(labels * _log_softmax(logits)).sum(-1), _softmax(logits) - labels]


@decomposition("SoftmaxCrossEntropyWithLogits")
def _decompose_cross_entropy(b: Builder, logits: Value, labels: Value) -> list[Value]:
    loss = b.tf.Neg(b.tf.Sum(b.tf.Mul(labels, b.tf.LogSoftmax(logits)), -1))
    return [loss, b.tf.Sub(b.tf.Softmax(logits), labels)]


shape_rule("SparseSoftmaxCrossEntropyWithLogits")(lambda logits, labels: [logits.dims[:-1], logits.dims])


@kernel("SparseSoftmaxCrossEntropyWithLogits")
def _sparse_cross_entropy(logits: Array, labels: Array) -> list[Array]:
    classes = logits.shape[-1]
    if np.any((labels < 0) | (labels >= classes)):
        raise InvalidNode(f"a label is outside its {classes} classes")
    hot = labels[:, None] == np.arange(classes)
    return [-_log_softmax(logits)[hot], _softmax(logits) - hot]


@decomposition("SparseSoftmaxCrossEntropyWithLogits")
def _decompose_sparse_cross_entropy(b: Builder, logits: Value, labels: Value) -> list[Value]:
    hot = b.tf.Equal(b.tf.ExpandDims(b.cast(labels, INT32), 1), b.tf.Range(0, logits.dims[-1], 1))
    loss = b.tf.Neg(b.tf.Sum(b.tf.SelectV2(hot, b.tf.LogSoftmax(logits), 0), -1))
    return [loss, b.tf.Sub(b.tf.Softmax(logits), b.cast(hot, logits.dtype))]
