"""Pooling over windows, over whole axes, and to a given size."""

from __future__ import annotations

from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    as_mask,
    channels_from_last,
    channels_to_last,
    choice,
    crop,
    is_channels_first,
    per_axis,
    rank_in_class_name,
    spatial_rank,
    squeeze,
)
from tflite_exporter.readers.keras.functions.arithmetic import divide
from tflite_exporter.readers.keras.kinds import layer, ranks
from tflite_exporter.readers.keras.layers.convolution import PADDINGS
from tflite_exporter.readers.keras.signatures import FUNCTIONS, not_understood
from tflite_exporter.readers.keras.values import Tensor
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.graph import Value

_MAX_UNEVEN_CELLS = 1024


def _takes_maximum(call: LayerCall) -> bool:
    return "Max" in call.layer.class_name


def _pooled(call: LayerCall, x: Value, sizes: list[int], strides: list[int], padding: str) -> Value:
    if len(sizes) == 1:
        return squeeze(call, _pooled(call, call.tf.ExpandDims(x, 1), [1, *sizes], [1, *strides], padding), 1)
    op = ("MaxPool" if _takes_maximum(call) else "AvgPool") + ("3D" if len(sizes) == 3 else "")
    return call.b.op(op, x, ksize=[1, *sizes, 1], strides=[1, *strides, 1], padding=padding)[0]


def _reduced(call: LayerCall, x: Value, axes: list[int], keep_dims: bool) -> Value:
    return call.b.op("Max" if _takes_maximum(call) else "Mean", x, axes, keep_dims=keep_dims)[0]


@layer(*ranks("MaxPooling{}D"), casts="floats")
@layer(*ranks("AveragePooling{}D"))
def _pooling(
    call: LayerCall,
    inputs: Value,
    *,
    pool_size: Any,
    strides: Any = None,
    padding: str = "valid",
    data_format: str | None = None,
) -> Value:
    rank = spatial_rank(call, inputs)
    sizes, steps = per_axis(pool_size, rank), per_axis(pool_size if strides is None else strides, rank)
    y = _pooled(call, channels_to_last(call, inputs, data_format), sizes, steps, choice("padding", padding, PADDINGS))
    return channels_from_last(call, y, data_format)


@layer(*ranks("GlobalMaxPooling{}D"), *ranks("GlobalAveragePooling{}D"), casts="floats")
def _global_pooling(call: LayerCall, inputs: Value, *, data_format: str | None = None, keepdims: bool = False) -> Value:
    tf = call.tf
    first = 2 if is_channels_first(data_format) else 1
    reads_mask = call.layer.class_name == "GlobalAveragePooling1D" and call.mask is not None
    # Keras 3's TimeDistributed skips the check of the input's rank, so the layer reduces its usual axes of any input.
    takes_any_rank = call.keras3 and call.merged_steps is not None and not reads_mask
    rank = rank_in_class_name(call) if takes_any_rank else spatial_rank(call, inputs)
    axes = list(range(first, first + rank))
    if call.keras3 and not reads_mask:
        reduction = FUNCTIONS["ops.max" if _takes_maximum(call) else "ops.mean"]
        pooled: Tensor = call.apply(reduction, [inputs, axes, keepdims], {})
        return pooled.value
    if not reads_mask:
        return _reduced(call, inputs, axes, bool(keepdims))
    if call.keras3 and inputs.dtype.itemsize < 4:
        inputs = call.b.cast(inputs, dtypes.INT32)
    mask = tf.ExpandDims(as_mask(call, call.mask), 3 - first)
    weights = call.b.cast(mask, inputs.dtype)
    # Keras 3 replaces the masked steps, so a NaN or an infinity in them has no effect. Keras 2 multiplies them by 0.
    valid = tf.SelectV2(mask, inputs, 0) if call.keras3 else tf.Mul(inputs, weights)
    total, count = (tf.Sum(x, axes, keep_dims=bool(keepdims)) for x in (valid, weights))
    return divide(call, total, count)


@layer(*ranks("AdaptiveMaxPooling{}D"), casts="floats")
@layer(*ranks("AdaptiveAveragePooling{}D"))
def _adaptive_pooling(call: LayerCall, inputs: Value, *, output_size: Any, data_format: str | None = None) -> Value:
    counts = per_axis(output_size, spatial_rank(call, inputs))
    x = channels_to_last(call, inputs, data_format)
    pairs = list(zip(x.dims[1:-1], counts, strict=True))
    if is_static(x.dims[1:-1]) and all(size % count == 0 for size, count in pairs):
        sizes = [int(size) // count for size, count in pairs]
        return channels_from_last(call, _pooled(call, x, sizes, sizes, "VALID"), data_format)
    if max(counts) > _MAX_UNEVEN_CELLS:
        raise not_understood(f"an output_size above {_MAX_UNEVEN_CELLS} that does not divide the input")
    for axis, (size, count) in enumerate(pairs, 1):
        spans = [(index * size // count, ((index + 1) * size + count - 1) // count) for index in range(count)]
        cells = [_reduced(call, crop(call, x, {axis: span}), [axis], True) for span in spans]
        x = call.tf.ConcatV2(*cells, axis) if count > 1 else cells[0]
    return channels_from_last(call, x, data_format)
