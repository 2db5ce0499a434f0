"""CropAndResize, as gathers of the pixels around each sample point."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel, shape_rule
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.support.precision import JUST_UNDER_HALF, round_away
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.operators.support.windows import ranked_shape, with_rank
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, unify
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, Array
from tflite_exporter.schema.ir.graph import Value


class _Sampling(NamedTuple):
    method: str = "bilinear"
    extrapolation_value: float = 0.0


@kernel("CropAndResize")
def _crop_and_resize(image: Array, boxes: Array, box_ind: Array, size: Array, **attrs: Any) -> Array:
    method, extrapolation_value = read_attributes(_Sampling, attrs)
    if image.ndim != 4:
        raise InvalidNode(f"its image must have 4 dimensions, not {image.ndim}")
    if boxes.shape != (len(box_ind), 4):
        raise InvalidNode(f"its boxes must be [{len(box_ind)}, 4], not {list(boxes.shape)}")
    if size.min() < 1 or np.any(box_ind < 0) or np.any(box_ind >= len(image)) or not np.isfinite(boxes).all():
        raise InvalidNode("its crop_size must be positive, its boxes finite, and its box_ind within the batch")
    points, inside = [], []
    for axis, count in enumerate(size.tolist()):
        start, end, last = boxes[:, axis, None], boxes[:, axis + 2, None], np.float32(image.shape[axis + 1] - 1)
        step = (end - start) * last / np.float32(count - 1)
        line = start * last + np.arange(count, dtype=np.float32) * step if count > 1 else (start + end) / 2 * last
        points.append(np.expand_dims(line.clip(0, last), 2 - axis))
        inside.append(np.expand_dims((line >= 0) & (line <= last), 2 - axis))

    def at(y: Array, x: Array) -> Array:
        return np.asarray(image[box_ind[:, None, None], y.astype(int), x.astype(int)], np.float32)

    y, x = points
    if method == "nearest":
        crops = at(round_away(y), round_away(x))
    else:
        down, across = (y - np.floor(y))[..., None], (x - np.floor(x))[..., None]
        top, bottom = (
            at(row, np.floor(x)) * (1 - across) + at(row, np.ceil(x)) * across for row in (np.floor(y), np.ceil(y))
        )
        crops = top + (bottom - top) * down
    return np.where((inside[0] & inside[1])[..., None], crops, np.float32(extrapolation_value))


@shape_rule("CropAndResize")
def _crops_shape(image: Value, boxes: Value, box_ind: Value, size: Value) -> Shape:
    count = unify(ranked_shape(boxes, 2, "boxes")[0], ranked_shape(box_ind, 1, "box_ind")[0])
    height, width = size.known_elements() or [Dim(), Dim()]
    return (count, height, width, ranked_shape(image, 4, "image")[3])


@decomposition("CropAndResize")
def _gather_crops(b: Builder, image: Value, boxes: Value, box_ind: Value, size: Value, **attrs: Any) -> Value:
    method, extrapolation_value = read_attributes(_Sampling, attrs)
    if method not in ("bilinear", "nearest"):
        raise InvalidNode(f"method {method!r} is not bilinear or nearest")
    tf, image = b.tf, with_rank(b, image, 4)
    batch, height, width, channels = ranked_shape(image, 4)
    pixels = tf.Reshape(b.cast(image, FLOAT32), [batch * height * width, channels])
    top, left, bottom, right = b.op("Split", 2, tf.Reshape(boxes, [-1, 1, 4]), num_split=4)
    counts = elements(size) if size.constant is not None else b.op("Unpack", size, num=2)
    y, inside_y = _sample_line(b, top, bottom, height, counts[0], [-1, 1])
    x, inside_x = _sample_line(b, left, right, width, counts[1], [-1])
    first_rows = tf.Reshape(tf.Mul(box_ind, height), [-1, 1, 1])

    def at(row: Value, column: Value) -> Value:
        row_starts = tf.Mul(tf.AddV2(first_rows, b.cast(row, INT32)), width)
        return tf.GatherV2(pixels, tf.AddV2(row_starts, b.cast(column, INT32)), 0)

    def interpolate(low: Value, high: Value, point: Value) -> Value:
        return tf.AddV2(low, tf.Mul(tf.Sub(high, low), tf.ExpandDims(tf.Sub(point, tf.Floor(point)), -1)))

    if method == "nearest":
        crops = at(tf.AddV2(y, JUST_UNDER_HALF), tf.AddV2(x, JUST_UNDER_HALF))
    else:
        upper, lower = (interpolate(at(row, x), at(row, tf.Ceil(x)), x) for row in (y, tf.Ceil(y)))
        crops = interpolate(upper, lower, y)
    return tf.SelectV2(tf.ExpandDims(tf.LogicalAnd(inside_y, inside_x), -1), crops, extrapolation_value)


def _sample_line(
    b: Builder, start: Value, end: Value, size: Size, count: Size | Value, shape: list[int]
) -> tuple[Value, Value]:
    """The sample points along one axis, clamped to the image, and whether each was inside it.

    The arithmetic is in the same order as TensorFlow's, because rounding decides whether the last point is inside.
    """
    tf = b.tf
    last, gaps = b.value(size - 1, FLOAT32), b.cast(tf.Sub(b.value(count), 1), FLOAT32)
    step = tf.RealDiv(tf.Mul(tf.Sub(end, start), last), tf.Maximum(gaps, 1))
    numbers = tf.Reshape(b.cast(tf.Range(0, count, 1), FLOAT32), shape)
    points = tf.AddV2(tf.Mul(start, last), tf.Mul(step, numbers))
    several = tf.Greater(gaps, 0)
    if not several.is_all(1):
        points = tf.SelectV2(several, points, tf.Mul(tf.Mul(tf.AddV2(start, end), 0.5), last))
    clamped = tf.Minimum(tf.Maximum(points, 0), last)
    return clamped, tf.Equal(clamped, points)
