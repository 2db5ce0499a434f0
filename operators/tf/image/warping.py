"""Projective transforms of images: rotations, shifts, zooms and changes of perspective."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel, shape_rule
from tflite_exporter.operators.support.attributes import required
from tflite_exporter.operators.support.precision import build_round_away, round_away
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.operators.support.windows import ranked_shape
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Shape, Size
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, Array
from tflite_exporter.schema.ir.graph import Value

_NAMES = ("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")


def _sampling(attrs: Mapping[str, Any]) -> tuple[str, str]:
    """The attributes interpolation and fill_mode."""
    fill_mode = attrs.get("fill_mode", "CONSTANT")
    if fill_mode not in ("CONSTANT", "NEAREST", "REFLECT", "WRAP"):
        raise InvalidNode(f"fill_mode {fill_mode!r} is not CONSTANT, NEAREST, REFLECT or WRAP")
    return required(attrs, "interpolation"), fill_mode


@shape_rule(*_NAMES)
def _warped_shape(images: Value, transforms: Value, size: Value, fill: Value | None = None) -> Shape:
    batch, _, _, channels = ranked_shape(images, 4)
    return (batch, *elements(size), channels)


def _inside(point: Array, length: int, fill_mode: str) -> Array:
    """Map coordinates that may lie outside the image to ones inside it, as `fill_mode` says."""
    if fill_mode == "REFLECT":
        point = point % (2 * length)
        point = np.where(point >= length, 2 * length - 1 - point, point)
    elif fill_mode == "WRAP" and length > 1:
        # TensorFlow counts periods of `length - 1`, but moves by `length` for each.
        periods = np.trunc(point / (length - 1))
        point = point - length * np.where(point < 0, periods - 1, np.where(point > length - 1, periods, 0))
    return np.asarray(point.clip(0, length - 1))


@kernel(*_NAMES)
def _warp(images: Array, transforms: Array, size: Array, fill: Any = 0, **attrs: Any) -> Array:
    interpolation, fill_mode = _sampling(attrs)
    y, x = np.indices(size.tolist(), np.float32)
    terms = transforms.T[:, :, None, None]
    depth = terms[6] * x + terms[7] * y + 1
    points = [(terms[first] * x + terms[first + 1] * y + terms[first + 2]) / depth for first in (3, 0)]
    taps = []
    for point, length in zip(points, images.shape[1:3], strict=True):
        point = np.where(depth == 0, -2, point if fill_mode == "CONSTANT" else _inside(point, length, fill_mode))
        low = np.floor(point)
        nearest = [(round_away(point), np.ones_like(point))]
        taps.append(nearest if interpolation == "NEAREST" else [(low, low + 1 - point), (low + 1, point - low)])
    framed = np.pad(images.astype(np.float32), [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=fill)
    result = np.zeros((), np.float32)
    for (row, row_weight), (column, column_weight) in itertools.product(*taps):
        row, column = (row + 1).clip(0, framed.shape[1] - 1), (column + 1).clip(0, framed.shape[2] - 1)
        pixels = framed[np.arange(len(images))[:, None, None], row.astype(int), column.astype(int)]
        result = result + pixels * (row_weight * column_weight)[..., None]
    return result


def _move_inside(b: Builder, point: Value, length: Value, fill_mode: str) -> Value:
    tf, last = b.tf, b.tf.Sub(length, 1)
    if fill_mode == "REFLECT":
        point = tf.FloorMod(point, tf.Mul(length, 2))
        point = tf.SelectV2(tf.Less(point, length), point, tf.Sub(tf.AddV2(length, last), point))
    elif fill_mode == "WRAP":
        periods = tf.Floor(tf.RealDiv(tf.Abs(point), tf.Maximum(last, 1)))
        moves = tf.SelectV2(tf.Less(point, 0), tf.Sub(-1, periods), tf.SelectV2(tf.Greater(point, last), periods, 0))
        point = tf.Sub(point, tf.Mul(moves, length))
    return tf.Minimum(tf.Maximum(point, 0), last)


def _taps(b: Builder, point: Value, length: Size, interpolation: str) -> list[tuple[Value, Value]]:
    """Positions along one axis of the framed image, and their weights."""
    tf = b.tf

    def framed(position: Value) -> Value:
        last = b.value(length + 1, FLOAT32)
        return b.cast(tf.Minimum(tf.Maximum(tf.AddV2(position, 1), 0), last), INT32)

    if interpolation == "NEAREST":
        return [(framed(build_round_away(b, point)), b.constant([1.0]))]
    low = tf.Floor(point)
    fraction = tf.ExpandDims(tf.Sub(point, low), -1)
    return [(framed(low), tf.Sub(1, fraction)), (framed(tf.AddV2(low, 1)), fraction)]


@decomposition(*_NAMES)
def _gather_and_blend(b: Builder, images: Value, transforms: Value, size: Value, fill: Any = 0, **attrs: Any) -> Value:
    """A frame of the fill value, one pixel wide, stands for everything outside the image."""
    interpolation, fill_mode = _sampling(attrs)
    tf, (batch, height, width, channels) = b.tf, ranked_shape(images, 4)
    if not images.dtype.is_float and interpolation != "NEAREST":
        raise Unsupported("it blends integers, whose truncation depends on rounding")
    y, x = (b.cast(tf.Range(0, count, 1), FLOAT32) for count in b.op("Unpack", size, num=2))
    terms = b.op("Unpack", tf.Reshape(transforms, [-1, 8, 1, 1]), num=8, axis=1)

    def plane(first: int, shift: Any) -> Value:
        return tf.AddV2(tf.AddV2(tf.Mul(terms[first], x), tf.Mul(terms[first + 1], tf.ExpandDims(y, 1))), shift)

    depth, taps = plane(6, 1), []
    for first, length in ((3, height), (0, width)):
        point = tf.RealDiv(plane(first, terms[first + 2]), depth)
        if fill_mode != "CONSTANT":
            point = _move_inside(b, point, b.value(length, FLOAT32), fill_mode)
        taps.append(_taps(b, tf.SelectV2(tf.Equal(depth, 0), -2, point), length, interpolation))
    framed = tf.PadV2(b.cast(images, FLOAT32), [[0, 0], [1, 1], [1, 1], [0, 0]], fill)
    pixels = tf.Reshape(framed, [-1, channels])
    first_rows = tf.Reshape(tf.Mul(tf.Range(0, batch, 1), height + 2), [-1, 1, 1])
    parts = []
    for (row, row_weight), (column, column_weight) in itertools.product(*taps):
        picked = tf.GatherV2(pixels, tf.AddV2(tf.Mul(tf.AddV2(row, first_rows), width + 2), column), 0)
        parts.append(tf.Mul(picked, tf.Mul(row_weight, column_weight)))
    return b.cast(tf.AddN(*parts), images.dtype)
