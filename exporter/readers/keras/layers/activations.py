"""Activation functions, and the layers and operators that apply them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.custom import find_custom
from tflite_exporter.readers.keras.expressions import axes_of, axis_of, clip, move_axis
from tflite_exporter.readers.keras.kinds import layer, operation
from tflite_exporter.readers.keras.layers.registered import run_custom
from tflite_exporter.readers.keras.storage import Release
from tflite_exporter.readers.keras.values import Tensor, field, listed
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Value

VERY_NEGATIVE = -1e9
_ACTIVATIONS: dict[str, Callable[..., Value]] = {}
_KERAS_3_ACTIVATIONS: dict[str, Callable[..., Value]] = {}


def _activation(*names: str, keras3_only: bool = False) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Each is also a function of TensorFlow, and an operator of Keras 3 under its name in camel case."""

    def register(function: Callable[..., Value]) -> Callable[..., Value]:
        (_KERAS_3_ACTIVATIONS if keras3_only else _ACTIVATIONS).update(dict.fromkeys(names, function))
        return operation(*names, *(name.title().replace("_", "") for name in names))(function)

    return register


def activation_name(given: Any) -> str | None:
    """None if the activation is a layer."""
    if not isinstance(given, dict):
        return str(given)
    kind, config = field(given, "class_name", str), given.get("config")
    if kind == "function":
        return str(config.get("value") if isinstance(config, dict) else config)
    return "<lambda>" if kind == "__lambda__" else None


def find_activation(name: str, release: Release) -> Callable[..., Value] | None:
    """In a Keras 2 file, a name that only Keras 3 has is the author's own function."""
    if custom := find_custom(name):
        return lambda call, x: run_custom(call, custom, [x], [], {})[0]
    return _ACTIVATIONS.get(name) or (_KERAS_3_ACTIVATIONS.get(name) if release.major >= 3 else None)


def activate(call: LayerCall, x: Value, given: Any, option: str = "activation") -> Value:
    if option in call.layer.parts:
        return call.run(call.layer.parts[option], Tensor(x))[0].value
    function = find_activation("linear" if given is None else activation_name(given) or "", call.release)
    assert function is not None
    return function(call, x)


def _plain(op: str) -> Callable[..., Value]:
    return lambda call, x: call.b.op(op, call.b.cast(x, dtypes.FLOAT32))[0]


