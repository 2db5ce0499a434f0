"""Convolutions in two and three dimensions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Product, Weights, both, declare, typed
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.declarations import HYBRID, QUANTIZED, has_channel_scales, layer
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.windows import Window, ranked_shape
from tflite_exporter.operators.tf.nn.patches import gather_windows
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, known_sizes, product, unify
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT4, INT8, INT16, Array
from tflite_exporter.schema.ir.graph import Node, Value

# The kernel copies its windows into a matrix of about this many elements at a time, which stays in the cache.
_PATCH_ELEMENTS = 2**19
_MANY_CHANNELS = 256


def _is_grouped(node: Node) -> bool:
    image, weights = (known_sizes(value.shape) for value in node.inputs[:2])
    return bool(image and weights and (image[3] or 1) != (weights[3] or 1))


def _is_dilated(node: Node) -> bool:
    return any(node.attrs[name] != 1 for name in ("dilation_h_factor", "dilation_w_factor"))


declare(
    layer(
        "CONV_2D",
        "Conv2DOptions",
        Weights(1, 2, 0, Product.CONVOLUTION),
        (8, typed(INT16, INT8, INT16)),
        (6, _is_grouped),
        (3, typed(INT8, INT8, INT8)),
        (7, typed(INT8, INT4, INT8)),
        (5, both(HYBRID, has_channel_scales(0))),
        (2, HYBRID),
        quantized=QUANTIZED,
    ),
    layer(
        "DEPTHWISE_CONV_2D",
        "DepthwiseConv2DOptions",
        Weights(1, 2, 3, Product.DEPTHWISE),
        (6, both(HYBRID, has_channel_scales(3))),
        (4, HYBRID),
        (3, typed(INT8, INT8, INT8)),
        (7, typed(INT8, INT4, INT8)),
        (2, _is_dilated),
        quantized=QUANTIZED,
    ),
    layer("CONV_3D", "Conv3DOptions", Weights(1, 2, 4)),
)


def count_groups(channels: Size, weights: Shape) -> int:
    """Unknown sizes count as one group."""
    per_group, filters = weights[-2:]
    if isinstance(channels, Dim) or isinstance(per_group, Dim):
        return 1
    if not channels or not per_group or channels % per_group:
        raise InvalidNode(f"its input has {channels} channels, but its filter is for {per_group}")
    groups = channels // per_group
    if not isinstance(filters, Dim) and filters % groups:
        raise InvalidNode(f"its {filters} filters do not divide into {groups} groups")
    return groups


def window_options(window: Window) -> dict[str, Any]:
    """The options that all convolution builtins but TRANSPOSE_CONV have."""
    options: dict[str, Any] = {"padding": window.padding}
    for axis, stride, dilation in zip("whd", window.strides[::-1], window.dilations[::-1], strict=False):
        options |= {f"stride_{axis}": stride, f"dilation_{axis}_factor": dilation}
    return options


@kernel("Conv2D", "Conv3D")
def _convolve(x: Array, weights: Array, **attrs: Any) -> Array:
    window = Window.of(weights.shape[:-2], attrs)
    x, weights = widened(x).transpose(window.layout.inward), widened(weights)
    groups = count_groups(x.shape[-1], weights.shape)
    patches = window.slide(x)
    if groups > 1 and weights.shape[-2] == 1:
        result = _per_channel(patches, weights.reshape(*weights.shape[:-2], groups, -1))
    elif groups == 1:
        result = _patch_products(patches, weights)
    else:
        parts = [
            _patch_products(part, filters)
            for part, filters in zip(np.split(patches, groups, -1), np.split(weights, groups, -1), strict=True)
        ]
        result = np.concatenate(parts, -1)
    return result.transpose(window.layout.outward)


def _patch_products(patches: Array, weights: Array) -> Array:
    matrix = weights.reshape(math.prod(weights.shape[:-1]), weights.shape[-1])
    result = np.empty((*patches.shape[: weights.ndim - 1], matrix.shape[1]), patches.dtype)
    if not result.size:
        return result
    rows = max(1, _PATCH_ELEMENTS // math.prod(patches.shape[2:]))
    images = max(1, rows // patches.shape[1])
    for image in range(0, len(patches), images):
        for row in range(0, patches.shape[1], rows):
            block = np.s_[image : image + images, row : row + rows]
            # A block is whole images or rows of one, so its part of the result is a view.
            np.matmul(patches[block].reshape(-1, len(matrix)), matrix, out=result[block].reshape(-1, matrix.shape[1]))
    return result


def _per_channel(patches: Array, weights: Array) -> Array:
    parts = [_weighted_sums(patches, filters) for filters in np.moveaxis(weights, -1, 0)]
    if len(parts) == 1:
        return parts[0]
    return np.stack(parts, -1).reshape(*parts[0].shape[:-1], math.prod(weights.shape[-2:]))


def _weighted_sums(patches: Array, filters: Array) -> Array:
    """`filters` has one for each channel. NumPy is slow on short rows, so a row of pixels becomes one if it can."""
    taps = "ijk"[: filters.ndim - 1]
    *outer, width = patches.shape[: filters.ndim]
    channels = filters.shape[-1]
    if channels < _MANY_CHANNELS and patches.strides[len(outer)] == channels * patches.strides[-1]:
        patches = np.moveaxis(patches, len(outer), -2).reshape(*outer, *filters.shape[:-1], width * channels)
        filters = np.tile(filters, width)
    sums: Array = np.einsum(f"...{taps}c,{taps}c->...c", patches, filters)
    return sums.reshape(*outer, width, channels)


@kernel("DepthwiseConv2dNative")
def _convolve_depthwise(x: Array, weights: Array, **attrs: Any) -> Array:
    window = Window.of(weights.shape[:-2], attrs)
    x = widened(x).transpose(window.layout.inward)
    unify(x.shape[-1], weights.shape[2], "the channels of the input and of the filter,")
    return _per_channel(window.slide(x), widened(weights)).transpose(window.layout.outward)


def _convolution(name: str, rank: int, *, depthwise: bool = False) -> None:
    @shape_rule(name)
    def shape(x: Value, weights: Value, **attrs: Any) -> Shape:
        filters = ranked_shape(weights, rank, "filter")
        window = Window.of(filters[:-2], attrs)
        batch, *spatial, channels = window.layout.shape_of(x)
        if depthwise:
            depth = unify(channels, filters[-2], "the channels of the input and of the filter,") * filters[-1]
        else:
            count_groups(channels, filters)
            depth = filters[-1]
        return window.layout.from_last((batch, *window.output(spatial), depth))

    @decomposition(name)
    def make_plain(b: Builder, x: Value, weights: Value, **attrs: Any) -> Value | None:
        window = Window.of(ranked_shape(weights, rank)[:-2], attrs)
        return None if window.is_plain else window.build_plain(b, name, x, weights, dilations=(1, *window.dilations, 1))


_convolution("Conv2D", 4)
_convolution("DepthwiseConv2dNative", 4, depthwise=True)
_convolution("Conv3D", 5)


def _zero_bias(b: Lowerer, size: Size) -> Value:
    return b.tf.Fill([size], 0.0) if isinstance(size, Dim) else b.constant(np.zeros(size, np.float32))


def _group_by_group(b: Lowerer, name: str, x: Value, weights: Value, groups: int, attrs: dict[str, Any]) -> Value:
    pairs = zip(*(b.op("Split", -1, whole, num_split=groups) for whole in (x, weights)), strict=True)
    return b.tf.ConcatV2(*(b.op(name, *pair, **attrs)[0] for pair in pairs), -1)


@lowering("Conv2D")
def _lower_conv_2d(b: Lowerer, x: Value, weights: Value, **attrs: Any) -> Value:
    height, width, per_group, filters = shape = ranked_shape(weights, 4)
    groups = count_groups(ranked_shape(x, 4)[3], shape)
    if x.dtype.is_integer and groups > 1:
        return _group_by_group(b, "Conv2D", x, weights, groups, attrs)
    if x.dtype.is_integer:
        windows = gather_windows(b, x, Window.of(shape[:2], attrs), 0)
        rows = b.tf.Reshape(windows, [*windows.dims[:3], product(shape[:3])])
        return b.tf.BatchMatMulV2(rows, b.tf.Reshape(weights, [product(shape[:3]), filters]))
    if groups > 1 and per_group == 1:
        return _depthwise(b, x, weights, (height, width, groups, filters // groups), attrs)
    weights = b.tf.Transpose(b.cast(weights, FLOAT32), [3, 0, 1, 2])
    return b.builtin("CONV_2D", x, weights, _zero_bias(b, filters), **window_options(Window.of(shape[:2], attrs)))


@lowering("DepthwiseConv2dNative")
def _lower_depthwise(b: Lowerer, x: Value, weights: Value, **attrs: Any) -> Value:
    return _depthwise(b, x, weights, weights.dims, attrs)


def _depthwise(b: Lowerer, x: Value, weights: Value, shape: Shape, attrs: dict[str, Any]) -> Value:
    height, width, channels, multiplier = shape
    weights = b.tf.Reshape(b.cast(weights, FLOAT32), [1, height, width, channels * multiplier])
    options = window_options(Window.of((height, width), attrs))
    bias = _zero_bias(b, channels * multiplier)
    return b.builtin("DEPTHWISE_CONV_2D", x, weights, bias, depth_multiplier=int(multiplier), **options)


@lowering("Conv3D")
def _lower_conv_3d(b: Lowerer, x: Value, weights: Value, **attrs: Any) -> Value:
    shape = ranked_shape(weights, 5)
    groups = count_groups(ranked_shape(x, 5)[4], shape)
    if groups > 1:
        return _group_by_group(b, "Conv3D", x, weights, groups, attrs)
    window = Window.of(shape[:3], attrs)
    window.check_defined_in_3d(ranked_shape(x, 5)[1:4])
    options = window_options(window)
    return b.builtin("CONV_3D", x, b.cast(weights, FLOAT32), _zero_bias(b, shape[4]), **options)


@kernel("Conv")
def _convolve_batches(x: Array, weights: Array, *, batch_dims: int = 1, **attrs: Any) -> Array:
    images = x.reshape(math.prod(x.shape[:batch_dims]), *x.shape[batch_dims:])
    result = _convolve(images, weights, **attrs)
    return result.reshape(*x.shape[:batch_dims], *result.shape[1:])


@decomposition("Conv")
def _choose_convolution(b: Builder, x: Value, weights: Value, *, batch_dims: int = 1, **attrs: Any) -> Value:
    if weights.rank not in (4, 5):
        raise InvalidNode(f"its filter must have 4 or 5 dimensions, not {weights.rank}")
    window = Window.of(weights.dims[:-2], attrs)
    batches = x.dims[:batch_dims]
    images = b.tf.Reshape(x, [product(batches), *x.dims[batch_dims:]])
    result = window.build_plain(b, f"Conv{weights.rank - 2}D", images, weights, dilations=(1, *window.dilations, 1))
    return b.tf.Reshape(result, [*batches, *result.dims[1:]])
