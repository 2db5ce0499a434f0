"""Operators that need every element of each window: patch extraction and morphological dilation."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel
from tflite_exporter.operators.support.attributes import required
from tflite_exporter.operators.support.precision import lowest, widened
from tflite_exporter.operators.support.windows import DataFormat, Window, ranked_shape, with_rank
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Shape, Size, lower_bound, product
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.limits import MAX_ELEMENTS


def gather_windows(b: Builder, x: Value, window: Window, fill: Any) -> Value:
    """The windows of a tensor that has its channels last, as [batch, *output, taps, channels]."""
    tf, x = b.tf, with_rank(b, x, window.layout.rank)
    batch, *spatial, channels = window.layout.shape_of(x)
    # An input that turns out a little shorter than a strided window gives no windows, where the formula gives -1.
    counts = [
        tf.Maximum(count, 0) if stride > 1 and lower_bound(count) < 0 else count
        for count, stride in zip(window.output(spatial), window.strides, strict=True)
    ]
    pads = window.pads(spatial)
    if math.prod(map(int, window.sizes)) > MAX_ELEMENTS:
        raise InvalidNode(
            f"its windows of {list(window.sizes)} are too large to gather within TFLite's limit of 2^31 - 1 elements; "
            "make them smaller"
        )
    if any(pair != (0, 0) for pair in pads):
        x = tf.PadV2(x, [(0, 0), *pads, (0, 0)], fill)
    # One spatial axis is gathered at a time. Its output positions are merged into the batch, and its taps into the
    # taps of the earlier axes.
    outer: Size | Value = batch
    taps = 1
    sizes = [size + before + after for size, (before, after) in zip(spatial, pads, strict=True)]
    for axis, (count, size) in enumerate(zip(counts, map(int, window.sizes), strict=True)):
        starts = tf.Reshape(tf.Mul(tf.Range(0, count, 1), window.strides[axis]), [-1, 1])
        visited = tf.AddV2(starts, np.arange(size, dtype=np.int32) * window.dilations[axis])
        x = tf.GatherV2(tf.Reshape(x, [outer, taps, sizes[axis], product(sizes[axis + 1 :]) * channels]), visited, 2)
        x = tf.Transpose(x, [0, 2, 1, 3, 4])
        outer, taps = tf.Mul(outer, count), taps * size
    return tf.Reshape(x, [batch, *counts, taps, channels])


def _window(sizes: Shape, attrs: Mapping[str, Any]) -> Window:
    return Window.of(sizes, {**attrs, "dilations": attrs.get("rates")})


def _patch_window(attrs: Mapping[str, Any]) -> Window:
    sizes = required(attrs, "ksizes")
    return _window(DataFormat(len(sizes), channels_first=False).spatial(sizes, "ksizes", 1), attrs)


@kernel("ExtractImagePatches", "ExtractVolumePatches")
def _extract_patches(x: Array, **attrs: Any) -> Array:
    patches = _patch_window(attrs).slide(x)
    return patches.reshape(*patches.shape[: x.ndim - 1], np.prod(patches.shape[x.ndim - 1 :]))


@decomposition("ExtractImagePatches", "ExtractVolumePatches")
def _gather_patches(b: Builder, x: Value, **attrs: Any) -> Value:
    window = _patch_window(attrs)
    side, spatial = window.strides[0], window.layout.shape_of(x)[1:-1]
    tiles = window.sizes == window.extents == window.strides == (side, side)
    if tiles and side > 1 and all(size % side == 0 for size in spatial):
        return b.tf.SpaceToDepth(x, block_size=side)
    windows = gather_windows(b, x, window, 0)
    return b.tf.Reshape(windows, [*windows.dims[:-2], product(windows.dims[-2:])])


def _lowest_finite(dtype: np.dtype[Any]) -> float:
    """What TensorFlow gives for a window that has only padding."""
    return lowest(dtype) if dtype.kind in "iu" else float(np.nextafter(np.array(-np.inf, dtype), np.array(0, dtype)))


@kernel("Dilation2D")
def _dilate(x: Array, weights: Array, **attrs: Any) -> Array:
    window, floor = _window(weights.shape[:2], attrs), _lowest_finite(x.dtype)
    x, weights = widened(x), widened(weights)
    windows, inside = window.slide(x), window.slide(np.ones_like(x, bool))
    result = np.full_like(windows[:, :, :, 0, 0], floor)
    for row, column in np.ndindex(*weights.shape[:2]):
        tap = np.s_[:, :, :, row, column]
        np.maximum(result, windows[tap] + weights[row, column], out=result, where=inside[tap])
    return result


@decomposition("Dilation2D")
def _largest_sums(b: Builder, x: Value, weights: Value, **attrs: Any) -> Value:
    height, width, channels = ranked_shape(weights, 3, "filter")
    window, floor = _window((height, width), attrs), _lowest_finite(x.dtype.numpy)
    sums = b.tf.AddV2(gather_windows(b, x, window, floor), b.tf.Reshape(weights, [height * width, channels]))
    if x.dtype is not FLOAT32 and window.padding == "SAME":
        # Only the lowest float32 is so large that adding a weight does not change it.
        inside = gather_windows(b, b.tf.Fill([1, *x.dims[1:3], 1], 1), window, 0)
        sums = b.tf.SelectV2(b.tf.Equal(inside, 1), sums, floor)
    return b.tf.Max(sums, [3])
