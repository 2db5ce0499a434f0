"""Pools, and the operators that put windows back into an image."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

from tflite_exporter.operators.onnx.indices import as_indices, is_nonnegative
from tflite_exporter.operators.onnx.table import Flags, Ints, operator
from tflite_exporter.operators.onnx.tensor import Tensor, arange, full, op, stack, tensor, tf, where
from tflite_exporter.operators.onnx.windows import (
    Window,
    as_image,
    channels_first,
    channels_last,
    spatial_axes,
    window_of,
)
from tflite_exporter.operators.support.precision import lowest
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.schema.ir.dims import as_size, product
from tflite_exporter.schema.ir.dtypes import INT32, INT64


def _pool(name: str, x: Tensor, window: Window, padding: str) -> Tensor:
    attrs = {
        "ksize": window.tf_attribute(window.sizes),
        "strides": window.tf_attribute(window.strides),
        "padding": padding,
    }
    return as_image(lambda image: op(name + "3D" * (image.rank == 5), image, **attrs)[0], x)


def _is_unpadded(window: Window) -> bool:
    return all(pair == (0, 0) for pair in window.needed_pads)


@operator("MaxPool", forwards_to=window_of)
def _max_pool(x: Tensor, *, storage_order: int = 0, outputs: Flags, **attrs: Any) -> tuple[Tensor, ...]:
    window, image = window_of(x.shape[2:], **attrs).without_overhang(), channels_last(x)
    if max(window.dilations) > 1:
        y = reduce(tf.Maximum, window.taps(image, lowest(x.dtype.numpy)))
    elif window.is_same and not _is_unpadded(window):
        y = _pool("MaxPool", image, window, "SAME")
    else:
        # Delegates take only zeros as padding, and after a ReLU those do no harm.
        y = _pool("MaxPool", window.padded(image, 0 if is_nonnegative(x) else lowest(x.dtype.numpy)), window, "VALID")
    if not any(outputs[1:]):
        return (channels_first(y),)
    if storage_order:
        flat_indices = arange(x.size).reshape(*x.shape[:2], *x.shape[:1:-1]).transpose(0, 1, *reversed(spatial_axes(x)))
    else:
        flat_indices = arange(x.size).reshape(*x.shape)
    # The first of equal elements wins.
    found = full(y.shape, -1, INT32)
    for tap, tap_indices in reversed(
        list(zip(window.taps(image, 0), window.taps(channels_last(flat_indices), -1), strict=True))
    ):
        found = where(tap.equals(y) & (tap_indices >= 0), tap_indices, found)
    return channels_first(y), channels_first(found).cast(INT64)


def _window_means(image: Tensor, window: Window) -> Tensor:
    """The mean of each window. Padding is included in it, as zeros."""
    if max(window.dilations) > 1:
        return reduce(tf.AddV2, window.taps(image, 0)) * (1 / math.prod(window.sizes))
    return _pool("AvgPool", window.padded(image), window, "VALID")


@operator("AveragePool", forwards_to=window_of)
def average_pool(x: Tensor, *, count_include_pad: int = 0, **attrs: Any) -> Tensor:
    window, image = window_of(x.shape[2:], **attrs).without_overhang(), channels_last(x)
    if _is_unpadded(window):
        return channels_first(_window_means(image, window))
    excludes_padding = not count_include_pad or all(pair == (0, 0) for pair in window.pads)
    if window.is_same and excludes_padding and max(window.dilations) == 1:
        return channels_first(_pool("AvgPool", image, window, "SAME"))
    # Average over whole windows, then scale by the window's size over the number of elements that should count.
    corrections = []
    for axis, (before, after) in enumerate(window.pads):
        size, taps = window.spatial[axis], window.sizes[axis]
        positions = arange(window.output[axis])[:, None] * window.strides[axis] + arange(taps) * window.dilations[axis]
        counted = (
            positions < before + size + after
            if count_include_pad
            else (positions >= before) & (positions < before + size)
        )
        correction = taps / tf.Maximum(counted.cast(x.dtype).sum(1), 1)
        if not correction.known.is_all(1) and (window.overhang[axis] or not count_include_pad):
            corrections.append(correction.along(axis + 1, x.rank))
    y = _window_means(image, window)
    return channels_first(y * reduce(tf.Mul, corrections) if corrections else y)


@operator("LpPool", forwards_to=window_of)
def _lp_pool(x: Tensor, *, p: int = 2, **attrs: Any) -> Tensor:
    window = window_of(x.shape[2:], **attrs).without_overhang()
    return channels_first((_window_means(abs(channels_last(x)) ** p, window) * math.prod(window.sizes)) ** (1 / p))


@operator("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    return channels_first(channels_last(x).mean(*range(1, x.rank - 1), keep=True))


@operator("GlobalMaxPool")
def _global_max_pool(x: Tensor) -> Tensor:
    return channels_first(tf.Max(channels_last(x), list(range(1, x.rank - 1)), keep_dims=True))


@operator("GlobalLpPool")
def _global_lp_pool(x: Tensor, *, p: int = 2) -> Tensor:
    return (abs(x) ** p).sum(*spatial_axes(x), keep=True) ** (1 / p)


@operator("MaxUnpool", forwards_to=window_of)
def _max_unpool(x: Tensor, indices: Tensor, output_shape: Tensor | None, **attrs: Any) -> Tensor:
    """The indices are flat indices into the whole output, as in PyTorch and onnxruntime."""
    window = window_of(x.shape[2:], **attrs)
    axes = zip(window.spatial, window.strides, window.sizes, window.pads, strict=True)
    inferred = [*x.shape[:2], *((size - 1) * step + taps - sum(pair) for size, step, taps, pair in axes)]
    shape = as_indices(output_shape) if output_shape else tensor(inferred)
    zeros = full([tf.Prod(shape, [0])], 0, x.dtype)
    return tf.Reshape(tf.TensorScatterUpdate(zeros, as_indices(indices).reshape(-1, 1), x.reshape(-1)), shape)


@operator("Col2Im")
def _col_to_im(
    columns: Tensor,
    image_shape: Tensor,
    block_shape: Tensor,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    spatial = tuple(map(as_size, elements(image_shape.known)))
    window = window_of(spatial, kernel_shape=tuple(block_shape.ints()), strides=strides, dilations=dilations, pads=pads)
    pixels, taps = product(spatial), math.prod(window.sizes)
    # What falls on the padding is summed in one more pixel, which is dropped.
    targets = stack(window.taps(arange(pixels).reshape(1, *spatial, 1), pixels)).reshape(-1, 1)
    batch, channels = columns.shape[0], columns.shape[1] // taps
    rows = columns.reshape(batch * channels, taps * columns.shape[2]).transpose(1, 0)
    image = tf.ScatterNd(targets, rows, [pixels + 1, batch * channels])[:-1]
    return image.transpose(1, 0).reshape(batch, channels, *spatial)
