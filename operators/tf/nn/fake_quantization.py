"""Fake quantization, which rounds floats to a grid. On constants it folds, and `--quantize` recovers the grid."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import (
    Order,
    Permuted,
    axes_rule,
    declare_signature,
    kernel,
    lowering,
    shape_rule,
)
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.support.permuting import elementwise
from tflite_exporter.operators.support.precision import TINY
from tflite_exporter.operators.support.shapes import same_shape
from tflite_exporter.operators.tf.nn.quantized_types import per_axis
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8, INT16, Array
from tflite_exporter.schema.ir.graph import Node, Quantization, TensorType, Value

_WITH_VARS = ("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
_WITH_RANGE = ("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4")

shape_rule("FakeQuantWithMinMaxArgs", *_WITH_VARS, "QuantizeAndDequantize", "QuantizeAndDequantizeV3", *_WITH_RANGE)(
    same_shape
)


elementwise("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars")


@axes_rule("QuantizeAndDequantize", "QuantizeAndDequantizeV3", *_WITH_RANGE)
def _permute_range_axis(node: Node, order: Order) -> Permuted:
    axis = node.attrs.get("axis", -1)
    return Permuted(order, attrs={} if axis == -1 else {"axis": order.index(axis % len(order))})


class _Grid(NamedTuple):
    """The attributes of QuantizeAndDequantizeV2. The other operators here have some of them."""

    num_bits: int = 8
    narrow_range: bool = False
    signed_input: bool = True
    range_given: bool = False
    round_mode: str = "HALF_TO_EVEN"
    axis: int = -1


@kernel(*_WITH_VARS)
def _fake_quant(x: Array, low: Array, high: Array, **attrs: Any) -> Array:
    grid = read_attributes(_Grid, attrs)
    first, last = np.float32(grid.narrow_range), np.float32(2**grid.num_bits - 1)
    scale = (high - low) / (last - first)
    zero = np.floor(np.clip(first - low / scale, first, last) + np.float32(0.5))
    steps = np.floor(x * ((last - first) / (high - low)) + np.float32(0.5))
    return np.where((low == 0) & (high == 0), 0, np.clip(steps, first - zero, last - zero) * scale)


@lowering(*_WITH_VARS)
def _lower_fake_quant(b: Lowerer, x: Value, low: Value, high: Value, **attrs: Any) -> Value:
    grid = read_attributes(_Grid, attrs)
    if not 2 <= grid.num_bits <= 16:
        raise InvalidNode(f"num_bits must be from 2 to 16, not {grid.num_bits}")
    if low.constant is not None and high.constant is not None and np.any(low.array > high.array):
        raise InvalidNode("its minimum is above its maximum")
    tf, first, last = b.tf, float(grid.narrow_range), float(2**grid.num_bits - 1)
    scale = tf.Maximum(tf.RealDiv(tf.Sub(high, low), last - first), TINY)
    zero = tf.Floor(tf.AddV2(tf.Minimum(tf.Maximum(tf.Sub(first, tf.RealDiv(low, scale)), first), last), 0.5))
    return _round_to_grid(b, x, scale, tf.Sub(first, zero), tf.Sub(last, zero), half_up=True)


@kernel("FakeQuantWithMinMaxArgs")
def _fake_quant_args(x: Array, *, min: float = -6, max: float = 6, **attrs: Any) -> Array:
    return _fake_quant(x, np.array(min, x.dtype), np.array(max, x.dtype), **attrs)


@lowering("FakeQuantWithMinMaxArgs")
def _lower_fake_quant_args(b: Lowerer, x: Value, *, min: float = -6, max: float = 6, **attrs: Any) -> Value:
    grid = read_attributes(_Grid, attrs)
    return b.tf.FakeQuantWithMinMaxVars(x, min, max, num_bits=grid.num_bits, narrow_range=grid.narrow_range)


@kernel(*_WITH_RANGE)
def _quantize_and_dequantize(x: Array, low: Array, high: Array, **attrs: Any) -> Array:
    grid = read_attributes(_Grid, attrs)
    others = tuple(index for index in range(x.ndim) if index != grid.axis)
    if not grid.range_given:
        low, high = x.min(others, keepdims=True, initial=0), x.max(others, keepdims=True, initial=0)
    elif grid.axis != -1:
        low, high = np.expand_dims(low, others), np.expand_dims(high, others)
    first = x.dtype.type(grid.narrow_range - 2 ** (grid.num_bits - 1) if grid.signed_input else 0)
    last = x.dtype.type(2 ** (grid.num_bits - grid.signed_input) - 1)
    largest = np.finfo(np.float32).max
    from_low, from_high = np.where(first * low > 0, first / low, largest), np.where(high > 0, last / high, largest)
    steps = x * np.minimum(from_low, from_high)
    steps = np.clip(steps, first, last) if grid.range_given else steps
    steps = np.floor(steps + 0.5) if grid.round_mode == "HALF_UP" else np.rint(steps)
    result: Array = steps * np.where(from_low < from_high, low / first, high / last)
    return result


@lowering(*_WITH_RANGE)
def _lower_quantize_and_dequantize(b: Lowerer, x: Value, low: Value, high: Value, **attrs: Any) -> Value:
    grid = read_attributes(_Grid, attrs)
    if not 0 < grid.num_bits < 62:
        raise InvalidNode(f"num_bits must be from 1 to 61, not {grid.num_bits}")
    tf = b.tf
    if not grid.range_given:
        others = [index for index in range(x.rank) if index != grid.axis]
        low, high = tf.Min(x, others, keep_dims=True), tf.Max(x, others, keep_dims=True)
    elif grid.axis != -1:
        low, high = per_axis(b, x, low, grid.axis), per_axis(b, x, high, grid.axis)
    first = float(grid.narrow_range - 2 ** (grid.num_bits - 1) if grid.signed_input else 0)
    last = float(2 ** (grid.num_bits - grid.signed_input) - 1)
    scale = tf.Maximum(tf.RealDiv(high, last), TINY)
    scale = tf.Maximum(scale, tf.RealDiv(low, first)) if first else scale
    half_up = grid.round_mode == "HALF_UP"
    if not grid.range_given:
        return tf.Mul(_rounded(b, tf.RealDiv(x, scale), half_up), scale)
    return _round_to_grid(b, x, scale, b.constant(first, x.dtype), b.constant(last, x.dtype), half_up)


@kernel("QuantizeAndDequantize")
def _version_1(x: Array, *, input_min: float = 0, input_max: float = 0, **attrs: Any) -> Array:
    return _quantize_and_dequantize(x, np.array(input_min, x.dtype), np.array(input_max, x.dtype), **attrs)


@lowering("QuantizeAndDequantize")
def _lower_version_1(b: Lowerer, x: Value, *, input_min: float = 0, input_max: float = 0, **attrs: Any) -> Value:
    return b.tf.QuantizeAndDequantizeV2(x, input_min, input_max, **read_attributes(_Grid, attrs)._asdict())


@kernel("QuantizeAndDequantizeV3")
def _version_3(x: Array, low: Array, high: Array, bits: Array, *, range_given: bool = True, **attrs: Any) -> Array:
    return _quantize_and_dequantize(x, low, high, num_bits=int(bits), range_given=range_given, **attrs)


@lowering("QuantizeAndDequantizeV3")
def _lower_version_3(b: Lowerer, x: Value, low: Value, high: Value, bits: Value, **attrs: Any) -> Value:
    grid = read_attributes(_Grid, {"range_given": True, **attrs, "num_bits": bits.item()})
    return b.tf.QuantizeAndDequantizeV2(x, low, high, **grid._asdict())


# ONNX's QuantizeLinear followed by DequantizeLinear. It is given the grid's scale, not its minimum and maximum.
declare_signature("composite.RoundToGrid", "x:T | y:T | T scale first last")
shape_rule("composite.RoundToGrid")(same_shape)
elementwise("composite.RoundToGrid")


@kernel("composite.RoundToGrid")
def _on_grid(x: Array, *, scale: float, first: int, last: int) -> Array:
    result: Array = np.clip(np.rint(x / np.float32(scale)), first, last) * np.float32(scale)
    return result


@lowering("composite.RoundToGrid")
def _lower_on_grid(b: Lowerer, x: Value, *, scale: float, first: int, last: int) -> Value:
    return _round_to_grid(b, x, b.constant(scale), b.constant(first, x.dtype), b.constant(last, x.dtype), half_up=False)


def _rounded(b: Lowerer, x: Value, half_up: bool) -> Value:
    return b.tf.Floor(b.tf.AddV2(x, 0.5)) if half_up else b.tf.Round(x)


def _round_to_grid(b: Lowerer, x: Value, scale: Value, first: Value, last: Value, half_up: bool) -> Value:
    """Round to `scale` times an integer from `first` to `last`: by way of a quantized tensor, if one can hold that."""
    tf = b.tf
    known = all(value.constant is not None and value.constant.size == 1 for value in (scale, first, last))
    if known and x.dtype is FLOAT32 and scale.item() > TINY:
        step, low, high = scale.item(), int(first.item()), int(last.item())
        # A narrow range leaves out the lowest integer. An int16 tensor must have its zero at 0.
        dtype, zero = (INT8, 0 if low >= -128 and high <= 127 else 127 - high) if high - low < 256 else (INT16, 0)
        limits = np.iinfo(dtype.numpy)
        if limits.min <= low + zero and high + zero <= limits.max:
            x = tf.Maximum(x, low * step) if low + zero > limits.min else x
            x = tf.Minimum(x, high * step) if high + zero < limits.max else x
            stored = b.builtin("QUANTIZE", x, like=TensorType(dtype, x.shape, Quantization((step,), (zero,))))
            return b.builtin("DEQUANTIZE", stored, like=x)
    return tf.Mul(tf.Minimum(tf.Maximum(_rounded(b, tf.RealDiv(x, scale), half_up), first), last), scale)
