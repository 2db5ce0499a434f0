"""The taps of a resampling filter, computed in the graph, for pictures whose size is known only at run time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.tf.image.resize import Alignment
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, Array
from tflite_exporter.schema.ir.graph import Value

# TensorFlow looks bicubic weights up in a table with this many steps between two pixels. Here all filters are tables.
TABLE_STEPS = 1024
Filter = Callable[[Array], Array]


def _float_range(b: Builder, length: Value) -> Value:
    """0, 1, 2 and so on, as floats."""
    return b.cast(b.tf.Range(0, b.cast(length, INT32), 1), FLOAT32)


def _step(b: Builder, old: Value, new: Value, align_corners: bool) -> Value:
    ends = b.cast(b.tf.Greater(new, 1.0), FLOAT32) if align_corners else 0.0
    return b.tf.RealDiv(b.tf.Sub(old, ends), b.tf.Sub(new, ends))


def _weights(b: Builder, distances: Value, radius: float, weight_at: Filter) -> Value:
    """The filter's weights, interpolated in a table to within about 1e-6. They are zero from `radius` on."""
    tf, last = b.tf, int(radius * TABLE_STEPS)
    table = weight_at(np.minimum(np.arange(last + 2) / TABLE_STEPS, radius - 1e-9)).astype(np.float32)
    places = tf.Minimum(tf.Mul(tf.Abs(distances), float(TABLE_STEPS)), float(last))
    rows = tf.Floor(places)
    start, slope = (tf.GatherV2(column, b.cast(rows, INT32), 0) for column in (table[:-1], np.diff(table)))
    return tf.SelectV2(tf.Less(places, float(last)), tf.AddV2(start, tf.Mul(slope, tf.Sub(places, rows))), 0.0)


def _normalized_inside(b: Builder, pixels: Value, weights: Value, old: Value) -> Value:
    tf = b.tf
    weights = tf.SelectV2(tf.LogicalAnd(tf.GreaterEqual(pixels, 0.0), tf.Less(pixels, old)), weights, 0.0)
    return tf.DivNoNan(weights, tf.Sum(weights, [1], keep_dims=True))


def sample_points(b: Builder, old: Value, new: Value, alignment: Alignment) -> Value:
    """Where each output pixel lies in the input. `old` and `new` are float scalars."""
    tf, half = b.tf, 0.5 if alignment.half_pixel_centers else 0.0
    return tf.Sub(tf.Mul(tf.AddV2(_float_range(b, new), half), _step(b, old, new, alignment.align_corners)), half)


def bicubic_taps(b: Builder, old: Value, new: Value, alignment: Alignment, weight_at: Filter) -> tuple[Value, Value]:
    """`old` and `new` are float scalars. The pixels and their weights are floats [output pixels, taps]."""
    tf = b.tf
    points = tf.ExpandDims(sample_points(b, old, new, alignment), 1)
    below, around = tf.Floor(points), [-1.0, 0.0, 1.0, 2.0]
    fractions = tf.Mul(tf.Round(tf.Mul(tf.Sub(points, below), float(TABLE_STEPS))), 1 / TABLE_STEPS)
    pixels, weights = tf.AddV2(below, around), _weights(b, tf.Sub(around, fractions), 2, weight_at)
    return pixels, _normalized_inside(b, pixels, weights, old) if alignment.half_pixel_centers else weights


def area_taps(b: Builder, old: Value, new: Value) -> tuple[Value, Value]:
    tf = b.tf
    step, numbers = tf.RealDiv(old, new), tf.ExpandDims(_float_range(b, new), 1)
    starts, ends = tf.Mul(numbers, step), tf.Mul(tf.AddV2(numbers, 1.0), step)
    pixels = tf.AddV2(tf.Floor(starts), _float_range(b, tf.AddV2(tf.Ceil(step), 1.0)))
    overlaps = tf.Sub(tf.Minimum(tf.AddV2(pixels, 1.0), ends), tf.Maximum(pixels, starts))
    return pixels, tf.RealDiv(tf.Relu(overlaps), step)


def filter_taps(
    b: Builder, old: Value, new: Value, placement: list[Value], antialias: bool, radius: float, weight_at: Filter
) -> tuple[Value, Value]:
    """`placement` is the scale and the translation."""
    tf, (scale, translation) = b.tf, placement
    step = tf.RealDiv(1.0, scale)
    width = tf.Maximum(step, 1.0) if antialias else b.constant(1.0)
    points = tf.Sub(tf.Mul(tf.AddV2(tf.ExpandDims(_float_range(b, new), 1), 0.5), step), tf.Mul(step, translation))
    reach = tf.Mul(width, float(radius))
    first = tf.Ceil(tf.Sub(tf.Sub(points, reach), 0.5))
    pixels = tf.AddV2(first, _float_range(b, tf.AddV2(tf.Ceil(tf.Mul(reach, 2.0)), 1.0)))
    weights = _weights(b, tf.Mul(tf.Sub(tf.AddV2(pixels, 0.5), points), tf.RealDiv(1.0, width)), radius, weight_at)
    is_inside = tf.LogicalAnd(tf.GreaterEqual(points, 0.0), tf.LessEqual(points, old))
    return pixels, _normalized_inside(b, pixels, tf.SelectV2(is_inside, weights, 0.0), old)