for _op in ("Relu6", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh"):
    _activation(_op.lower())(_plain(_op))
_activation("exponential")(_plain("Exp"))
_activation("linear")(lambda call, x: x)
_activation("silu", "swish")(lambda call, x: call.tf.Mul(x, call.tf.Sigmoid(x)))
_activation("mish")(lambda call, x: call.tf.Mul(x, call.tf.Tanh(call.tf.Softplus(x))))
_activation("log_sigmoid")(lambda call, x: call.tf.Neg(call.tf.Softplus(call.tf.Neg(x))))
_activation("hard_tanh", keras3_only=True)(lambda call, x: clip(call, x, -1.0, 1.0))
_activation("tanh_shrink", keras3_only=True)(lambda call, x: call.tf.Sub(x, call.tf.Tanh(x)))


@operation("ReLU")
@_activation("relu")
def _relu(
    call: LayerCall, x: Value, negative_slope: float = 0, max_value: float | None = None, threshold: float = 0
) -> Value:
    tf = call.tf
    if negative_slope and max_value is None and not threshold:
        return tf.LeakyRelu(x, alpha=float(negative_slope))
    if threshold:
        y = tf.SelectV2(tf.Greater(x, threshold), x, 0.0)
        y = y if max_value is None else clip(call, y, 0.0, max_value)
    elif max_value is None or max_value == 6:
        y = tf.Relu(x) if max_value is None else tf.Relu6(x)
    else:
        y = tf.Relu(tf.Minimum(x, max_value))
    return tf.Sub(y, tf.Mul(tf.Relu(tf.Sub(threshold, x)), negative_slope)) if negative_slope else y


@_activation("leaky_relu")
def _leaky_relu(call: LayerCall, x: Value, negative_slope: float = 0.2, alpha: float | None = None) -> Value:
    return call.tf.LeakyRelu(x, alpha=float(negative_slope if alpha is None else alpha))


@_activation("elu")
def _elu(call: LayerCall, x: Value, alpha: float = 1.0) -> Value:
    y = call.tf.Elu(x)
    return y if alpha == 1 else call.tf.SelectV2(call.tf.Greater(x, 0.0), y, call.tf.Mul(y, alpha))


@_activation("celu", keras3_only=True)
def _celu(call: LayerCall, x: Value, alpha: float = 1.0) -> Value:
    return call.tf.Elu(x) if alpha == 1 else call.tf.Mul(call.tf.Elu(call.tf.Mul(x, 1 / alpha)), alpha)


@_activation("gelu")
def _gelu(call: LayerCall, x: Value, approximate: bool = False) -> Value:
    tf = call.tf
    if approximate:
        curve = tf.Tanh(tf.Mul(tf.AddV2(x, tf.Mul(tf.Pow(x, 3.0), 0.044715)), math.sqrt(2 / math.pi)))
    else:
        curve = tf.Erf(tf.RealDiv(x, math.sqrt(2)))
    return tf.Mul(tf.Mul(x, 0.5), tf.AddV2(curve, 1.0))


@_activation("hard_sigmoid")
def _hard_sigmoid(call: LayerCall, x: Value) -> Value:
    tf = call.tf
    if call.keras3:
        return tf.Mul(tf.Relu6(tf.AddV2(x, 3.0)), 1 / 6)
    return clip(call, tf.AddV2(tf.Mul(x, 0.2), 0.5), 0.0, 1.0)


@_activation("hard_silu", "hard_swish", keras3_only=True)
def _hard_silu(call: LayerCall, x: Value) -> Value:
    return call.tf.Mul(call.tf.Mul(x, call.tf.Relu6(call.tf.AddV2(x, 3.0))), 1 / 6)


@_activation("hard_shrink", keras3_only=True)
def _hard_shrink(call: LayerCall, x: Value, threshold: float = 0.5) -> Value:
    return call.tf.SelectV2(call.tf.Greater(call.tf.Abs(x), threshold), x, 0.0)


@_activation("soft_shrink", keras3_only=True)
def _soft_shrink(call: LayerCall, x: Value, threshold: float = 0.5) -> Value:
    return call.tf.Sub(x, clip(call, x, -threshold, threshold))


@_activation("sparse_plus", keras3_only=True)
def _sparse_plus(call: LayerCall, x: Value) -> Value:
    tf = call.tf
    return tf.SelectV2(tf.Less(x, 1.0), tf.Mul(tf.Square(tf.Relu(tf.AddV2(x, 1.0))), 0.25), x)


@_activation("sparse_sigmoid", keras3_only=True)
def _sparse_sigmoid(call: LayerCall, x: Value) -> Value:
    return clip(call, call.tf.AddV2(call.tf.Mul(x, 0.5), 0.5), 0.0, 1.0)


@_activation("squareplus", keras3_only=True)
def _squareplus(call: LayerCall, x: Value, b: float = 4) -> Value:
    tf = call.tf
    return tf.Mul(tf.AddV2(x, tf.Sqrt(tf.AddV2(tf.Square(x), b))), 0.5)


@_activation("glu", keras3_only=True)
def _glu(call: LayerCall, x: Value, axis: int = -1) -> Value:
    content, gate = call.b.op("Split", axis_of(axis, x.rank), x, num_split=2)
    return call.tf.Mul(content, call.tf.Sigmoid(gate))


def _along(call: LayerCall, op: str, x: Value, axis: Any) -> Value:
    axis = axis_of(-1 if axis is None else axis, x.rank)
    return move_axis(call, call.b.op(op, move_axis(call, x, axis, -1))[0], -1, axis)


@_activation("softmax", "softmax_v2")
def softmax(call: LayerCall, x: Value, axis: Any = -1) -> Value:
    tf = call.tf
    # No axis means the last one to TensorFlow, and all of them to Keras 3.
    axes = list(range(x.rank)) if axis is None and call.keras3 else listed(axis)
    if len(axes) == 1:
        return _along(call, "Softmax", x, axes[0])
    axes = axes_of(axes, x.rank)
    powers = tf.Exp(tf.Sub(x, tf.Max(x, axes, keep_dims=True)))
    return tf.RealDiv(powers, tf.Sum(powers, axes, keep_dims=True))


@_activation("log_softmax", "log_softmax_v2")
def _log_softmax(call: LayerCall, x: Value, axis: Any = -1) -> Value:
    return _along(call, "LogSoftmax", x, axis_of(axis, x.rank) if call.keras3 else axis)


def masked_softmax(call: LayerCall, x: Value, mask: Value | None, axis: Any, *, selects: bool, zeroes: bool) -> Value:
    """Masked scores are replaced if `selects`, or else lowered. With `zeroes` a row that is all masked becomes 0."""
    tf = call.tf
    if mask is None:
        return softmax(call, x, axis)
    if not selects:
        penalty = tf.Mul(tf.Sub(1.0, call.b.cast(mask, x.dtype)), VERY_NEGATIVE)
        return softmax(call, tf.AddV2(x, penalty), axis)
    if mask.dtype is not dtypes.BOOL:
        mask = tf.Greater(call.b.cast(mask, dtypes.FLOAT32), 0.5)
    y = softmax(call, tf.SelectV2(mask, x, VERY_NEGATIVE), axis)
    return tf.SelectV2(mask, y, 0.0) if zeroes else y


@layer("Softmax", keeps_mask=True)
def _softmax_layer(call: LayerCall, inputs: Value, *, axis: Any = -1, robust_masking: bool = False) -> Value:
    return masked_softmax(call, inputs, call.mask, axis, selects=call.keras3 or robust_masking, zeroes=call.keras3)


@layer("Activation", keeps_mask=True, casts="floats")
def _activation_layer(call: LayerCall, inputs: Value, *, activation: Any) -> Value:
    return activate(call, inputs, activation)


@layer("ReLU", keeps_mask=True)
def _relu_layer(
    call: LayerCall, inputs: Value, *, max_value: float | None = None, negative_slope: float = 0, threshold: float = 0
) -> Value:
    return _relu(call, inputs, negative_slope, max_value, threshold)


@layer("LeakyReLU", keeps_mask=True)
def _leaky_relu_layer(
    call: LayerCall, inputs: Value, *, negative_slope: float = 0.3, alpha: float | None = None
) -> Value:
    return _leaky_relu(call, inputs, negative_slope, alpha)


@layer("ELU", keeps_mask=True)
def _elu_layer(call: LayerCall, inputs: Value, *, alpha: float = 1.0) -> Value:
    return _elu(call, inputs, alpha)


@layer("ThresholdedReLU", keeps_mask=True)
def _thresholded_relu(call: LayerCall, inputs: Value, *, theta: float = 1.0) -> Value:
    return call.tf.SelectV2(call.tf.Greater(inputs, theta), inputs, 0.0)


@layer("PReLU", weights=lambda options: ["alpha"], keeps_mask=True)
def _prelu(call: LayerCall, inputs: Value, *, shared_axes: Any = None) -> Value:
    tf = call.tf
    shared = axes_of(shared_axes or [], inputs.rank)
    alpha = call.weight("alpha", [1 if axis in shared else inputs.dims[axis] for axis in range(1, inputs.rank)])
    return tf.Sub(tf.Relu(inputs), tf.Mul(tf.Relu(tf.Neg(inputs)), alpha))
