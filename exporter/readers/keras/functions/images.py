"""The functions of `tf.image` and `keras.ops.image`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    axes_of,
    axis_of,
    clip,
    crop,
    per_axis,
    project,
)
from tflite_exporter.readers.keras.functions.arrays import swap_axes
from tflite_exporter.readers.keras.promotion import data_type
from tflite_exporter.readers.keras.resizing import center, on_images, resize, resize_to_fit
from tflite_exporter.readers.keras.signatures import function, not_understood
from tflite_exporter.readers.keras.values import Operand, TypeName
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import product
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

_LUMA = [0.2989, 0.5870, 0.1140]
_TO_YUV = [[0.299, -0.14714119, 0.61497538], [0.587, -0.28886916, -0.51496512], [0.114, 0.43601035, -0.10001026]]
_FROM_YUV = [[1.0, 1.0, 1.0], [0.0, -0.394642334, 2.03206185], [1.13988303, -0.58062185, 0.0]]

function("ops.image.resize")(resize_to_fit)


def _height_and_width(images: Value) -> Array:
    """In float32, so that arithmetic on them rounds as TensorFlow's does."""
    return np.array(list(map(int, images.dims[-3:-1])), np.float32)


@function("tf.image.resize")
def _resize(
    call: LayerCall,
    images: Value,
    size: Operand,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
) -> Value:
    if call.release.is_early:
        raise not_understood("tf.image.resize, which sampled other points in TensorFlow 1,")
    if preserve_aspect_ratio:
        old = _height_and_width(images)
        size = np.round((np.array(per_axis(size, 2), np.float32) / old).min() * old).astype(int).tolist()
    return on_images(call, images, None, lambda x: resize(call, x, size, method, antialias))


def _register_old_resize(op: str, name: str) -> None:
    @function(f"tf.image.{name}(images, size, align_corners, name, half_pixel_centers)")
    def build(
        call: LayerCall, x: Value, size: Operand, corners: bool = False, name: Any = None, centers: bool = False
    ) -> Value:
        return call.b.op(op, x, size, align_corners=bool(corners), half_pixel_centers=bool(centers))[0]


_register_old_resize("ResizeBilinear", "resize_bilinear")
_register_old_resize("ResizeNearestNeighbor", "resize_nearest_neighbor")


@function("tf.image.transpose")
def _transpose(call: LayerCall, image: Value) -> Value:
    return swap_axes(call, image, -3, -2)


@function("tf.image.flip_up_down(image, axis=-3)", "tf.image.flip_left_right(image, axis=-2)")
def _flip(call: LayerCall, image: Value, axis: int) -> Value:
    return call.tf.ReverseV2(image, [axis_of(axis, image.rank)])


@function("tf.image.rot90")
def _rotate(call: LayerCall, image: Value, k: int = 1) -> Value:
    for _ in range(k % 4):
        image = _transpose(call, _flip(call, image, -2))
    return image


@function("tf.image.crop_to_bounding_box")
def _crop_to_box(
    call: LayerCall, image: Value, offset_height: int, offset_width: int, target_height: int, target_width: int
) -> Value:
    begin, size = [0, offset_height, offset_width, 0], [-1, target_height, target_width, -1]
    return on_images(call, image, None, lambda x: call.tf.Slice(x, begin, size))


@function("tf.image.pad_to_bounding_box")
def _pad_to_box(
    call: LayerCall, image: Value, offset_height: int, offset_width: int, target_height: int, target_width: int
) -> Value:
    height, width = image.dims[-3:-1]
    rows = [offset_height, target_height - offset_height - height]
    columns = [offset_width, target_width - offset_width - width]
    return on_images(call, image, None, lambda x: call.tf.Pad(x, [[0, 0], rows, columns, [0, 0]]))


@function("tf.image.resize_with_crop_or_pad")
def _crop_or_pad(call: LayerCall, image: Value, target_height: int, target_width: int) -> Value:
    height, width = min(int(image.dims[-3]), target_height), min(int(image.dims[-2]), target_width)
    middle = on_images(call, image, None, lambda x: center(call, x, [height, width]))
    top, left = (target_height - height) // 2, (target_width - width) // 2
    return _pad_to_box(call, middle, top, left, target_height, target_width)


