"""The layers that apply an activation function, and the `activation` option of the others."""

from __future__ import annotations

from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.custom import find_custom
from tflite_exporter.readers.keras.expressions import axes_of
from tflite_exporter.readers.keras.functions.activations import elu, leaky_relu, relu, softmax
from tflite_exporter.readers.keras.kinds import layer
from tflite_exporter.readers.keras.layers.lambda_layer import run_function
from tflite_exporter.readers.keras.layers.registered import run_custom
from tflite_exporter.readers.keras.signatures import FUNCTIONS
from tflite_exporter.readers.keras.stock import function_name, is_bytecode, stock_function
from tflite_exporter.readers.keras.values import Tensor
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Value

VERY_NEGATIVE = -1e9


def activate(call: LayerCall, x: Value, given: Any, option: str = "activation") -> Value:
    if option in call.layer.parts:
        return call.run(call.layer.parts[option], Tensor(x))[0].value
    if given is None:
        return x
    if custom := find_custom(function_name(given) or ""):
        return run_custom(call, custom, [x], [], {})[0]
    if is_bytecode(given):
        result = run_function(call, option, [Tensor(x)], {}, {})
    else:
        result = call.apply(FUNCTIONS[stock_function(given, call.release) or ""], [Tensor(x)], {})
    if type(result) is not Tensor:
        raise InvalidNode(f"its {option} does not give a tensor")
    return result.value


def masked_softmax(call: LayerCall, x: Value, mask: Value | None, axis: Any, *, selects: bool, zeroes: bool) -> Value:
    """A softmax that ignores masked scores.

    With `selects` they are replaced by a very negative number; otherwise that number is added to them. With `zeroes`
    their results are set to 0, which matters for a row that is masked entirely.
    """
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


@layer("Softmax", keeps_mask=True, casts="floats")
def _softmax_layer(call: LayerCall, inputs: Value, *, axis: Any = -1, robust_masking: bool = False) -> Value:
    x = call.real(inputs)
    return masked_softmax(call, x, call.mask, axis, selects=call.keras3 or robust_masking, zeroes=call.keras3)


@layer("Activation", keeps_mask=True, passes_input=True, casts="floats")
def _activation_layer(call: LayerCall, inputs: Value, *, activation: Any) -> Value:
    return activate(call, inputs, activation)


@layer("ReLU", keeps_mask=True, casts="floats")
def _relu_layer(
    call: LayerCall, inputs: Value, *, max_value: float | None = None, negative_slope: float = 0, threshold: float = 0
) -> Value:
    return relu(call, inputs, negative_slope, max_value, threshold)


@layer("LeakyReLU", keeps_mask=True, casts="floats")
def _leaky_relu_layer(
    call: LayerCall, inputs: Value, *, negative_slope: float = 0.3, alpha: float | None = None
) -> Value:
    return leaky_relu(call, call.real(inputs), negative_slope if alpha is None else alpha)


@layer("ELU", keeps_mask=True)
def _elu_layer(call: LayerCall, inputs: Value, *, alpha: float = 1.0) -> Value:
    return elu(call, inputs, alpha)


@layer("ThresholdedReLU", keeps_mask=True)
def _thresholded_relu(call: LayerCall, inputs: Value, *, theta: float = 1.0) -> Value:
    return call.tf.SelectV2(call.tf.Greater(inputs, theta), inputs, 0.0)


@layer("PReLU", weights=lambda options: ["alpha"], keeps_mask=True)
def _prelu(call: LayerCall, inputs: Value, *, shared_axes: Any = None) -> Value:
    tf = call.tf
    shared = axes_of(shared_axes or [], inputs.rank)
    alpha = call.weight("alpha", [1 if axis in shared else inputs.dims[axis] for axis in range(1, inputs.rank)])
    return tf.Sub(tf.Relu(inputs), tf.Mul(tf.Relu(tf.Neg(inputs)), alpha))
