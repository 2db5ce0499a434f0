"""Resizes, crops and pads images, for the layers and the functions that do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    channels_from_last,
    channels_to_last,
    choice,
    clip,
    crop,
    expect_one_of,
    expect_rank,
    per_axis,
    squeeze,
)
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Size, is_static
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

_RESIZERS = {"bilinear": "ResizeBilinear", "nearest": "ResizeNearestNeighbor", "bicubic": "ResizeBicubic"}
_FILTERS = {"bilinear": "triangle", "bicubic": "keyscubic"}
_FILTERS |= {name: name for name in ("gaussian", "lanczos3", "lanczos5", "mitchellcubic")}


def resize(call: LayerCall, x: Value, sizes: Any, method: str, antialias: bool = False) -> Value:
    """`tf.image.resize` of a batch with its channels last."""
    tf = call.tf
    if method == "area":
        return tf.ResizeArea(x, sizes)
    if method == "nearest" or (method in _RESIZERS and not antialias):
        return call.b.op(_RESIZERS[method], x, sizes, half_pixel_centers=True)[0]
    kernel_type = choice("interpolation", method, _FILTERS)
    scale = tf.RealDiv(call.tensor(sizes, dtypes.FLOAT32), call.tensor(list(x.dims[1:3]), dtypes.FLOAT32))
    return tf.ScaleAndTranslate(x, sizes, scale, [0.0, 0.0], kernel_type=kernel_type, antialias=bool(antialias))


def on_images(call: LayerCall, x: Value, data_format: str | None, change: Callable[[Value], Value]) -> Value:
    """Apply a function of a batch with its channels last to any image or batch."""
    expect_rank(x, 3, 4)
    batch = call.tf.ExpandDims(x, 0) if x.rank == 3 else x
    y = channels_from_last(call, change(channels_to_last(call, batch, data_format)), data_format)
    return squeeze(call, y, 0) if x.rank == 3 else y


def _with_channels_of(call: LayerCall, y: Value, x: Value) -> Value:
    """Give `y` the batch and channel sizes of `x`, which shape inference loses when bounds are computed at run time."""
    batch, _, _, channels = (size if isinstance(size, int) else -1 for size in x.dims)
    return call.tf.EnsureShape(y, shape=ShapeAttr((batch, -1, -1, channels)))


def center(call: LayerCall, x: Value, sizes: Sequence[int] | Value) -> Value:
    """Crop each image around its center, to a height and a width that may be computed at run time."""
    tf = call.tf
    if isinstance(sizes, Value):
        starts = tf.FloorDiv(tf.Sub(list(x.dims[1:3]), sizes), 2)
        y = tf.Slice(x, tf.ConcatV2([0], starts, [0], 0), tf.ConcatV2([-1], sizes, [-1], 0))
        return _with_channels_of(call, y, x)
    top, left = ((own - size) // 2 for own, size in zip(x.dims[1:3], sizes, strict=True))
    if is_static(x.dims[1:3]):
        return crop(call, x, {1: (top, top + sizes[0]), 2: (left, left + sizes[1])})
    return tf.Slice(x, [0, top, left, 0], [-1, *sizes, -1])


def _stretched(x: Value, target: Sequence[int]) -> list[Size]:
    """The height that would give the target's aspect ratio at this width, and the width at this height."""
    height, width = x.dims[1:3]
    return [width * target[0] // target[1], height * target[1] // target[0]]


def sizes_inside(call: LayerCall, x: Value, target: Sequence[int]) -> list[int] | Value:
    """The largest height and width within the images that have the target's aspect ratio."""
    sizes, stretched = list(x.dims[1:3]), _stretched(x, target)
    if is_static(sizes):
        return [max(min(int(own), int(other)), 1) for own, other in zip(sizes, stretched, strict=True)]
    return call.tf.Maximum(call.tf.Minimum(sizes, stretched), 1)


def _pad_to_aspect(call: LayerCall, x: Value, target: Sequence[int], fill_value: float) -> Value:
    tf = call.tf
    lacking = [other - own for own, other in zip(x.dims[1:3], _stretched(x, target), strict=True)]
    borders = tf.FloorDiv(tf.Maximum(lacking, 0), 2)
    before = tf.ConcatV2([0], borders, [0], 0)
    y = tf.PadV2(x, tf.Pack(before, before, axis=1), call.tensor(fill_value, x.dtype))
    return _with_channels_of(call, y, x)


def resize_to_fit(
    call: LayerCall,
    x: Value,
    size: list[int],
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> Value:
    """`keras.ops.image.resize`."""
    target = per_axis(size, 2)

    def change(x: Value) -> Value:
        if crop_to_aspect_ratio:
            x = center(call, x, sizes_inside(call, x, target))
        elif pad_to_aspect_ratio:
            expect_one_of("fill_mode", fill_mode, "constant")
            x = _pad_to_aspect(call, x, target, fill_value)
        return resize(call, x, target, interpolation, antialias)

    return in_original_type(call, on_images(call, x, data_format, change), x.dtype)


def in_original_type(call: LayerCall, resized: Value, dtype: dtypes.DType) -> Value:
    """Keras 3 rounds resized integers to their type. Before 3.6 it left them as floats."""
    if resized.dtype is not dtype and dtype.is_integer:
        if call.keras3 and call.release.minor < 6:
            call.warn_of_change("resized integers are rounded to their type")
        limits = np.iinfo(dtype.numpy)
        resized = clip(call, call.tf.Round(resized), float(limits.min), float(limits.max))
    return call.b.cast(resized, dtype)
