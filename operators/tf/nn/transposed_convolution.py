"""Transposed convolutions, which TensorFlow calls the gradients of convolutions with respect to their input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Weights, declare, option, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.declarations import QUANTIZED, layer
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.operators.support.windows import Window, ranked_shape
from tflite_exporter.operators.tf.nn.convolution import count_groups, window_options
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, is_static, may_equal, product, shape_text, unify
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8, INT32, Array
from tflite_exporter.schema.ir.graph import Value

_THIRD_INPUT = slice(2, 3)

declare(
    layer(
        "TRANSPOSE_CONV",
        "TransposeConvOptions",
        Weights(1, 3, 0),
        (4, option("fused_activation_function")),
        (3, lambda node: len(node.inputs) == 4),
        (2, takes(INT8, index=1)),
        data=_THIRD_INPUT,
        quantized=QUANTIZED,
    ),
    layer("CONV_3D_TRANSPOSE", "Conv3DOptions", Weights(1, 3, 3), data=_THIRD_INPUT),
)


def _result_shape(window: Window, sizes: Sequence[Size], filters: Shape, x: Shape, depthwise: bool) -> Shape:
    """The shape of the result, checked against that of the input. Both have their channels last."""
    if len(sizes) == 2 and len(x) == 4:
        sizes = window.layout.from_last((x[0], *sizes, filters[-2]))
    batch, *spatial, channels = window.layout.to_last(sizes, "input_sizes")
    if depthwise or isinstance(channels, Dim):
        channels = unify(filters[-2], channels, "the channels of the filter and of the result,")
    count_groups(channels, filters if not depthwise else (channels, 1))
    expected = (batch, *window.output(spatial), product(filters[-2:]) if depthwise else filters[-1])
    if not all(map(may_equal, x, expected)):
        raise InvalidNode(f"for the size of its result, its input must be {shape_text(expected)}, not {shape_text(x)}")
    return (unify(x[0], batch), *spatial, channels)


def _scatter_products(sizes: Array, weights: Array, x: Array, attrs: dict[str, Any], *, depthwise: bool) -> Array:
    window = Window.of(weights.shape[:-2], attrs)
    x, weights = np.ascontiguousarray(widened(x).transpose(window.layout.inward)), widened(weights)
    batch, *spatial, channels = map(int, _result_shape(window, sizes.tolist(), weights.shape, x.shape, depthwise))
    pads = [(int(before), int(after)) for before, after in window.pads(spatial)]
    padded = np.zeros((batch, *(size + sum(pad) for size, pad in zip(spatial, pads, strict=True)), channels), x.dtype)
    groups = channels if depthwise else channels // weights.shape[-2]
    pixels = x.reshape(-1, groups, x.shape[-1] // groups).swapaxes(0, 1)
    for tap, visited in window.taps(x.shape[1:-1]):
        filters = weights[tap][..., None] if depthwise else np.stack(np.split(weights[tap].T, groups))
        padded[visited] += (pixels @ filters).swapaxes(0, 1).reshape(*x.shape[:-1], channels)
    inside = [slice(before, before + size) for size, (before, _) in zip(spatial, pads, strict=True)]
    return padded[(slice(None), *inside)].transpose(window.layout.outward)


def _transposed(name: str, rank: int, *, depthwise: bool = False) -> None:
    @kernel(name)
    def compute(sizes: Array, weights: Array, x: Array, **attrs: Any) -> Array:
        return _scatter_products(sizes, weights, x, attrs, depthwise=depthwise)

    def window_and_shape(sizes: Value, weights: Value, x: Value, attrs: dict[str, Any]) -> tuple[Window, Shape]:
        filters = ranked_shape(weights, rank, "filter")
        window = Window.of(filters[:-2], attrs)
        given = elements(sizes) if is_static(sizes.shape) else [Dim(opaque=True) for _ in range(rank)]
        return window, _result_shape(window, given, filters, window.layout.shape_of(x), depthwise)

    @shape_rule(name)
    def shape(sizes: Value, weights: Value, x: Value, **attrs: Any) -> Shape:
        window, result = window_and_shape(sizes, weights, x, attrs)
        return window.layout.from_last(result)

    @decomposition(name)
    def make_plain(b: Builder, sizes: Value, weights: Value, x: Value, **attrs: Any) -> Value | None:
        """The builtins know nothing of layouts, explicit padding, groups or (in two dimensions) dilation."""
        window, result = window_and_shape(sizes, weights, x, attrs)
        groups = count_groups(result[-1], ranked_shape(weights, rank))
        if window.is_plain and max(window.dilations) == groups == 1 and not depthwise and sizes.shape != (2,):
            return None
        tf, x = b.tf, window.layout.enter(b, x)
        spatial = _spatial_sizes(b, window, sizes, result)
        padded = tf.AddV2(spatial, [sum(pair) for pair in window.explicit])
        weights = _dilate(b, weights, window)
        if depthwise:
            y = _depthwise_transposed(b, x, weights, padded, window, result[1:-1])
        else:
            sizes = tf.ConcatV2([x.dims[0]], padded, [weights.dims[-2]], 0)
            pairs = zip(*(b.op("Split", -1, whole, num_split=groups) for whole in (weights, x)), strict=True)
            parts = [b.op(name, sizes, filters, part, **window.plain_attrs())[0] for filters, part in pairs]
            y = tf.ConcatV2(*parts, -1) if groups > 1 else parts[0]
        if any(map(any, window.explicit)):
            begin, end = ([0, *(pair[side] * sign for pair in window.explicit)] for side, sign in ((0, 1), (1, -1)))
            open_ends = sum(1 << axis for axis, stop in enumerate(end) if not stop)
            y = tf.StridedSlice(y, begin, end, [1] * len(end), end_mask=open_ends)
        return window.layout.leave(b, y)


_transposed("Conv2DBackpropInput", 4)
_transposed("DepthwiseConv2dNativeBackpropInput", 4, depthwise=True)
_transposed("Conv3DBackpropInputV2", 5)


def _spatial_sizes(b: Builder, window: Window, sizes: Value, result: Shape) -> Value:
    if not any(isinstance(size, Dim) and size.opaque for size in result[1:-1]):
        return b.value(list(result[1:-1]))
    sizes = b.cast(sizes, INT32)
    return sizes if sizes.shape == (2,) else b.tf.Slice(sizes, [window.layout.inward[1]], [len(window.sizes)])


def _dilate(b: Builder, weights: Value, window: Window) -> Value:
    """The filter with zeros between its taps."""
    for axis, (dilation, extent) in enumerate(zip(window.dilations, window.extents, strict=True)):
        weights = _space_out(b, weights, axis, dilation)
        sizes = [extent if at == axis else -1 for at in range(weights.rank)]
        weights = b.tf.Slice(weights, [0] * weights.rank, sizes) if dilation > 1 else weights
    return weights


def _space_out(b: Builder, x: Value, axis: int, step: int) -> Value:
    """`x` with `step - 1` zeros after each element along an axis."""
    if step == 1:
        return x
    before, size, after = x.dims[:axis], x.dims[axis], x.dims[axis + 1 :]
    padded = b.tf.Pad(b.tf.Reshape(x, [product(before) * size, 1, product(after)]), [[0, 0], [0, step - 1], [0, 0]])
    return b.tf.Reshape(padded, [*before, size * step, *after])


def _depthwise_transposed(b: Builder, x: Value, weights: Value, sizes: Value, window: Window, spatial: Shape) -> Value:
    """A depthwise transposed convolution is a plain one, with the filter reversed, over the spaced-out input."""
    tf = b.tf
    height, width, channels, multiplier = weights.dims
    for axis, stride in enumerate(window.strides, 1):
        x = _space_out(b, x, axis, stride)
    x = tf.Pad(x, [(0, 0), (height - 1, height - 1), (width - 1, width - 1), (0, 0)])
    flipped = tf.Reshape(tf.ReverseV2(weights, [0, 1]), [height, width, channels * multiplier, 1])
    y = tf.DepthwiseConv2dNative(x, flipped, strides=(1, 1, 1, 1), padding="VALID")
    if multiplier != 1:
        y = tf.Sum(tf.Reshape(y, [*y.dims[:3], channels, multiplier]), [4])
    begin = [before for before, _ in window.pads(spatial)] if window.padding == "SAME" else [0, 0]
    return tf.Slice(y, [0, *begin, 0], tf.ConcatV2([-1], sizes, [-1], 0))


@lowering("Conv2DBackpropInput")
def _lower_2d(b: Lowerer, sizes: Value, weights: Value, x: Value, *, strides: Sequence[int], padding: str) -> Value:
    weights = b.tf.Transpose(b.cast(weights, FLOAT32), [2, 0, 1, 3])
    sizes = _fixed_if_known(b, sizes)
    return b.builtin("TRANSPOSE_CONV", sizes, weights, x, padding=padding, stride_h=strides[1], stride_w=strides[2])


@lowering("Conv3DBackpropInputV2")
def _lower_3d(b: Lowerer, sizes: Value, weights: Value, x: Value, **attrs: Any) -> Value:
    options = window_options(Window.of(ranked_shape(weights, 5)[:3], attrs))
    return b.builtin("CONV_3D_TRANSPOSE", _fixed_if_known(b, sizes), b.cast(weights, FLOAT32), x, **options)


def _fixed_if_known(b: Lowerer, sizes: Value) -> Value:
    shape = b.expected[0].dims
    return b.value(list(shape)) if is_static(shape) else b.cast(sizes, INT32)
