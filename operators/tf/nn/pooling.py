"""Maximum and average pooling in two and three dimensions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, Scale, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.attributes import required
from tflite_exporter.operators.support.declarations import ALL_INT16, INT8_IS_2, QUANTIZED
from tflite_exporter.operators.support.precision import lowest, widened
from tflite_exporter.operators.support.windows import DataFormat, Window, ranked_shape, with_rank
from tflite_exporter.operators.tf.nn.patches import gather_windows
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Shape, Size
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, INT64, Array, DType
from tflite_exporter.schema.ir.graph import Value

_AVERAGE = Builtin(
    "AVERAGE_POOL_2D",
    "Pool2DOptions",
    types=(FLOAT32,),
    versions=[(3, ALL_INT16), *INT8_IS_2],
    quantized=QUANTIZED,
    scale=Scale.SHARED,
    fuses_activation=True,
    homogeneous=True,
)
declare(_AVERAGE, _AVERAGE._replace(name="MAX_POOL_2D", selects=True))


def _window(rank: int, attrs: Mapping[str, Any], *, may_be_explicit: bool = False) -> Window:
    if attrs.get("padding") == "EXPLICIT" and not may_be_explicit:
        raise InvalidNode("of the pools, only MaxPool takes EXPLICIT padding")
    return Window.of(DataFormat.of(rank, attrs).spatial(required(attrs, "ksize"), "ksize", 1), attrs)


def _channel_window(attrs: Mapping[str, Any]) -> int:
    """MaxPool alone may pool runs of channels in place of pixels. This is their length, or 1."""
    ksize, strides = (DataFormat.of(4, attrs).to_last(required(attrs, name), name) for name in ("ksize", "strides"))
    return int(ksize[3]) if ksize == strides and ksize[:3] == (1, 1, 1) and ksize[3] > 0 else 1


def _combine(function: np.ufunc, window: Window, x: Array, fill: Any) -> Array:
    """A box is separable, so one axis is pooled at a time."""
    axes = range(len(window.sizes))
    for axis in axes:
        line = window._replace(
            sizes=tuple(window.sizes[at] if at == axis else 1 for at in axes),
            strides=tuple(window.strides[at] if at == axis else 1 for at in axes),
            explicit=tuple(window.explicit[at] if at == axis else (0, 0) for at in axes),
        )
        x = function.reduce(line.slide(x, fill), tuple(range(x.ndim - 1, x.ndim - 1 + len(axes))))
    return x


@kernel("MaxPool", "MaxPool3D")
def _max_pool(x: Array, **attrs: Any) -> Array:
    layout = DataFormat.of(x.ndim, attrs)
    x = widened(x).transpose(layout.inward)
    if x.ndim == 4 and (run := _channel_window(attrs)) > 1:
        result: Array = x.reshape(*x.shape[:3], x.shape[3] // run, run).max(-1)
    else:
        result = _combine(np.maximum, _window(x.ndim, attrs, may_be_explicit=True), x, lowest(x.dtype))
    return result.transpose(layout.outward)


@kernel("AvgPool", "AvgPool3D")
def _average_pool(x: Array, **attrs: Any) -> Array:
    window = _window(x.ndim, attrs)
    x = widened(x).transpose(window.layout.inward)
    counts = _combine(np.add, window, np.ones((1, *x.shape[1:-1], 1), x.dtype), 0)
    result: Array = _combine(np.add, window, x, 0) / counts
    return result.transpose(window.layout.outward)


def _pooled_shape(x: Value, window: Window) -> Shape:
    batch, *spatial, channels = window.layout.shape_of(x)
    return window.layout.from_last((batch, *window.output(spatial), channels))


@shape_rule("AvgPool", "MaxPoolWithArgmax")
def _pool_shape(x: Value, **attrs: Any) -> Shape:
    return _pooled_shape(x, _window(4, attrs))


@shape_rule("MaxPool")
def _max_pool_shape(x: Value, **attrs: Any) -> Shape | None:
    return _pooled_shape(x, _window(4, attrs, may_be_explicit=True)) if _channel_window(attrs) == 1 else None


def _plain_pool(b: Builder, name: str, x: Value, window: Window) -> Value | None:
    if window.is_plain:
        return None
    return window.build_plain(b, name, x, fill=lowest(x.dtype.numpy), ksize=(1, *window.sizes, 1))


@decomposition("AvgPool")
def _plain_average_pool(b: Builder, x: Value, **attrs: Any) -> Value | None:
    return _plain_pool(b, "AvgPool", x, _window(4, attrs))


@decomposition("MaxPool")
def _plain_max_pool(b: Builder, x: Value, **attrs: Any) -> Value | None:
    run = _channel_window(attrs)
    if run == 1:
        return _plain_pool(b, "MaxPool", x, _window(4, attrs, may_be_explicit=True))
    layout = DataFormat.of(4, attrs)
    *pixels, channels = layout.shape_of(x)
    return layout.leave(b, b.tf.Max(b.tf.Reshape(layout.enter(b, x), [*pixels, channels // run, run]), [4]))


@kernel("MaxPoolV2")
def _max_pool_v2(x: Array, ksize: Array, strides: Array, /, **attrs: Any) -> Array:
    return _max_pool(x, **{**attrs, "ksize": ksize.tolist(), "strides": strides.tolist()})


@decomposition("MaxPoolV2")
def _fixed_max_pool(
    b: Builder, x: Value, ksize: Value, strides: Value, *, padding: str, data_format: str = "NHWC"
) -> Value:
    return b.tf.MaxPool(x, ksize=ksize.ints(), strides=strides.ints(), padding=padding, data_format=data_format)


def _pool_2d(b: Lowerer, name: str, x: Value, window: Window) -> Value:
    (height, width), (stride_h, stride_w) = window.sizes, window.strides
    if (height, width, stride_h, stride_w) == (1, 1, 1, 1):
        return x
    if window.padding == "SAME":
        # A window this large covers the input wherever it stands, and XNNPACK takes memory for each of its taps.
        sizes = zip((height, width), ranked_shape(x, 4)[1:3], strict=True)
        height, width = (min(int(taps), 2 * size + 1) if isinstance(size, int) else taps for taps, size in sizes)
    return b.builtin(
        name, x, padding=window.padding, stride_h=stride_h, stride_w=stride_w, filter_height=height, filter_width=width
    )


@lowering("AvgPool")
def _lower_average_pool(b: Lowerer, x: Value, **attrs: Any) -> Value:
    return _pool_2d(b, "AVERAGE_POOL_2D", x, _window(4, attrs))


@lowering("MaxPool")
def _lower_max_pool(b: Lowerer, x: Value, **attrs: Any) -> Value:
    window = _window(4, attrs)
    if x.dtype in (INT32, INT64):
        # The builtin takes only floats, which do not hold these.
        return b.tf.Max(gather_windows(b, x, window, lowest(x.dtype.numpy)), [3])
    return _pool_2d(b, "MAX_POOL_2D", x, window)


def _pool_3d(name: str, pool_2d: str) -> None:
    @shape_rule(name)
    def shape(x: Value, **attrs: Any) -> Shape:
        return _pooled_shape(x, _window(5, attrs))

    @decomposition(name)
    def pool_planes_then_depth(b: Builder, x: Value, **attrs: Any) -> Value:
        window = _window(5, attrs)

        def pool(images: Value, sizes: Shape, strides: tuple[int, ...]) -> Value:
            return b.op(pool_2d, images, ksize=(1, *sizes, 1), strides=(1, *strides, 1), padding=window.padding)[0]

        x = window.layout.enter(b, with_rank(b, x, 5))
        batch, *spatial, channels = x.dims
        window.check_defined_in_3d(spatial)
        depth, height, width = window.output(spatial)
        x = pool(b.tf.Reshape(x, [batch * spatial[0], *spatial[1:], channels]), window.sizes[1:], window.strides[1:])
        x = b.tf.Reshape(x, [batch, spatial[0], height * width, channels])
        x = pool(x, (window.sizes[0], 1), (window.strides[0], 1))
        return window.layout.leave(b, b.tf.Reshape(x, [batch, depth, height, width, channels]))


_pool_3d("MaxPool3D", "MaxPool")
_pool_3d("AvgPool3D", "AvgPool")


@kernel("MaxPoolWithArgmax")
def _max_pool_with_argmax(x: Array, *, include_batch_in_index: bool = False, **attrs: Any) -> tuple[Array, Array]:
    window, x = _window(4, attrs), widened(x)
    largest = _combine(np.maximum, window, x, lowest(x.dtype))
    shape = x.shape if include_batch_in_index else (1, *x.shape[1:])
    positions = window.slide(np.arange(np.prod(shape)).reshape(shape), x.size)
    is_largest = window.slide(x) == largest[:, :, :, None, None]
    return largest, np.where(is_largest, positions, x.size).min((3, 4))


@decomposition("MaxPoolWithArgmax")
def _locate_maxima(
    b: Builder, x: Value, *, include_batch_in_index: bool = False, Targmax: DType = INT64, **attrs: Any
) -> list[Value]:
    tf, window, x = b.tf, _window(4, attrs), with_rank(b, x, 4)
    batch, height, width, channels = ranked_shape(x, 4)
    rows, columns = window.output((height, width))
    pixels = _window_pixels(b, window, height, width)
    taps = pixels.dims[1]
    windows = tf.GatherV2(tf.Reshape(x, [batch, height * width, channels]), pixels, 1)
    first_taps = tf.Reshape(tf.Range(0, rows * columns * taps, taps), [-1, 1])
    winners = tf.AddV2(tf.ArgMax(windows, 2, output_type=INT32), first_taps)
    index = tf.AddV2(tf.Mul(tf.GatherV2(tf.Reshape(pixels, [-1]), winners, 0), channels), tf.Range(0, channels, 1))
    if include_batch_in_index:
        index = tf.AddV2(index, tf.Reshape(tf.Mul(tf.Range(0, batch, 1), height * width * channels), [-1, 1, 1]))
    largest = tf.MaxPool(x, ksize=attrs["ksize"], **window.plain_attrs())
    return [largest, b.cast(tf.Reshape(index, [batch, rows, columns, channels]), Targmax)]


def _window_pixels(b: Builder, window: Window, height: Size, width: Size) -> Value:
    """The flat pixel numbers [windows, taps]. Padding repeats the nearest pixel, so that ties keep their order."""
    tf, spatial = b.tf, (height, width)
    counts, lines = window.output(spatial), []
    for axis, (before, _) in enumerate(window.pads(spatial)):
        starts = tf.Sub(tf.Mul(tf.Range(0, counts[axis], 1), window.strides[axis]), before)
        line = tf.AddV2(tf.Reshape(starts, [-1, 1]), np.arange(int(window.sizes[axis]), dtype=np.int32))
        lines.append(tf.Minimum(tf.Maximum(line, 0), spatial[axis] - 1))
    rows = tf.Reshape(tf.Mul(lines[0], width), [-1, 1, window.sizes[0], 1])
    columns = tf.Reshape(lines[1], [1, -1, 1, window.sizes[1]])
    return tf.Reshape(tf.AddV2(rows, columns), [counts[0] * counts[1], window.sizes[0] * window.sizes[1]])
