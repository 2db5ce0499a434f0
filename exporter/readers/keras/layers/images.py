"""Image preprocessing. Random augmentation does nothing at inference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tflite_exporter.readers.keras.call import LayerCall, not_understood
from tflite_exporter.readers.keras.expressions import (
    channels_from_last,
    channels_to_last,
    choice,
    crop,
    expect_rank,
    per_axis,
    squeeze,
)
from tflite_exporter.readers.keras.kinds import layer
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.graph import Value

_RESIZERS = {"bilinear": "ResizeBilinear", "nearest": "ResizeNearestNeighbor", "bicubic": "ResizeBicubic"}
_RANDOM_CHANGES = (
    "Brightness ColorDegeneration ColorJitter Contrast ElasticTransform Erasing Flip GaussianBlur Grayscale Height Hue "
    "Invert Perspective Posterization Rotation Saturation Sharpness Shear Translation Width Zoom"
)
_AUGMENTATIONS = ["AugMix", "CutMix", "MixUp", "RandAugment", "Solarization"]
_AUGMENTATIONS += [f"Random{change}" for change in _RANDOM_CHANGES.split()]


@layer(*_AUGMENTATIONS, stores_seed=True)
def _augmentation(call: LayerCall, inputs: Any, **options: Any) -> Any:
    return inputs


def resize(call: LayerCall, x: Value, sizes: Any, method: str) -> Value:
    op = choice("interpolation", method, _RESIZERS)
    return call.b.op(op, x, sizes, half_pixel_centers=True)[0]


def on_images(call: LayerCall, x: Value, data_format: str | None, change: Callable[[Value], Value]) -> Value:
    """Apply a function of a batch with its channels last to any image or batch."""
    expect_rank(x, 3, 4)
    batch = call.tf.ExpandDims(x, 0) if x.rank == 3 else x
    y = channels_from_last(call, change(channels_to_last(call, batch, data_format)), data_format)
    return squeeze(call, y, 0) if x.rank == 3 else y


def _center(call: LayerCall, x: Value, sizes: Sequence[int]) -> Value:
    starts = [(own - size) // 2 for own, size in zip(x.dims[1:3], sizes, strict=True)]
    if is_static(x.dims[1:3]):
        return crop(call, x, {axis + 1: (starts[axis], starts[axis] + sizes[axis]) for axis in (0, 1)})
    return call.tf.Slice(x, [0, *starts, 0], [-1, *sizes, -1])


def _sizes_with_aspect(x: Value, target: Sequence[int], pick: Callable[[int, int], int]) -> list[int]:
    height, width = map(int, x.dims[1:3])
    return [max(pick(height, width * target[0] // target[1]), 1), max(pick(width, height * target[1] // target[0]), 1)]


def _crop_and_resize(call: LayerCall, x: Value, target: Sequence[int], method: str = "bilinear") -> Value:
    return resize(call, _center(call, x, _sizes_with_aspect(x, target, min)), target, method)


@layer("Resizing", ignores=["bounding_box_format"])
def resizing(
    call: LayerCall,
    inputs: Value,
    *,
    height: int,
    width: int,
    interpolation: str = "bilinear",
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    antialias: bool = False,
    data_format: str | None = None,
) -> Value:
    target = per_axis([height, width], 2)
    if antialias and interpolation != "nearest":
        raise not_understood("the option antialias=True")

    def change(x: Value) -> Value:
        if crop_to_aspect_ratio:
            return _crop_and_resize(call, x, target, interpolation)
        if pad_to_aspect_ratio:
            choice("fill_mode", fill_mode, {"constant": None})
            padded = _sizes_with_aspect(x, target, max)
            borders = [[(size - int(own)) // 2] * 2 for size, own in zip(padded, x.dims[1:3], strict=True)]
            x = call.tf.PadV2(x, [[0, 0], *borders, [0, 0]], fill_value)
        return resize(call, x, target, interpolation)

    return on_images(call, inputs, data_format, change)


@layer("CenterCrop", ignores=["bounding_box_format"])
def _center_crop(call: LayerCall, inputs: Value, *, height: int, width: int, data_format: str | None = None) -> Value:
    target = per_axis([height, width], 2)

    def change(x: Value) -> Value:
        # Keras 2 decides at run time whether it has to enlarge. Keras 3 takes an unknown size to be large enough.
        sizes = [
            size if call.keras3 and not is_static([own]) else int(own)
            for own, size in zip(x.dims[1:3], target, strict=True)
        ]
        fits = sizes[0] >= height and sizes[1] >= width
        return _center(call, x, target) if fits else _crop_and_resize(call, x, target)

    return on_images(call, inputs, data_format, change)


@layer("RandomCrop", ignores=["rng_type", "bounding_box_format"], stores_seed=True)
def _random_crop(call: LayerCall, inputs: Value, *, height: int, width: int, data_format: str | None = None) -> Value:
    target = per_axis([height, width], 2)
    if call.keras3:
        return inputs
    return on_images(call, inputs, data_format, lambda x: _crop_and_resize(call, x, target))
