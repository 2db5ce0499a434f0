"""Functions that slice and gather."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    as_indices,
    axis_of,
    counted_from_end,
    flattened,
)
from tflite_exporter.readers.keras.signatures import function, not_understood
from tflite_exporter.readers.keras.values import Operand, listed
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Dim
from tflite_exporter.schema.ir.graph import Value


@function("tf.slice(input_, begin, size)")
def _slice(call: LayerCall, x: Value, begin: Operand, size: Operand) -> Value:
    return call.tf.Slice(x, begin, size)


@function("tf.gather", "K.gather(reference, indices)")
def _gather(
    call: LayerCall,
    params: Value,
    indices: Value,
    validate_indices: bool = False,
    axis: int | None = None,
    batch_dims: int = 0,
) -> Value:
    return call.tf.GatherV2(params, indices, batch_dims if axis is None else axis, batch_dims=batch_dims)


@function("tf.gather_nd(params, indices, batch_dims=0, bad_indices_policy='')")
def _gather_points(call: LayerCall, params: Value, indices: Value) -> Value:
    return call.tf.GatherNd(params, indices)


@function("ops.take")
def _take(call: LayerCall, x: Value, indices: Value, axis: int | None = None) -> Value:
    x = flattened(call, x) if axis is None else x
    axis = axis_of(axis or 0, x.rank)
    return call.tf.GatherV2(x, counted_from_end(call, as_indices(call, indices), x.dims[axis]), axis)


def _is_position(item: Any) -> bool:
    return type(item) in (int, Dim) or (isinstance(item, Value) and item.shape == () and item.dtype.is_integer)


@function("tf.__operators__.getitem(tensor, slice_spec)", "ops.get_item")
def get_item(call: LayerCall, x: Value, key: Any = None) -> Value:
    bounds: list[Sequence[Any]] = []
    masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)

    def position(item: Any, default: int = 0) -> Any:
        if item is not None and not _is_position(item):
            raise not_understood("indexing with anything but whole numbers and slices")
        return call.b.cast(item, dtypes.INT32) if isinstance(item, Value) else default if item is None else item

    for axis, item in enumerate(listed(key) or [Ellipsis]):
        if type(item) is slice:
            bounds.append((position(item.start), position(item.stop), position(item.step, 1)))
            masks["begin_mask"] |= (item.start is None) << axis
            masks["end_mask"] |= (item.stop is None) << axis
        elif item is None or item is Ellipsis:
            bounds.append((0, 0, 1))
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= 1 << axis
        else:
            start = position(item)
            bounds.append((start, call.tf.AddV2(start, 1) if isinstance(start, Value) else start + 1, 1))
            masks["shrink_axis_mask"] |= 1 << axis
    return call.tf.StridedSlice(x, *map(list, zip(*bounds, strict=True)), **masks)
