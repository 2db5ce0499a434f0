"""Color spaces and adjustments of images."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel, shape_rule
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.shapes import same_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Shape, may_equal
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

_IMAGE_AXES = (-3, -2)


@shape_rule("RGBToHSV", "HSVToRGB", "AdjustHue", "AdjustSaturation")
def _three_channels(x: Value, *others: Value) -> Shape:
    if not x.rank or not may_equal(x.dims[-1], 3):
        raise InvalidNode("its input must have 3 channels")
    return (*x.dims[:-1], 3)


@kernel("RGBToHSV")
def _to_hsv(x: Array) -> Array:
    x = widened(x)
    red, green, blue = np.moveaxis(x, -1, 0)
    high, spread = x.max(-1), np.ptp(x, axis=-1)
    sixths = np.choose(x.argmax(-1), [(green - blue) / spread, (blue - red) / spread + 2, (red - green) / spread + 4])
    return np.stack([np.where(spread > 0, sixths / 6 % 1, 0), np.where(high > 0, spread / high, 0), high], -1)


def _pure_color(hue: Array) -> Array:
    corners = np.arange(7) / 6
    ramps = ([1, 1, 0, 0, 0, 1, 1], [0, 1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1, 0])
    return np.stack([np.interp(hue, corners, ramp) for ramp in ramps], -1)


@kernel("HSVToRGB")
def _to_rgb(x: Array) -> Array:
    x = widened(x)
    rgb: Array = (1 + x[..., 1:2] * (_pure_color(x[..., 0]) - 1)) * x[..., 2:]
    return rgb


@kernel("AdjustHue")
def _adjust_hue(x: Array, delta: Array) -> Array:
    x = widened(x)
    color = _pure_color((_to_hsv(x)[..., 0] + delta) % 1)
    rgb: Array = x.min(-1, keepdims=True) + np.ptp(x, axis=-1, keepdims=True) * color
    return rgb


@kernel("AdjustSaturation")
def _adjust_saturation(x: Array, scale: Array) -> Array:
    hsv = _to_hsv(x)
    hsv[..., 1] = np.clip(hsv[..., 1] * scale, 0, 1)
    return _to_rgb(hsv)


def _hue_and_range(b: Builder, x: Value) -> tuple[Value, Value, Value]:
    """The hue, which may be a whole turn too low, and the lowest and highest channel."""
    tf = b.tf
    red, green, blue = b.op("Split", x.rank - 1, x, num_split=3)
    low, high = tf.Minimum(tf.Minimum(red, green), blue), tf.Maximum(tf.Maximum(red, green), blue)
    spread = tf.Sub(high, low)
    from_green = tf.AddV2(tf.Sub(blue, red), tf.Mul(spread, 2))
    from_blue = tf.AddV2(tf.Sub(red, green), tf.Mul(spread, 4))
    not_red = tf.SelectV2(tf.Equal(green, high), from_green, from_blue)
    return tf.DivNoNan(tf.SelectV2(tf.Equal(red, high), tf.Sub(green, blue), not_red), tf.Mul(spread, 6)), low, high


def _build_pure_color(b: Builder, hue: Value) -> Value:
    distances = b.tf.Abs(b.tf.Sub(b.tf.Mul(hue, 6), [3, 2, 4]))
    return b.tf.ClipByValue(b.tf.AddV2(b.tf.Mul(distances, [1, -1, -1]), [-1, 2, 2]), 0, 1)


def _within_one_turn(b: Builder, hue: Value) -> Value:
    return b.tf.Sub(hue, b.tf.Floor(hue))


def _build_hsv(b: Builder, x: Value) -> tuple[Value, Value, Value]:
    hue, low, high = _hue_and_range(b, x)
    return _within_one_turn(b, hue), b.tf.DivNoNan(b.tf.Sub(high, low), b.tf.Maximum(high, 0)), high


def _build_rgb(b: Builder, hue: Value, saturation: Value, high: Value) -> Value:
    return b.tf.Mul(b.tf.AddV2(b.tf.Mul(b.tf.Sub(_build_pure_color(b, hue), 1), saturation), 1), high)


@decomposition("RGBToHSV")
def _decompose_to_hsv(b: Builder, x: Value) -> Value:
    return b.tf.ConcatV2(*_build_hsv(b, x), x.rank - 1)


@decomposition("HSVToRGB")
def _decompose_to_rgb(b: Builder, x: Value) -> Value:
    return _build_rgb(b, *b.op("Split", x.rank - 1, x, num_split=3))


@decomposition("AdjustHue")
def _decompose_adjust_hue(b: Builder, x: Value, delta: Value) -> Value:
    hue, low, high = _hue_and_range(b, x)
    color = _build_pure_color(b, _within_one_turn(b, b.tf.AddV2(hue, b.cast(delta, x.dtype))))
    return b.tf.AddV2(b.tf.Mul(color, b.tf.Sub(high, low)), low)


@decomposition("AdjustSaturation")
def _decompose_adjust_saturation(b: Builder, x: Value, scale: Value) -> Value:
    hue, saturation, high = _build_hsv(b, x)
    return _build_rgb(b, hue, b.tf.ClipByValue(b.tf.Mul(saturation, b.cast(scale, x.dtype)), 0, 1), high)


shape_rule("AdjustContrastv2")(same_shape)


@kernel("AdjustContrastv2")
def _adjust_contrast(x: Array, factor: Array) -> Array:
    mean = x.mean(_IMAGE_AXES, np.float64, keepdims=True)
    adjusted: Array = (x - mean) * factor + mean
    return adjusted


@decomposition("AdjustContrastv2")
def _decompose_adjust_contrast(b: Builder, x: Value, factor: Value) -> Value:
    mean = b.tf.Mean(x, list(_IMAGE_AXES), keep_dims=True)
    return b.tf.AddV2(b.tf.Mul(b.tf.Sub(x, mean), b.cast(factor, x.dtype)), mean)
