"""Activation functions."""

from __future__ import annotations

import math
from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    axes_or_all,
    axis_of,
    clip,
    move_axis,
)
from tflite_exporter.readers.keras.signatures import function, not_understood
from tflite_exporter.readers.keras.values import Axes, Real
from tflite_exporter.schema.ir.graph import Value


def _in_keras_and_tf(name: str) -> str:
    return f"activations.{name} ops.{name} tf.{name}"


def _in_keras(name: str) -> str:
    return f"activations.{name} ops.{name}"


def _register_plain(op: str, names: str) -> None:
    @function(names)
    def build(call: LayerCall, x: Real) -> Value:
        return call.b.op(op, x)[0]


for _op in ("Sigmoid", "Softplus", "Softsign", "Tanh"):
    _register_plain(_op, f"{_in_keras_and_tf(_op.lower())} K.{_op.lower()}")
_register_plain("Selu", _in_keras_and_tf("selu"))
_register_plain("Exp", "activations.exponential")


@function("activations.linear", passes_input=True)
def _linear(call: LayerCall, x: Value) -> Value:
    return x


@function(_in_keras_and_tf("relu6"))
def _relu6(call: LayerCall, x: Value) -> Value:
    return call.tf.Relu6(x)


@function(_in_keras_and_tf("silu"), _in_keras_and_tf("swish"))
def _silu(call: LayerCall, x: Real, beta: float = 1.0) -> Value:
    return call.tf.Mul(x, call.tf.Sigmoid(x if beta == 1 else call.tf.Mul(x, beta)))


@function("activations.mish")
def _mish(call: LayerCall, x: Real) -> Value:
    return call.tf.Mul(x, call.tf.Tanh(call.tf.Softplus(x)))


@function(_in_keras_and_tf("log_sigmoid"))
def _log_sigmoid(call: LayerCall, x: Real) -> Value:
    return call.tf.Neg(call.tf.Softplus(call.tf.Neg(x)))


@function(_in_keras("hard_tanh"))
def _hard_tanh(call: LayerCall, x: Real) -> Value:
    return clip(call, x, -1.0, 1.0)


@function(_in_keras("tanh_shrink"))
def _tanh_shrink(call: LayerCall, x: Real) -> Value:
    return call.tf.Sub(x, call.tf.Tanh(x))


@function("activations.relu", "ops.relu tf.relu(x)", "K.relu(x, alpha, max_value, threshold)")
def relu(
    call: LayerCall,
    x: Value,
    negative_slope: float = 0,
    max_value: float | None = None,
    threshold: float = 0,
    alpha: float = 0,
) -> Value:
    """Keras 2 calls the slope `alpha`."""
    tf, slope = call.tf, negative_slope or alpha
    if slope and max_value is None and not threshold:
        return leaky_relu(call, call.real(x), slope)
    if slope and not x.dtype.is_float:
        raise not_understood(f"a negative slope on {x.dtype}")
    zero, start = call.tensor(0, x.dtype), call.tensor(threshold, x.dtype)
    if threshold:
        y = tf.SelectV2(tf.Greater(x, start), x, zero)
        y = y if max_value is None else clip(call, y, zero, call.tensor(max_value, x.dtype))
    elif max_value is None or max_value == 6:
        y = tf.Relu(x) if max_value is None else tf.Relu6(x)
    else:
        y = tf.Relu(tf.Minimum(x, call.tensor(max_value, x.dtype)))
    return tf.Sub(y, tf.Mul(tf.Relu(tf.Sub(start, x)), slope)) if slope else y


@function("tf.crelu(features, axis)")
def _concatenated_relu(call: LayerCall, x: Value, axis: int = -1) -> Value:
    return call.tf.Relu(call.tf.ConcatV2(x, call.tf.Neg(x), axis))


@function(_in_keras("leaky_relu"), "tf.leaky_relu(features, alpha)")
def leaky_relu(call: LayerCall, x: Real, negative_slope: float = 0.2) -> Value:
    return call.tf.LeakyRelu(x, alpha=float(negative_slope))


@function(_in_keras_and_tf("elu"), "K.elu")
def elu(call: LayerCall, x: Real, alpha: float = 1.0) -> Value:
    y = call.tf.Elu(x)
    return y if alpha == 1 else call.tf.SelectV2(call.tf.Greater(x, 0.0), y, call.tf.Mul(y, alpha))


@function(_in_keras("celu"))
def _celu(call: LayerCall, x: Real, alpha: float = 1.0) -> Value:
    tf = call.tf
    return (
        tf.Elu(x)
        if alpha == 1
        else tf.AddV2(tf.Relu(x), tf.Mul(tf.Expm1(tf.Mul(tf.Minimum(x, 0.0), 1 / alpha)), alpha))
    )


