"""Resizing with other filters than the runtime's. Each output pixel is a weighted sum of a few, one axis at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel, shape_rule
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.support.windows import ranked_shape
from tflite_exporter.operators.tf.image import runtime_taps
from tflite_exporter.operators.tf.image.resize import Alignment, pixel_step, resized_shape, sample_points
from tflite_exporter.operators.tf.image.runtime_taps import TABLE_STEPS
from tflite_exporter.schema.errors import InvalidNode, TooLarge, UnknownSize
from tflite_exporter.schema.ir.dims import Shape
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.limits import MAX_EVALUATED_BYTES

# Roughly the memory needed to compute the taps of one pixel with the widest filter.
_TAP_BYTES_PER_PIXEL = 512


class _Taps(NamedTuple):
    """Two arrays [output pixels, taps]. A pixel outside the image stands for the nearest one inside."""

    pixels: Array
    weights: Array


# Computes the taps from the old size, the new size, the attributes, and this axis's element of each further input.
_Rule: TypeAlias = Callable[[int, int, Mapping[str, Any], Sequence[Any]], _Taps]


def _cubic(x: Array, a: float) -> Array:
    return np.where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a * (x < 2))


def _mitchell(x: Array) -> Array:
    return np.where(x < 1, (7 / 6 * x - 2) * x * x + 8 / 9, (((2 - 7 / 18 * x) * x - 10 / 3) * x + 16 / 9) * (x < 2))


def _lanczos(radius: int) -> tuple[float, Callable[[Array], Array]]:
    return radius, lambda x: np.sinc(x) * np.sinc(x / radius) * (x <= radius)


# For each filter: its radius, and the function that gives the weight at a distance.
_FILTERS: Mapping[str, tuple[float, Callable[[Array], Array]]] = {
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x) * (x < 1.5)),
    "box": (1, lambda x: (x < 0.5) + 0.5 * (x == 0.5)),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, lambda x: _cubic(x, -0.5)),
    "mitchellcubic": (2, _mitchell),
}


def _normalized_inside(pixels: Array, weights: Array, size: int) -> _Taps:
    weights = weights * ((pixels >= 0) & (pixels < size))
    totals = weights.sum(1, keepdims=True)
    return _Taps(pixels, np.divide(weights, totals, out=np.zeros_like(weights), where=totals != 0))


def _bicubic_taps(old: int, new: int, attrs: Mapping[str, Any], numbers: Sequence[Any]) -> _Taps:
    align_corners, centered = read_attributes(Alignment, attrs)
    points = sample_points(old, new, align_corners, centered)[:, None]
    fractions = np.rint((points - np.floor(points)) * TABLE_STEPS) / TABLE_STEPS
    around = np.arange(-1, 3)
    pixels, weights = np.floor(points) + around, _cubic(np.abs(around - fractions), -0.5 if centered else -0.75)
    return _normalized_inside(pixels, weights, old) if centered else _Taps(pixels, weights)


def _area_taps(old: int, new: int, attrs: Mapping[str, Any], numbers: Sequence[Any]) -> _Taps:
    step = pixel_step(old, new, read_attributes(Alignment, attrs).align_corners)
    if step == 0:
        return _Taps(np.zeros((new, 1)), np.ones((new, 1)))
    edges = np.arange(new + 1, dtype=np.float32)[:, None] * step
    starts, ends = edges[:-1], edges[1:]
    pixels = np.floor(starts) + np.arange(int((np.ceil(ends) - np.floor(starts)).max()))
    return _Taps(pixels, np.maximum(np.minimum(pixels + 1, ends) - np.maximum(pixels, starts), 0) / step)


def _filter_name(attrs: Mapping[str, Any]) -> str:
    name: str = attrs.get("kernel_type", "lanczos3").lower()
    if name not in _FILTERS:
        raise InvalidNode(f"its kernel_type must be one of {', '.join(_FILTERS)}")
    return name


def _filter_taps(old: int, new: int, attrs: Mapping[str, Any], numbers: Sequence[Any]) -> _Taps:
    scale, translation = numbers
    if not scale > 0:
        raise InvalidNode("its scale must be positive")
    radius, weight_at = _FILTERS[_filter_name(attrs)]
    step = np.float32(1) / scale
    width = max(step, np.float32(1)) if attrs.get("antialias", True) else np.float32(1)
    points = (np.arange(new, dtype=np.float32)[:, None] + 0.5) * step - step * translation
    first, last = np.ceil(points - radius * width - 0.5), np.floor(points + radius * width - 0.5)
    first, last = first.clip(0, old - 1), last.clip(0, old - 1)
    pixels = first + np.arange(int((last - first).max()) + 1, dtype=np.float32)
    weights = weight_at(np.abs((pixels + 0.5 - points) * (np.float32(1) / width)))
    return _normalized_inside(pixels, weights * (pixels <= last) * ((points >= 0) & (points <= old)), old)


def _taps_at_run_time(
    b: Builder, name: str, old: Value, new: Value, attrs: Mapping[str, Any], numbers: list[Value]
) -> tuple[Value, Value]:
    if name == "ScaleAndTranslate":
        # The box filter has a weight of 0.5 exactly at its edge, which an interpolated table cannot represent.
        if _filter_name(attrs) == "box":
            raise UnknownSize
        radius, weight_at = _FILTERS[_filter_name(attrs)]
        return runtime_taps.filter_taps(b, old, new, numbers, attrs.get("antialias", True), radius, weight_at)
    alignment = read_attributes(Alignment, attrs)
    if name == "ResizeBicubic":
        sharpness = -0.5 if alignment.half_pixel_centers else -0.75
        return runtime_taps.bicubic_taps(b, old, new, alignment, lambda x: _cubic(x, sharpness))
    if alignment.align_corners:
        raise UnknownSize
    return runtime_taps.area_taps(b, old, new)


def _resampler(name: str, rule: _Rule) -> None:
    def taps(axis: int, old: int, size: Array, vectors: Sequence[Array], attrs: Mapping[str, Any]) -> _Taps:
        if (needed := _TAP_BYTES_PER_PIXEL * max(old, int(size[axis - 1]))) > MAX_EVALUATED_BYTES:
            raise TooLarge(needed)
        pixels, weights = rule(old, int(size[axis - 1]), attrs, [vector[axis - 1] for vector in vectors])
        return _Taps(pixels.clip(0, old - 1).astype(np.int32), weights.astype(np.float32))

    @kernel(name)
    def compute(x: Array, size: Array, *vectors: Array, **attrs: Any) -> Array:
        x = x.astype(np.float32, copy=False)
        for axis in (1, 2):
            pixels, weights = taps(axis, x.shape[axis], size, vectors, attrs)
            if (needed := 4 * len(pixels) * x.shape[axis]) > MAX_EVALUATED_BYTES:
                raise TooLarge(needed)
            matrix = np.zeros((len(pixels), x.shape[axis]), np.float32)
            np.add.at(matrix, (np.arange(len(pixels))[:, None], pixels), weights)
            x = np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)
        return x

    @shape_rule(name)
    def shape(x: Value, size: Value, *vectors: Value) -> Shape:
        return resized_shape(x, size)

    @decomposition(name)
    def gather_and_sum(b: Builder, x: Value, size: Value, *vectors: Value, **attrs: Any) -> Value:
        x = b.cast(x, FLOAT32)
        for axis, old in enumerate(ranked_shape(x, 4)[1:3], 1):
            if isinstance(old, int) and all(given.constant is not None for given in (size, *vectors)):
                known = taps(axis, old, size.array, [vector.array for vector in vectors], attrs)
                pixels, weights = b.constant(known.pixels), b.constant(known.weights)
            else:
                length = b.value(old, FLOAT32)
                new, *numbers = (b.cast(b.tf.GatherV2(given, axis - 1, 0), FLOAT32) for given in (size, *vectors))
                pixels, weights = _taps_at_run_time(b, name, length, new, attrs, numbers)
                pixels = b.cast(b.tf.Minimum(b.tf.Relu(pixels), b.tf.Sub(length, 1.0)), INT32)
            for _ in range(3 - axis):
                weights = b.tf.ExpandDims(weights, -1)
            x = b.tf.Sum(b.tf.Mul(b.tf.GatherV2(x, pixels, axis), weights), [axis + 1])
        return x


_resampler("ResizeBicubic", _bicubic_taps)
_resampler("ResizeArea", _area_taps)
_resampler("ScaleAndTranslate", _filter_taps)