@function("tf.image.resize_with_pad")
def _resize_with_pad(
    call: LayerCall,
    image: Value,
    target_height: int,
    target_width: int,
    method: str = "bilinear",
    antialias: bool = False,
) -> Value:
    old = _height_and_width(image)
    target = np.array(per_axis([target_height, target_width], 2), np.float32)
    new = old / (old / target).max()
    top, left = np.maximum((target - new) // 2, 0).astype(int).tolist()
    resized = _resize(call, image, new.astype(int).tolist(), method, antialias=antialias)
    return _pad_to_box(call, resized, top, left, target_height, target_width)


@function("tf.image.central_crop")
def _central_crop(call: LayerCall, image: Value, central_fraction: float) -> Value:
    sizes = {axis: int(image.dims[axis]) for axis in (image.rank - 3, image.rank - 2)}
    margins = {axis: int((size - size * central_fraction) / 2) for axis, size in sizes.items()}
    return crop(call, image, {axis: (margin, sizes[axis] - margin) for axis, margin in margins.items()})


@function("tf.image.extract_patches")
def _patches(
    call: LayerCall, images: Value, sizes: list[int], strides: list[int], rates: list[int], padding: str
) -> Value:
    return call.tf.ExtractImagePatches(images, ksizes=sizes, strides=strides, rates=rates, padding=padding)


@function("tf.image.convert_image_dtype")
def _convert_range(call: LayerCall, image: Value, dtype: TypeName, saturate: bool = False) -> Value:
    """Floats go from 0 to 1, and integers from 0 to the largest of their type."""
    tf, target = call.tf, data_type(dtype)
    if target is image.dtype or (target.is_float and image.dtype.is_float):
        return call.b.cast(image, target)
    if target.is_float and image.dtype.is_integer:
        return tf.Mul(call.b.cast(image, target), 1 / np.iinfo(image.dtype.numpy).max)
    if not image.dtype.is_float or not target.is_integer:
        raise not_understood(f"a conversion from {image.dtype} to {target}")
    limits = np.iinfo(target.numpy)
    scaled = tf.Mul(image, limits.max + 0.5)
    return call.b.cast(clip(call, scaled, float(limits.min), float(limits.max)) if saturate else scaled, target)


def _in_floats(call: LayerCall, image: Value, change: Callable[[Value], Value], saturate: bool = True) -> Value:
    return _convert_range(call, change(_convert_range(call, image, "float32")), image.dtype, saturate)


@function("tf.image.grayscale_to_rgb")
def _gray_to_color(call: LayerCall, images: Value) -> Value:
    return call.tf.ConcatV2(images, images, images, -1)


@function("tf.image.rgb_to_grayscale")
def _color_to_gray(call: LayerCall, images: Value) -> Value:
    return _in_floats(call, images, lambda x: call.tf.Sum(call.tf.Mul(x, _LUMA), [-1], keep_dims=True), saturate=False)


@function("tf.image.rgb_to_yuv")
def _to_yuv(call: LayerCall, images: Value) -> Value:
    return project(call, images, _TO_YUV)


@function("tf.image.yuv_to_rgb")
def _from_yuv(call: LayerCall, images: Value) -> Value:
    return project(call, images, _FROM_YUV)


@function("tf.image.rgb_to_hsv")
def _to_hsv(call: LayerCall, images: Value) -> Value:
    return call.tf.RGBToHSV(images)


@function("tf.image.hsv_to_rgb")
def _from_hsv(call: LayerCall, images: Value) -> Value:
    return call.tf.HSVToRGB(images)


@function("tf.image.adjust_brightness")
def _brightness(call: LayerCall, image: Value, delta: float) -> Value:
    return _in_floats(call, image, lambda x: call.tf.AddV2(x, delta))


@function("tf.image.adjust_contrast")
def _contrast(call: LayerCall, images: Value, contrast_factor: float) -> Value:
    return _in_floats(call, images, lambda x: call.tf.AdjustContrastv2(x, contrast_factor))


@function("tf.image.adjust_saturation")
def _saturation(call: LayerCall, image: Value, saturation_factor: float) -> Value:
    return _in_floats(call, image, lambda x: call.tf.AdjustSaturation(x, saturation_factor), saturate=False)


@function("tf.image.adjust_hue")
def _hue(call: LayerCall, image: Value, delta: float) -> Value:
    return _in_floats(call, image, lambda x: call.tf.AdjustHue(x, delta), saturate=False)


@function("tf.image.per_image_standardization")
def _standardize(call: LayerCall, image: Value) -> Value:
    tf, x, axes = call.tf, call.b.cast(image, dtypes.FLOAT32), axes_of([-3, -2, -1], image.rank)
    centered = tf.Sub(x, tf.Mean(x, axes, keep_dims=True))
    deviation = tf.Sqrt(tf.Mean(tf.Square(centered), axes, keep_dims=True))
    return tf.RealDiv(centered, tf.Maximum(deviation, tf.Rsqrt(call.tensor(product(x.dims[-3:]), dtypes.FLOAT32))))
