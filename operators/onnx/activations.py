"""Activation functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from tflite_exporter.operators.onnx.table import MICROSOFT, check_choice, choose, operator, refuse
from tflite_exporter.operators.onnx.tensor import Tensor, add_bias, scaled, tensor, tf, where
from tflite_exporter.operators.tf.nn.activations import SELU_ALPHA, SELU_SCALE
from tflite_exporter.schema.ir.dims import product
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT32

operator("Relu")(lambda x: tf.Relu(x))
operator("Sigmoid")(lambda x: tf.Sigmoid(x))
operator("Tanh")(lambda x: tf.Tanh(x))
operator("Softplus")(lambda x: tf.Softplus(x))
operator("Softsign")(lambda x: tf.Softsign(x))
operator("Mish")(lambda x: x * tf.Tanh(tf.Softplus(x)))
operator("PRelu")(lambda x, slope: tf.Relu(x) + tf.Minimum(x, 0) * slope)


@operator("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return tf.LeakyRelu(x, alpha=alpha)


@operator("ThresholdedRelu")
def _thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return where(x > alpha, x, 0)


@operator("Elu")
def _elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    # ELU keeps the sign, so this scales its negative part.
    return tf.LeakyRelu(tf.Elu(x), alpha=alpha)


@operator("Selu")
def _selu(x: Tensor, *, alpha: float = SELU_ALPHA, gamma: float = SELU_SCALE) -> Tensor:
    return _elu(x, alpha=alpha) * gamma


@operator("Celu")
def _celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    if alpha > 0:
        return scaled(tf.Elu(scaled(x, 1 / alpha)), alpha)
    return tf.Relu(x) + tf.Minimum(tf.Expm1(x / alpha) * alpha, 0)


@operator("HardSigmoid")
def _hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    if math.isclose(alpha, 1 / 6, rel_tol=1e-6) and beta == 0.5:
        # This is the form in which hard-swish is recognised.
        return tf.Relu6(x + 3) * (1 / 6)
    return (x * alpha + beta).clip(0, 1)


@operator("HardSwish")
def _hard_swish(x: Tensor) -> Tensor:
    return x * _hard_sigmoid(x, alpha=1 / 6)


@operator("Gelu")
def _gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    check_choice("approximate", approximate, "none", "tanh")
    if approximate == "tanh":
        return x * (tf.Tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1) * 0.5
    return x * (tf.Erf(x * math.sqrt(0.5)) + 1) * 0.5


operator("Gelu", MICROSOFT)(lambda x: _gelu(x))
operator("BiasGelu", MICROSOFT)(lambda x, bias: _gelu(x + bias))


@operator("FastGelu", MICROSOFT)
def _fast_gelu(x: Tensor, bias: Tensor | None) -> Tensor:
    return _gelu(add_bias(x, bias), approximate="tanh")


@operator("Swish")
def swish(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return x * tf.Sigmoid(scaled(x, alpha))


@operator("QuickGelu", MICROSOFT)
def _quick_gelu(x: Tensor, *, alpha: float = 1.702) -> Tensor:
    return swish(x, alpha=alpha)


@operator("SwiGLU")
def _swiglu(gate: Tensor, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return swish(gate, alpha=alpha) * x


@operator("GeGLU")
def _geglu(gate: Tensor, x: Tensor, *, approximate: str = "none") -> Tensor:
    return _gelu(gate, approximate=approximate) * x


@operator("Shrink")
def _shrink(x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    real = x if x.dtype.is_float else x.cast(FLOAT32)
    return where(real < -lambd, real + bias, where(real > lambd, real - bias, 0)).cast(x.dtype)


@operator("Clip")
def _clip(x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    if low and high and low.known.is_all(0) and high.known.is_all(6):
        return tf.Relu6(x)
    x = tf.Maximum(x, low.reshape().cast(x.dtype)) if low else x
    return tf.Minimum(x, high.reshape().cast(x.dtype)) if high else x


@operator("Dropout", ignores="seed")
def _dropout(x: Tensor, ratio: Tensor | None, training_mode: Tensor | None) -> tuple[Tensor, Tensor]:
    refuse(training_mode=training_mode and training_mode.item() and not (ratio and ratio.known.is_all(0)))
    return x, tf.Fill(tf.Shape(x), tensor(True, BOOL))


def _along_axis(function: Callable[[Tensor], Tensor], x: Tensor, axis: int | None, opset: int) -> Tensor:
    """Apply a function of the last axis along `axis`. Before opset 13, all axes from `axis` on count as one."""
    axis = (1 if opset < 13 else -1) if axis is None else axis
    if axis == -1:
        return function(x)
    axis = x.axis(axis)
    if opset < 13 and product(x.shape[axis + 1 :]) != 1:
        return function(x.reshape(*x.shape[:axis], product(x.shape[axis:]))).reshape(*x.shape)
    return function(x.move_axis(axis, -1)).move_axis(-1, axis)


@operator("Softmax")
def softmax(x: Tensor, *, axis: int | None = None, opset: int) -> Tensor:
    return _along_axis(tf.Softmax, x, axis, opset)


@operator("LogSoftmax")
def log_softmax(x: Tensor, *, axis: int | None = None, opset: int) -> Tensor:
    return _along_axis(tf.LogSoftmax, x, axis, opset)


@operator("Hardmax")
def _hardmax(x: Tensor, *, axis: int | None = None, opset: int) -> Tensor:
    def one_hot(rows: Tensor) -> Tensor:
        return tf.OneHot(tf.ArgMax(rows, -1, output_type=INT32), rows.shape[-1], tensor(1, x.dtype), 0)

    return _along_axis(one_hot, x, axis, opset)


# The activations that recurrent and fused operators name in an attribute, with the defaults of their parameters.
ACTIVATIONS_BY_NAME: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "relu": (tf.Relu, ()),
    "tanh": (tf.Tanh, ()),
    "sigmoid": (tf.Sigmoid, ()),
    "softsign": (tf.Softsign, ()),
    "softplus": (tf.Softplus, ()),
    "hardswish": (_hard_swish, ()),
    "affine": (lambda x, alpha, beta: x * alpha + beta, (1.0, 0.0)),
    "leakyrelu": (lambda x, alpha: leaky_relu(x, alpha=alpha), (0.01,)),
    "thresholdedrelu": (lambda x, alpha: _thresholded_relu(x, alpha=alpha), (1.0,)),
    "scaledtanh": (lambda x, alpha, beta: tf.Tanh(x * beta) * alpha, (1.0, 1.0)),
    "hardsigmoid": (lambda x, alpha, beta: _hard_sigmoid(x, alpha=alpha, beta=beta), (0.2, 0.5)),
    "elu": (lambda x, alpha: _elu(x, alpha=alpha), (1.0,)),
    "selu": (lambda x, alpha, gamma: _selu(x, alpha=alpha, gamma=gamma), (SELU_ALPHA, SELU_SCALE)),
    "clip": (lambda x, low, high: _clip(x, tensor(low), tensor(high)), (-math.inf, math.inf)),
}


def activate(x: Tensor, name: str, parameters: Sequence[float | None]) -> Tensor:
    """Apply the activation of this name, if any. Parameters that are None or left out have their defaults."""
    if not name:
        return x
    function, defaults = choose("activation", name.lower(), ACTIVATIONS_BY_NAME)
    pairs = zip([*parameters, None, None], defaults, strict=False)
    return function(x, *(default if given is None else given for given, default in pairs))
