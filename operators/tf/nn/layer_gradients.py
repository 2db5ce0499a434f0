"""Gradients of layers, from biases and filters to pools and batch normalization, for training and Grad-CAM."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel, run_kernel_of, shape_rule
from tflite_exporter.operators.support.attributes import read_attributes, required
from tflite_exporter.operators.support.precision import lowest, widened
from tflite_exporter.operators.support.shapes import elements, same_shape, shape_in
from tflite_exporter.operators.support.windows import DataFormat, Window, ranked_shape, with_rank
from tflite_exporter.operators.tf.image.resize import Alignment
from tflite_exporter.operators.tf.nn.activations import SELU_ALPHA, SELU_SCALE
from tflite_exporter.operators.tf.nn.convolution import count_groups
from tflite_exporter.operators.tf.nn.normalization import BatchNorm, channel_axis
from tflite_exporter.operators.tf.nn.patches import gather_windows
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Shape, Size, may_equal, product, shape_text
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, Array
from tflite_exporter.schema.ir.graph import Value


def _other_axes(rank: int, data_format: str) -> list[int]:
    return [axis for axis in range(rank) if axis != channel_axis(data_format) % rank]


@kernel("BiasAddGrad")
def _bias_gradient(gradient: Array, *, data_format: str = "NHWC") -> Array:
    return np.asarray(widened(gradient).sum(tuple(_other_axes(gradient.ndim, data_format))))


@decomposition("BiasAddGrad")
def _sum_for_bias(b: Builder, gradient: Value, *, data_format: str = "NHWC") -> Value:
    return b.tf.Sum(gradient, _other_axes(gradient.rank, data_format))


@kernel("SeluGrad")
def _selu_gradient(gradient: Array, y: Array) -> Array:
    return np.asarray(widened(gradient) * np.where(y < 0, widened(y) + SELU_SCALE * SELU_ALPHA, SELU_SCALE))


@decomposition("SeluGrad")
def _scale_by_selu_slope(b: Builder, gradient: Value, y: Value) -> Value:
    return b.tf.Mul(gradient, b.tf.SelectV2(b.tf.Less(y, 0), b.tf.AddV2(y, SELU_SCALE * SELU_ALPHA), SELU_SCALE))


def _check_gradient(window: Window, x: Shape, gradient: Shape, channels: Size) -> None:
    """Both shapes have their channels last."""
    expected = (x[0], *window.output(x[1:-1]), channels)
    if not all(map(may_equal, gradient, expected)):
        raise InvalidNode(f"its gradient must have the shape {shape_text(expected)}, not {shape_text(gradient)}")


def _filter_gradient(name: str, rank: int, *, depthwise: bool = False) -> None:
    shape_rule(name)(shape_in(1))

    def grouped(sizes: Sequence[Size]) -> Shape:
        """A depthwise filter has the elements of one with a group for each channel."""
        return (*sizes[:-2], 1, sizes[-2] * sizes[-1]) if depthwise else tuple(sizes)

    @kernel(name)
    def compute(x: Array, sizes: Array, gradient: Array, **attrs: Any) -> Array:
        shape = grouped(sizes.tolist())
        window = Window.of(shape[:-2], attrs)
        x, gradient = (widened(each).transpose(window.layout.inward) for each in (x, gradient))
        _check_gradient(window, x.shape, gradient.shape, shape[-1])
        groups, positions = count_groups(x.shape[-1], shape), list(range(rank - 1))
        pairs = zip(np.split(window.slide(x), groups, -1), np.split(gradient, groups, -1), strict=True)
        return np.concatenate([np.tensordot(*pair, (positions, positions)) for pair in pairs], -1).reshape(sizes)

    @decomposition(name)
    def multiply_windows(b: Builder, x: Value, sizes: Value, gradient: Value, **attrs: Any) -> Value:
        tf, shape = b.tf, grouped(elements(sizes))
        window = Window.of(shape[:-2], attrs)
        x, gradient = (window.layout.enter(b, with_rank(b, each, rank)) for each in (x, gradient))
        _check_gradient(window, x.dims, gradient.dims, shape[-1])
        groups, taps = count_groups(x.dims[-1], shape), product(shape[:-2])
        per_group, filters = shape[-2], shape[-1] // groups
        windows = gather_windows(b, x, window, 0)
        if groups == 1:
            rows = tf.Reshape(windows, [-1, taps * per_group])
            return tf.Reshape(tf.MatMul(rows, tf.Reshape(gradient, [-1, filters]), transpose_a=True), sizes)
        rows = tf.Transpose(tf.Reshape(windows, [-1, taps, groups, per_group]), [2, 1, 3, 0])
        columns = tf.Transpose(tf.Reshape(gradient, [-1, groups, filters]), [1, 0, 2])
        products = tf.BatchMatMulV2(tf.Reshape(rows, [groups, taps * per_group, -1]), columns)
        return tf.Reshape(tf.Transpose(products, [1, 0, 2]), sizes)


_filter_gradient("Conv2DBackpropFilter", 4)
_filter_gradient("DepthwiseConv2dNativeBackpropFilter", 4, depthwise=True)
_filter_gradient("Conv3DBackpropFilterV2", 5)


def _pool_window(rank: int, attrs: Mapping[str, Any]) -> Window:
    return Window.of(DataFormat.of(rank, attrs).spatial(required(attrs, "ksize"), "ksize", 1), attrs)


def _add_to_windows(window: Window, shape: Shape, shares: Array) -> Array:
    """The reverse of `window.slide`: each element of the input gets the sum of its shares in all windows."""
    size = math.prod(map(int, shape))
    positions = window.slide(np.arange(size).reshape(tuple(map(int, shape))), size)
    sums = np.bincount(positions.ravel(), np.broadcast_to(shares, positions.shape).ravel(), size + 1)
    return sums[:size].reshape(tuple(map(int, shape))).transpose(window.layout.outward)


shape_rule("MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad")(same_shape)


@kernel("MaxPoolGrad", "MaxPool3DGrad")
def _max_pool_gradient(x: Array, pooled: Array, gradient: Array, **attrs: Any) -> Array:
    """Of equal elements in a window, the first gets the gradient."""
    window = _pool_window(x.ndim, attrs)
    x, gradient = (widened(each).transpose(window.layout.inward) for each in (x, gradient))
    _check_gradient(window, x.shape, gradient.shape, x.shape[-1])
    windows = window.slide(x, lowest(x.dtype))
    taps = math.prod(map(int, window.sizes))
    winners = windows.reshape(*gradient.shape[:-1], taps, x.shape[-1]).argmax(-2)
    shares = np.where(winners[..., None, :] == np.arange(taps)[:, None], gradient[..., None, :], 0)
    return _add_to_windows(window, x.shape, shares.reshape(windows.shape))


def _route_to_maxima(b: Builder, x: Value, gradient: Value, window: Window) -> Value:
    tf = b.tf
    x, gradient = (window.layout.enter(b, with_rank(b, each, window.layout.rank)) for each in (x, gradient))
    batch, *spatial, channels = x.dims
    _check_gradient(window, x.dims, gradient.dims, channels)
    pixels, count, taps = product(spatial), product(window.output(spatial)), product(window.sizes)
    windows = tf.Reshape(gather_windows(b, x, window, lowest(x.dtype.numpy)), [batch, count, taps, channels])
    winners = tf.AddV2(tf.ArgMax(windows, 2, output_type=INT32), tf.Reshape(tf.Range(0, count * taps, taps), [-1, 1]))
    offsets = tf.Reshape(tf.Range(0, pixels * channels, channels), [1, *spatial, 1])
    index = tf.GatherV2(tf.Reshape(gather_windows(b, offsets, window, 0), [-1]), winners, 0)
    images = tf.Reshape(tf.Mul(tf.Range(0, batch, 1), pixels * channels), [-1, 1, 1])
    index = tf.AddV2(index, tf.AddV2(images, tf.Range(0, channels, 1)))
    sums = tf.ScatterNd(tf.Reshape(index, [-1, 1]), tf.Reshape(gradient, [-1]), [product(x.dims)])
    return window.layout.leave(b, tf.Reshape(sums, list(x.dims)))


@decomposition("MaxPoolGrad", "MaxPool3DGrad")
def _decompose_max_pool_gradient(b: Builder, x: Value, pooled: Value, gradient: Value, **attrs: Any) -> Value:
    return _route_to_maxima(b, x, gradient, _pool_window(len(required(attrs, "ksize")), attrs))


@kernel("MaxPoolGradV2")
def _max_pool_gradient_v2(
    x: Array, pooled: Array, gradient: Array, ksize: Array, strides: Array, /, **attrs: Any
) -> Array:
    return _max_pool_gradient(x, pooled, gradient, **{**attrs, "ksize": ksize.tolist(), "strides": strides.tolist()})


@decomposition("MaxPoolGradV2")
def _decompose_max_pool_gradient_v2(
    b: Builder, x: Value, pooled: Value, gradient: Value, ksize: Value, strides: Value, /, **attrs: Any
) -> Value:
    return _route_to_maxima(
        b, x, gradient, _pool_window(4, {**attrs, "ksize": ksize.ints(), "strides": strides.ints()})
    )


def _linear_gradient(b: Builder, gradient: Value, axis: int, weights: Value) -> Value:
    """The gradient of a linear map along one axis. `weights[i, j]` is the share of input i in output j."""
    before, size, after = gradient.dims[:axis], gradient.dims[axis], gradient.dims[axis + 1 :]
    rows = b.tf.Reshape(gradient, [product(before), size, product(after)])
    spread = b.tf.BatchMatMulV2(b.cast(weights, gradient.dtype), rows)
    return b.tf.Reshape(spread, [*before, weights.dims[0], *after])


def _identity(b: Builder, size: Size) -> Value:
    return b.tf.OneHot(b.tf.Range(0, size, 1), size, 1.0, 0.0)


shape_rule("AvgPoolGrad", "AvgPool3DGrad")(shape_in(0))


@kernel("AvgPoolGrad", "AvgPool3DGrad")
def _average_pool_gradient(sizes: Array, gradient: Array, **attrs: Any) -> Array:
    window = _pool_window(gradient.ndim, attrs)
    shape = window.layout.to_last(sizes.tolist(), "input")
    gradient = widened(gradient).transpose(window.layout.inward)
    _check_gradient(window, shape, gradient.shape, shape[-1])
    taps = tuple(range(gradient.ndim - 1, 2 * gradient.ndim - 3))
    counts = window.slide(np.ones((1, *shape[1:-1], 1))).sum(taps)
    return _add_to_windows(window, shape, np.expand_dims(gradient / counts, taps))


@decomposition("AvgPoolGrad", "AvgPool3DGrad")
def _share_among_windows(b: Builder, sizes: Value, gradient: Value, **attrs: Any) -> Value:
    tf, window = b.tf, _pool_window(len(required(attrs, "ksize")), attrs)
    shape = window.layout.to_last(elements(sizes), "input")
    gradient = window.layout.enter(b, with_rank(b, gradient, len(shape)))
    _check_gradient(window, shape, gradient.dims, shape[-1])
    spatial = shape[1:-1]
    for axis, (count, (before, _)) in enumerate(zip(window.output(spatial), window.pads(spatial), strict=True)):
        starts = tf.Sub(tf.Mul(tf.Range(0, count, 1), window.strides[axis]), before)
        taps = tf.Sub(tf.Reshape(tf.Range(0, spatial[axis], 1), [-1, 1]), starts)
        inside = b.cast(tf.LogicalAnd(tf.GreaterEqual(taps, 0), tf.Less(taps, window.sizes[axis])), FLOAT32)
        gradient = _linear_gradient(b, gradient, axis + 1, tf.RealDiv(inside, tf.Sum(inside, [0])))
    return window.layout.leave(b, gradient)


def _linear_gradient_array(gradient: Array, axis: int, weights: Array) -> Array:
    return np.moveaxis(np.tensordot(weights, widened(gradient), (1, axis)), 0, axis)


def _resize_gradient(name: str, of_array: Callable[[Array], Any], of_value: Callable[[Value], Sequence[Size]]) -> None:
    """Register the gradient of a resize. Resizing an identity matrix gives the weights of the linear map.

    `of_array` and `of_value` find the original image's height and width in the operator's second input.
    """

    @kernel(f"{name}Grad")
    def compute(gradient: Array, original: Array, **attrs: Any) -> Array:
        for axis, size in enumerate(of_array(original), 1):
            weights = run_kernel_of(name, attrs, np.eye(size).reshape(size, size, 1, 1), [gradient.shape[axis], 1])
            gradient = _linear_gradient_array(gradient, axis, weights[:, :, 0, 0])
        return gradient

    @decomposition(f"{name}Grad")
    def spread(b: Builder, gradient: Value, original: Value, **attrs: Any) -> Value:
        gradient, alignment = with_rank(b, gradient, 4), read_attributes(Alignment, attrs)._asdict()
        for axis, size in enumerate(of_value(original), 1):
            count = gradient.dims[axis]
            (weights,) = b.op(name, b.tf.Reshape(_identity(b, size), [size, size, 1, 1]), [count, 1], **alignment)
            gradient = _linear_gradient(b, gradient, axis, b.tf.Reshape(weights, [size, count]))
        return b.cast(gradient, attrs["T"])


_resize_gradient("ResizeBilinear", lambda image: image.shape[1:3], lambda image: ranked_shape(image, 4)[1:3])
_resize_gradient("ResizeNearestNeighbor", lambda size: size.tolist(), elements)


@kernel("MirrorPadGrad")
def _mirror_pad_gradient(gradient: Array, paddings: Array, *, mode: str) -> Array:
    for axis, pair in enumerate(paddings.tolist()):
        identity = np.eye(gradient.shape[axis] - sum(pair))
        gradient = _linear_gradient_array(
            gradient, axis, run_kernel_of("MirrorPad", {"mode": mode}, identity, [[0, 0], pair])
        )
    return gradient


@decomposition("MirrorPadGrad")
def _fold_borders(b: Builder, gradient: Value, paddings: Value, *, mode: str) -> Value:
    for axis, pair in enumerate(paddings.array.tolist()):
        if any(pair):
            weights = b.tf.MirrorPad(_identity(b, gradient.dims[axis] - sum(pair)), [[0, 0], pair], mode=mode)
            gradient = _linear_gradient(b, gradient, axis, weights)
    return gradient


@kernel("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def _batch_norm_gradient(gradient: Array, x: Array, *vectors: Array, **attrs: Any) -> list[Array]:
    """The vectors are the scale, and the mean and the variance that the forward step used."""
    norm = read_attributes(BatchNorm, attrs)
    others = tuple(_other_axes(x.ndim, norm.data_format))
    scale, mean, variance = (np.expand_dims(vector, others) for vector in vectors[:3])
    gradient, deviation = widened(gradient), np.sqrt(variance + norm.epsilon)
    normal = (widened(x) - mean) / deviation
    result = gradient
    if norm.is_training:
        result = (
            result - gradient.mean(others, keepdims=True) - normal * (gradient * normal).mean(others, keepdims=True)
        )
    return [result * scale / deviation, (gradient * normal).sum(others), gradient.sum(others), np.zeros(0), np.zeros(0)]


@decomposition("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def _decompose_batch_norm_gradient(b: Builder, gradient: Value, x: Value, *vectors: Value, **attrs: Any) -> list[Value]:
    tf, norm, (scale, mean, variance) = b.tf, read_attributes(BatchNorm, attrs), vectors[:3]
    others = _other_axes(x.rank, norm.data_format)

    def along_channels(vector: Value) -> Value:
        return tf.Reshape(vector, [1 if axis in others else -1 for axis in range(x.rank)])

    gradient, factor = b.cast(gradient, scale.dtype), tf.Rsqrt(tf.AddV2(variance, norm.epsilon))
    normal = tf.Mul(tf.Sub(b.cast(x, scale.dtype), along_channels(mean)), along_channels(factor))
    for_scale, for_offset = tf.Sum(tf.Mul(gradient, normal), others), tf.Sum(gradient, others)
    if norm.is_training:
        count = b.value(product(x.dims[axis] for axis in others), scale.dtype)
        slope, shift = (along_channels(tf.RealDiv(total, count)) for total in (for_scale, for_offset))
        gradient = tf.Sub(gradient, tf.AddV2(tf.Mul(normal, slope), shift))
    unused = b.constant(np.zeros(0), scale.dtype)
    return [
        b.cast(tf.Mul(gradient, along_channels(tf.Mul(scale, factor))), x.dtype),
        for_scale,
        for_offset,
        unused,
        unused,
    ]
