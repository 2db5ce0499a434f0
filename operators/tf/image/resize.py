"""Bilinear and nearest-neighbour resizing."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import declare, option, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import kernel, lowering, shape_rule
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.support.declarations import FLOAT, INT8_IS_2, QUANTIZED
from tflite_exporter.operators.support.movement import mover
from tflite_exporter.operators.support.windows import ranked_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8, INT16, INT32, INT64, UINT8, UINT32, Array
from tflite_exporter.schema.ir.graph import Value

_HALF = np.float32(0.5)

_VERSIONS = [(4, takes(INT16)), (3, option("half_pixel_centers"))]
_BILINEAR = mover("RESIZE_BILINEAR", "ResizeBilinearOptions", FLOAT, [*_VERSIONS, *INT8_IS_2], quantized=QUANTIZED)
declare(
    _BILINEAR._replace(selects=False, homogeneous=True),
    mover(
        "RESIZE_NEAREST_NEIGHBOR",
        "ResizeNearestNeighborOptions",
        (FLOAT32, UINT8, INT8, INT16),
        [*_VERSIONS, (3, option("align_corners")), *INT8_IS_2],
    ),
)


class Alignment(NamedTuple):
    """How output pixels lie among input pixels. The operators' attributes and the builtins' options are the same."""

    align_corners: bool = False
    half_pixel_centers: bool = False


def pixel_step(old: int, new: int, align_corners: bool) -> np.float32:
    """The distance between two output pixels, in input pixels. TensorFlow rounds it to float32."""
    if old < 1 or new < 1:
        raise InvalidNode(f"it cannot resize {old} pixels to {new}")
    ends = int(align_corners and new > 1)
    return np.float32(old - ends) / np.float32(new - ends)


def sample_points(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    """Where each output pixel lies in the input."""
    pixels, step = np.arange(new, dtype=np.float32), pixel_step(old, new, align_corners)
    return (pixels + _HALF) * step - _HALF if half_pixel_centers else pixels * step


def nearest_pixels(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    """Which input pixel each output pixel copies."""
    points = (np.arange(new, dtype=np.float32) + _HALF * half_pixel_centers) * pixel_step(old, new, align_corners)
    nearest: Array = np.floor(points.astype(np.float64) + 0.5 * align_corners).astype(int)
    return nearest.clip(max=old - 1)


@kernel("ResizeBilinear")
def _bilinear(x: Array, size: Array, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Array:
    x = x.astype(np.float32, copy=False)
    for axis in (2, 1):
        old = x.shape[axis]
        points = sample_points(old, int(size[axis - 1]), align_corners, half_pixel_centers)
        low, high = (x.take(np.clip(near(points), 0, old - 1).astype(int), axis) for near in (np.floor, np.ceil))
        high -= low
        high *= (points - np.floor(points)).reshape(-1, *[1] * (3 - axis))
        x = np.add(low, high, out=low)
    return x


@kernel("ResizeNearestNeighbor")
def _nearest(x: Array, size: Array, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Array:
    for axis in (2, 1):
        x = x.take(nearest_pixels(x.shape[axis], int(size[axis - 1]), align_corners, half_pixel_centers), axis)
    return x


@shape_rule("ResizeBilinear", "ResizeNearestNeighbor")
def resized_shape(x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False) -> Shape:
    if align_corners and half_pixel_centers:
        raise InvalidNode("align_corners and half_pixel_centers exclude each other")
    batch, _, _, channels = ranked_shape(x, 4)
    sizes = size.known_elements() or [Dim(), Dim()]
    if len(sizes) != 2 or any(not isinstance(new, Dim) and new < 1 for new in sizes):
        raise InvalidNode(f"its size must be two positive numbers, not {sizes}")
    return (batch, *sizes, channels)


def _keeps_size(x: Value, size: Value) -> bool:
    return x.shape is not None and list(x.shape[1:3]) == size.known_elements()


@lowering("ResizeBilinear")
def _lower_bilinear(b: Lowerer, x: Value, size: Value, **attrs: Any) -> Value:
    x = b.cast(x, FLOAT32)
    if _keeps_size(x, size):
        return x
    return b.builtin("RESIZE_BILINEAR", x, size, **read_attributes(Alignment, attrs)._asdict())


@lowering("ResizeNearestNeighbor")
def _lower_nearest(b: Lowerer, x: Value, size: Value, **attrs: Any) -> Value:
    alignment = read_attributes(Alignment, attrs)
    if _keeps_size(x, size):
        return x
    inexact = x.dtype in (UINT8, INT8) and not (any(alignment) or _fixed_point_agrees(x, size))
    if inexact or x.dtype in (INT32, UINT32, INT64):
        for axis, new in enumerate(b.op("Unpack", size, num=2), 1):
            x = b.tf.GatherV2(x, _gathered_pixels(b, x.dims[axis], new, alignment), axis)
        return x
    return b.builtin("RESIZE_NEAREST_NEIGHBOR", x, size, **alignment._asdict())


def _fixed_point_agrees(x: Value, size: Value) -> bool:
    """Whether the runtime's 8-bit kernel picks the same pixels as TensorFlow.

    If neither alignment option is set, that kernel steps in 16.16 fixed point, and may land on another pixel.
    """
    if size.constant is None:
        return False
    for old, new in zip(ranked_shape(x, 4)[1:3], size.ints(), strict=True):
        if isinstance(old, Dim):
            return False
        fixed = np.arange(new) * ((old << 16) // new + 1) >> 16
        if not np.array_equal(fixed, np.floor(sample_points(old, new, False, False))):
            return False
    return True


def _gathered_pixels(b: Builder, old: Size, new: Value, alignment: Alignment) -> Value:
    """The input pixel for each output pixel along one axis, found by resizing the pixels' indices."""
    numbers = b.tf.Reshape(b.cast(b.tf.Range(0, old, 1), FLOAT32), [1, -1, 1, 1])
    picked = b.tf.ResizeNearestNeighbor(numbers, [new, 1], **alignment._asdict())
    return b.cast(b.tf.Reshape(picked, [-1]), INT32)
