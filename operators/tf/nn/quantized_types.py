"""TensorFlow's conversions between real numbers and quantized ones, whose ranges are inputs."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import kernel, lowering, shape_rule
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.support.precision import build_round_away, round_away
from tflite_exporter.operators.support.shapes import normal_axis, same_shape
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Shape
from tflite_exporter.schema.ir.dtypes import FLOAT32, QINT32, Array, DType
from tflite_exporter.schema.ir.graph import Value

_MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")


class _Conversion(NamedTuple):
    """The attributes of QuantizeV2. Dequantize has the first three."""

    mode: str = "MIN_COMBINED"
    narrow_range: bool = False
    axis: int = -1
    round_mode: str = "HALF_AWAY_FROM_ZERO"
    ensure_minimum_range: float = 0.01


shape_rule("Dequantize")(same_shape)


def _per_axis_array(x: Array, limit: Array, axis: int) -> Array:
    shaped: Array = np.reshape(limit, [] if axis == -1 else [-1] + [1] * (x.ndim - 1 - axis))
    return shaped


@kernel("Dequantize")
def _dequantize(x: Array, low: Array, high: Array, **attrs: Any) -> Array:
    options = read_attributes(_Conversion, attrs)
    first, last = float(np.iinfo(x.dtype).min), float(np.iinfo(x.dtype).max)
    low, high, stored = (
        _per_axis_array(x, low, options.axis),
        _per_axis_array(x, high, options.axis),
        x.astype(np.float32),
    )
    if options.mode == "SCALED":
        step = np.maximum(low / (first + options.narrow_range), high / last) if first else high / last
        return np.asarray(stored * step)
    step = (high - low) / np.float32(last - first)
    if options.mode == "MIN_FIRST":
        low = np.where(step == 0, low, round_away(low / step) * step)
    return np.asarray((stored - np.float32(first)) * step + low)


@lowering("Dequantize")
def _lower_dequantize(b: Lowerer, x: Value, low: Value, high: Value, **attrs: Any) -> Value:
    options = read_attributes(_Conversion, attrs)
    tf, (first, last) = b.tf, _limits(x.dtype, options.mode)
    wanted = b.expected[0].dtype
    low, high, stored = per_axis(b, x, low, options.axis), per_axis(b, x, high, options.axis), _retyped(b, x, FLOAT32)
    if options.mode == "SCALED":
        step = tf.RealDiv(high, last)
        step = tf.Maximum(step, tf.RealDiv(low, first + options.narrow_range)) if first else step
        return b.cast(tf.Mul(stored, step), wanted)
    step = tf.RealDiv(tf.Sub(high, low), last - first)
    if options.mode == "MIN_FIRST":
        low = tf.SelectV2(tf.Equal(step, 0.0), low, tf.Mul(build_round_away(b, tf.RealDiv(low, step)), step))
    return b.cast(tf.AddV2(tf.Mul(stored, step), tf.Sub(low, tf.Mul(step, first))), wanted)


@shape_rule("QuantizeV2")
def _quantize_shapes(x: Value, low: Value, high: Value, *, axis: int = -1) -> list[Shape | None]:
    return [x.shape, *[() if axis == -1 else low.shape] * 2]


@kernel("QuantizeV2")
def _quantize(x: Array, low: Array, high: Array, *, T: DType, **attrs: Any) -> tuple[Array, Array, Array]:
    options = read_attributes(_Conversion, attrs)
    first, last = float(np.iinfo(T.numpy).min), float(np.iinfo(T.numpy).max)
    minimum_range = np.maximum(1, np.maximum(abs(low), abs(high))) * np.float32(options.ensure_minimum_range)
    low = np.minimum(low, 0)
    high = np.maximum(0, np.maximum(high, low + minimum_range))
    if options.mode == "SCALED":
        first += options.narrow_range
        gain = np.minimum(np.where(first * low > 0, first / low, np.inf), np.where(high > 0, last / high, np.inf))
        low, high, steps = first / gain, last / gain, x * _per_axis_array(x, gain, options.axis)
        steps = np.rint(steps) if options.round_mode == "HALF_TO_EVEN" else round_away(steps)
    else:
        gain, start = (
            _per_axis_array(x, np.float32(last - first) / (high - low), options.axis),
            _per_axis_array(x, low, options.axis),
        )
        if options.mode == "MIN_FIRST":
            steps = round_away(x * gain) - round_away(start * gain) + first
        else:
            steps = round_away((x - start) * gain + first)
    shape = () if options.axis == -1 else (-1,)
    return np.clip(np.asarray(steps, np.float64), first, last), np.reshape(low, shape), np.reshape(high, shape)


@lowering("QuantizeV2")
def _lower_quantize(b: Lowerer, x: Value, low: Value, high: Value, *, T: DType, **attrs: Any) -> list[Value]:
    options = read_attributes(_Conversion, attrs)
    if T is QINT32:
        raise Unsupported("float32 cannot hold every qint32")
    tf, (first, last) = b.tf, _limits(T, options.mode)
    minimum_range = tf.Mul(tf.Maximum(tf.Maximum(tf.Abs(low), tf.Abs(high)), 1.0), options.ensure_minimum_range)
    low = tf.Minimum(low, 0.0)
    high = tf.Maximum(tf.Maximum(high, tf.AddV2(low, minimum_range)), 0.0)
    if options.mode == "SCALED":
        first += options.narrow_range
        step = tf.Maximum(tf.RealDiv(high, last), tf.RealDiv(low, first)) if first < 0 else tf.RealDiv(high, last)
        low, high, steps = tf.Mul(step, first), tf.Mul(step, last), tf.RealDiv(x, per_axis(b, x, step, options.axis))
        steps = tf.Round(steps) if options.round_mode == "HALF_TO_EVEN" else build_round_away(b, steps)
    else:
        gain = per_axis(b, x, tf.RealDiv(last - first, tf.Sub(high, low)), options.axis)
        start = per_axis(b, x, low, options.axis)
        if options.mode == "MIN_FIRST":
            offset = tf.Sub(first, build_round_away(b, tf.Mul(start, gain)))
            steps = tf.AddV2(build_round_away(b, tf.Mul(x, gain)), offset)
        else:
            steps = build_round_away(b, tf.AddV2(tf.Mul(tf.Sub(x, start), gain), first))
    stored = _retyped(b, tf.Minimum(tf.Maximum(steps, first), last), T)
    return [stored, *(tf.Reshape(limit, [] if options.axis == -1 else [-1]) for limit in (low, high))]


def _limits(dtype: DType, mode: str) -> tuple[float, float]:
    if mode not in _MODES:
        raise InvalidNode(f"its mode must be one of {', '.join(_MODES)}, not {mode!r}")
    return float(np.iinfo(dtype.numpy).min), float(np.iinfo(dtype.numpy).max)


def per_axis(b: Lowerer, x: Value, limit: Value, axis: int) -> Value:
    """A range's limit, shaped to broadcast along `axis` of `x`. An axis of -1 means one range for the whole tensor."""
    return b.tf.Reshape(limit, [] if axis == -1 else [-1] + [1] * (x.rank - 1 - normal_axis(axis, x.rank)))


def _retyped(b: Lowerer, x: Value, dtype: DType) -> Value:
    """In the file, TensorFlow's quantized types are plain integers, which CAST takes."""
    return b.emit("tfl.CAST", [x], [Value(dtype, x.shape)], {}, pure=True)[0]