@function("activations.gelu tf.gelu", "ops.gelu(x, approximate=True)")
def _gelu(call: LayerCall, x: Real, approximate: bool = False) -> Value:
    tf = call.tf
    if approximate:
        curve = tf.Tanh(tf.Mul(tf.AddV2(x, tf.Mul(tf.Pow(x, 3.0), 0.044715)), math.sqrt(2 / math.pi)))
    else:
        curve = tf.Erf(tf.RealDiv(x, math.sqrt(2)))
    return tf.Mul(tf.Mul(x, 0.5), tf.AddV2(curve, 1.0))


@function("K.hard_sigmoid")
def _old_hard_sigmoid(call: LayerCall, x: Real) -> Value:
    return clip(call, call.tf.AddV2(call.tf.Mul(x, 0.2), 0.5), 0.0, 1.0)


@function(_in_keras("hard_sigmoid"))
def _hard_sigmoid(call: LayerCall, x: Real) -> Value:
    return call.tf.Mul(call.tf.Relu6(call.tf.AddV2(x, 3.0)), 1 / 6) if call.keras3 else _old_hard_sigmoid(call, x)


@function(_in_keras("hard_silu"), _in_keras("hard_swish"))
def _hard_silu(call: LayerCall, x: Real) -> Value:
    return call.tf.Mul(call.tf.Mul(x, call.tf.Relu6(call.tf.AddV2(x, 3.0))), 1 / 6)


@function(_in_keras("hard_shrink"))
def _hard_shrink(call: LayerCall, x: Real, threshold: float = 0.5) -> Value:
    return call.tf.SelectV2(call.tf.Greater(call.tf.Abs(x), threshold), x, 0.0)


@function(_in_keras("soft_shrink"))
def _soft_shrink(call: LayerCall, x: Real, threshold: float = 0.5) -> Value:
    return call.tf.Sub(x, clip(call, x, -threshold, threshold))


@function(_in_keras("threshold"))
def _threshold(call: LayerCall, x: Value, threshold: float, default_value: float) -> Value:
    return call.tf.SelectV2(call.tf.Greater(x, threshold), x, default_value)


@function(_in_keras("sparse_plus"))
def _sparse_plus(call: LayerCall, x: Real) -> Value:
    tf = call.tf
    return tf.SelectV2(tf.Less(x, 1.0), tf.Mul(tf.Square(tf.Relu(tf.AddV2(x, 1.0))), 0.25), x)


@function(_in_keras("sparse_sigmoid"))
def _sparse_sigmoid(call: LayerCall, x: Real) -> Value:
    return clip(call, call.tf.AddV2(call.tf.Mul(x, 0.5), 0.5), 0.0, 1.0)


@function(_in_keras("squareplus"))
def _squareplus(call: LayerCall, x: Real, b: float = 4) -> Value:
    tf = call.tf
    return tf.Mul(tf.AddV2(x, tf.Sqrt(tf.AddV2(tf.Square(x), b))), 0.5)


@function(_in_keras("glu"))
def _glu(call: LayerCall, x: Real, axis: int = -1) -> Value:
    content, gate = call.b.op("Split", axis_of(axis, x.rank), x, num_split=2)
    return call.tf.Mul(content, call.tf.Sigmoid(gate))


def _softmax_over(call: LayerCall, op: str, x: Value, axis: Any) -> Value:
    """`op` is Softmax or LogSoftmax. An `axis` of None means all axes."""
    axes = axes_or_all(x, axis)
    if len(axes) == 1:
        return move_axis(call, call.b.op(op, move_axis(call, x, axes[0], -1))[0], -1, axes[0])
    tf = call.tf
    shifted = tf.Sub(x, tf.Max(x, axes, keep_dims=True))
    total = tf.Sum(tf.Exp(shifted), axes, keep_dims=True)
    return tf.RealDiv(tf.Exp(shifted), total) if op == "Softmax" else tf.Sub(shifted, tf.Log(total))


def _register_normalizing(op: str, name: str) -> None:
    @function(f"{_in_keras(name)} K.{name}")
    def in_keras(call: LayerCall, x: Real, axis: Axes | None = -1) -> Value:
        return _softmax_over(call, op, x, axis)

    @function(f"tf.{name}")
    def in_tensorflow(call: LayerCall, logits: Real, axis: int = -1) -> Value:
        return _softmax_over(call, op, logits, axis)


_register_normalizing("Softmax", "softmax")
_register_normalizing("LogSoftmax", "log_softmax")


def softmax(call: LayerCall, x: Value, axis: Any) -> Value:
    return _softmax_over(call, "Softmax", x, axis)
