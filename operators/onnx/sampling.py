"""Operators that read an image at computed points."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tflite_exporter.operators.onnx.indices import as_indices
from tflite_exporter.operators.onnx.resize import cubic_weights
from tflite_exporter.operators.onnx.table import Ints, check_choice, operator
from tflite_exporter.operators.onnx.tensor import Length, Tensor, add_bias, arange, tensor, tf, where
from tflite_exporter.operators.onnx.windows import channels_first, channels_last, window_of
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir.dims import product
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32

_MAX_SPATIAL_AXES = 3


def _taps(point: Tensor, mode: str) -> list[tuple[Tensor, Tensor]]:
    """The pixels along one axis that a point is made of, with their weights."""
    if mode == "nearest":
        return [(tf.Round(point), tensor(1.0))]
    low = tf.Floor(point)
    fraction = point - low
    if mode == "linear":
        return [(low, 1 - fraction), (low + 1, fraction)]
    return [(low + step, cubic_weights(abs(fraction - step), -0.75)) for step in (-1, 0, 1, 2)]


def _sample(
    image: Tensor, points: Sequence[Tensor], mode: str, move_inside: Callable[[Tensor, Tensor], Tensor] | None = None
) -> Tensor:
    """Interpolate an image [batch, *spatial, channels] at points, giving [batch, ..., channels].

    `points` has a coordinate [batch, ...] for each spatial axis. `move_inside(pixel, size)` maps a pixel that lies
    outside the image to one inside. Without it, such a pixel is zero.
    """
    batch, *spatial, channels = image.shape
    if len(spatial) > _MAX_SPATIAL_AXES:
        raise Unsupported(f"it has more than {_MAX_SPATIAL_AXES} spatial axes")
    axes = []
    for axis, point in enumerate(points):
        size, taps = tensor(spatial[axis], FLOAT32), []
        for pixel, weight in _taps(point, mode):
            inside = (move_inside(pixel, size) if move_inside else pixel).clip(0, size - 1)
            offset = inside.cast(INT32) * product(spatial[axis + 1 :])
            taps.append((offset, weight if move_inside else where(inside.equals(pixel), weight, 0)))
        axes.append(taps)
    rows, terms = image.reshape(batch, product(spatial), channels), list[Tensor]()
    for corner in itertools.product(*axes):
        offsets, weights = zip(*corner, strict=True)
        picked = tf.GatherV2(rows, reduce(tf.AddV2, offsets), 1, batch_dims=1)
        terms.append(picked * reduce(tf.Mul, weights).unsqueeze(-1))
    return sum(terms[1:], terms[0])


@operator("GridSample")
def _grid_sample(
    x: Tensor, grid: Tensor, *, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> Tensor:
    mode = mode.removeprefix("bi")
    check_choice("mode", mode, "nearest", "linear", "cubic")
    check_choice("padding_mode", padding_mode, "zeros", "border", "reflection")
    margin = 0 if align_corners else 0.5

    def move_inside(pixel: Tensor, size: Tensor) -> Tensor:
        if padding_mode == "border":
            return pixel
        span = size - 1 + 2 * margin
        return span - abs((pixel + margin) % tf.Maximum(2 * span, 1) - span) - margin

    points = []
    # The grid has x first.
    for length, unit in zip(x.shape[2:], reversed(grid.split(x.rank - 2)), strict=True):
        size = tensor(length, FLOAT32)
        point = (unit.squeeze(-1) + 1) * ((size - 1 + 2 * margin) / 2) - margin
        points.append(move_inside(point, size) if padding_mode == "reflection" and mode == "nearest" else point)
    y = _sample(channels_last(x).cast(FLOAT32), points, mode, None if padding_mode == "zeros" else move_inside)
    return channels_first(y.cast(x.dtype))


@operator("AffineGrid")
def _affine_grid(theta: Tensor, size: Tensor, *, align_corners: int = 0) -> Tensor:
    spatial = size.lengths()[2:]
    rank = len(spatial)

    def column(index: int) -> Tensor:
        return theta[:, :, index].reshape(theta.shape[0], *[1] * rank, rank)

    grid = column(rank)
    for axis, length in enumerate(spatial):
        count, pixels = tensor(length).cast(FLOAT32), arange(length, FLOAT32)
        units = 2 * pixels / tf.Maximum(count - 1, 1) - 1 if align_corners else (2 * pixels + 1) / count - 1
        grid = grid + units.along(axis + 1, rank + 2) * column(rank - 1 - axis)
    return grid


@operator("DeformConv", forwards_to=window_of)
def _deform_conv(
    x: Tensor,
    weights: Tensor,
    offsets: Tensor,
    bias: Tensor | None,
    mask: Tensor | None,
    *,
    group: int = 1,
    offset_group: int = 1,
    kernel_shape: Ints = (),
    **attrs: Any,
) -> Tensor:
    window = window_of(x.shape[2:], kernel_shape=tuple(map(int, weights.shape[2:])), **attrs)
    (batch, channels, *spatial), output = x.shape, offsets.shape[2:]
    rank, taps, images = len(spatial), math.prod(window.sizes), batch * offset_group
    shifts = offsets.reshape(images, taps, rank, *output)
    points = []
    for axis, within in enumerate(np.indices(window.sizes, np.float32).reshape(rank, taps, *[1] * rank)):
        starts = arange(output[axis], FLOAT32).along(axis, rank) * window.strides[axis] - window.pads[axis][0]
        points.append(shifts[:, :, axis] + (starts + within * window.dilations[axis]))
    samples = _sample(channels_last(x.reshape(images, channels // offset_group, *spatial)), points, "linear")
    samples = samples * mask.reshape(images, taps, *output, 1) if mask else samples
    columns = channels_first(samples).reshape(batch, group, channels // group * taps, product(output))
    y = weights.reshape(group, weights.shape[0] // group, columns.shape[2]) @ columns
    return add_bias(y.reshape(batch, weights.shape[0], *output), bias and bias.along(1, x.rank))


@operator("RoiAlign")
def _roi_align(
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    coordinate_transformation_mode: str | None = None,
    opset: int,
) -> Tensor:
    """The mean of bilinear samples on a grid is separable, so each region is two matrix products."""
    transform = coordinate_transformation_mode or ("output_half_pixel" if opset < 16 else "half_pixel")
    check_choice("mode", mode, "avg")
    check_choice("coordinate_transformation_mode", transform, "half_pixel", "output_half_pixel")
    batch, channels, height, width = x.shape
    left, top, right, bottom = (rois * spatial_scale - (0.5 if transform == "half_pixel" else 0)).split(4)

    def pixel_weights(start: Tensor, end: Tensor, bins: int, pixels: Length) -> Tensor:
        """The weight of each pixel in each bin, along one axis: [regions, bins, pixels]."""
        step = ((end - start) if transform == "half_pixel" else tf.Maximum(end - start, 1)).reshape(-1, 1, 1) / bins
        count = tensor(float(sampling_ratio)) if sampling_ratio > 0 else tf.Ceil(step)
        samples = arange(tf.Maximum(tf.Max(count.reshape(-1), [0]), 1).cast(INT32), FLOAT32)
        count, size = tf.Maximum(count, 1), tensor(pixels).cast(FLOAT32)
        points = start.reshape(-1, 1, 1) + arange(bins, FLOAT32)[:, None] * step + (samples + 0.5) * step / count
        is_counted = (samples < count) & (points >= -1) & (points <= size)
        is_counted = is_counted if sampling_ratio > 0 else is_counted & (step > 0)
        near = tf.Relu(1 - abs(points.clip(0, size - 1).unsqueeze(-1) - arange(pixels, FLOAT32)))
        return (near * where(is_counted, 1 / count, 0).unsqueeze(-1)).sum(2)

    rows, columns = pixel_weights(top, bottom, output_height, height), pixel_weights(left, right, output_width, width)
    if batch != 1:
        # The images are stacked along the height, and a region has weights only for the rows of its own image.
        own = as_indices(batch_indices).reshape(-1, 1, 1, 1).equals(arange(batch)[:, None]).cast(FLOAT32)
        rows = rows.unsqueeze(2) * own
    strips = rows.reshape(-1, batch * height) @ channels_last(x).reshape(batch * height, width * channels)
    return channels_first(columns.unsqueeze(1) @ strips.reshape(rois.shape[0], output_height, width, channels))
