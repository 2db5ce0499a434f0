"""Functions that reshape, join, split, pad or repeat."""

from __future__ import annotations

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    axes_of,
    axes_or_all,
    axis_of,
    choice,
    crop,
    expand_to_rank,
    flattened,
    flattened_examples,
    move_axis,
    repeat,
    repeat_vector,
    reshape,
    transpose,
)
from tflite_exporter.readers.keras.promotion import alike
from tflite_exporter.readers.keras.signatures import function
from tflite_exporter.readers.keras.values import Axes, Operand, listed
from tflite_exporter.schema.ir.dims import Dim
from tflite_exporter.schema.ir.graph import Value


@function("tf.reshape(tensor, shape)", "K.reshape", "ops.reshape(x, newshape)")
def _reshape(call: LayerCall, x: Value, shape: Operand) -> Value:
    return call.tf.Reshape(x, [shape] if isinstance(shape, int | Dim) else shape)


@function("K.flatten ops.ravel")
def _flatten(call: LayerCall, x: Value) -> Value:
    return flattened(call, x)


@function("K.batch_flatten")
def _flatten_each(call: LayerCall, x: Value) -> Value:
    return flattened_examples(call, x)


@function("tf.broadcast_to(input, shape)", "ops.broadcast_to")
def _broadcast(call: LayerCall, x: Value, shape: Operand) -> Value:
    return call.tf.BroadcastTo(x, shape)


@function("tf.transpose(a, perm)", "K.transpose(x)", "K.permute_dimensions(x, pattern)", "ops.transpose")
def _transpose(call: LayerCall, x: Value, axes: list[int] | None = None) -> Value:
    return transpose(call, x, range(x.rank)[::-1] if axes is None else [axis_of(axis, x.rank) for axis in axes])


@function("ops.swapaxes", "tf.linalg.matrix_transpose(a, axis1=-1, axis2=-2)", passes_input=True)
def swap_axes(call: LayerCall, x: Value, axis1: int, axis2: int) -> Value:
    order = list(range(x.rank))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(call, x, order)


@function("ops.moveaxis", passes_input=True)
def _move_axis(call: LayerCall, x: Value, source: int, destination: int) -> Value:
    return move_axis(call, x, source, axis_of(destination, x.rank))


@function("tf.expand_dims(input, axis)", "K.expand_dims(x, axis=-1)", "ops.expand_dims")
def _expand_dims(call: LayerCall, x: Value, axis: Axes) -> Value:
    for position in axes_of(axis, x.rank + len(listed(axis))):
        x = call.tf.ExpandDims(x, position)
    return x


@function("tf.squeeze(input, axis)", "K.squeeze ops.squeeze")
def _squeeze(call: LayerCall, x: Value, axis: Axes | None = None) -> Value:
    return call.tf.Squeeze(x, squeeze_dims=[] if axis is None else axes_of(axis, x.rank))


@function("tf.concat", "K.concatenate(tensors, axis=-1)", "ops.concatenate(xs, axis=0)")
def _concat(call: LayerCall, values: list[Operand], axis: int) -> Value:
    parts = alike(call, values)
    return call.tf.ConcatV2(*parts, axis_of(axis, parts[0].rank)) if len(parts) > 1 else parts[0]


@function("tf.stack", "K.stack ops.stack(x, axis)")
def _stack(call: LayerCall, values: list[Operand], axis: int = 0) -> Value:
    return call.tf.Pack(*alike(call, values), axis=axis)


@function("tf.unstack(value, num, axis)", "ops.unstack")
def _unstack(call: LayerCall, x: Value, num: int | None = None, axis: int = 0) -> list[Value]:
    return call.b.op("Unpack", x, num=num or int(x.dims[axis]), axis=axis)


@function("tf.split")
def _split(call: LayerCall, value: Value, num_or_size_splits: int | list[Operand], axis: int = 0) -> list[Value]:
    if isinstance(num_or_size_splits, int):
        return call.b.op("Split", axis, value, num_split=num_or_size_splits)
    return call.b.op("SplitV", value, num_or_size_splits, axis, num_split=len(num_or_size_splits))


@function("ops.split")
def _split_at(call: LayerCall, x: Value, indices_or_sections: Axes, axis: int = 0) -> list[Value]:
    if isinstance(indices_or_sections, int):
        return _split(call, x, indices_or_sections, axis)
    spans = zip([0, *indices_or_sections], [*indices_or_sections, None], strict=True)
    return [crop(call, x, {axis_of(axis, x.rank): span}) for span in spans]


@function("tf.tile(input, multiples)", "K.tile(x, n)", "ops.tile")
def _tile(call: LayerCall, x: Value, repeats: Operand) -> Value:
    if isinstance(repeats, Value):
        return call.tf.Tile(x, repeats)
    multiples = listed(repeats.tolist() if isinstance(repeats, np.ndarray) else repeats)
    return call.tf.Tile(expand_to_rank(call, x, len(multiples), 0), [1] * (x.rank - len(multiples)) + multiples)


@function("tf.repeat(input, repeats, axis)", "K.repeat_elements(x, rep, axis)", "ops.repeat")
def _repeat(call: LayerCall, x: Value, repeats: int, axis: int | None = None) -> Value:
    x = flattened(call, x) if axis is None else x
    return repeat(call, x, repeats, axis_of(axis or 0, x.rank))


@function("K.repeat")
def _repeat_vector(call: LayerCall, x: Value, n: Operand) -> Value:
    return repeat_vector(call, x, n)


@function("tf.reverse(tensor, axis)", "K.reverse(x, axes)", "ops.flip")
def _flip(call: LayerCall, x: Value, axis: Axes | None = None) -> Value:
    return call.tf.ReverseV2(x, axes_or_all(x, axis))


@function("tf.roll(input, shift, axis)", "ops.roll")
def _roll(call: LayerCall, x: Value, shift: Operand, axis: Axes | None = None) -> Value:
    if axis is None:
        return reshape(call, call.tf.Roll(flattened(call, x), shift, 0), x.dims)
    if isinstance(shift, int) and isinstance(axis, list):
        shift = [shift] * len(axis)
    return call.tf.Roll(x, shift, [axis] * len(shift) if isinstance(shift, list) and isinstance(axis, int) else axis)


@function("tf.pad(tensor, paddings, mode, constant_values)")
def _pad(call: LayerCall, x: Value, paddings: Operand, mode: str = "constant", constant_values: Operand = 0) -> Value:
    mirror = choice("mode", mode, {"constant": None, "reflect": "REFLECT", "symmetric": "SYMMETRIC"})
    if mirror:
        return call.tf.MirrorPad(x, paddings, mode=mirror)
    filling = call.tensor(constant_values, x.dtype)
    return call.tf.Pad(x, paddings) if filling.is_all(0) else call.tf.PadV2(x, paddings, filling)


@function("ops.pad")
def _keras_pad(
    call: LayerCall, x: Value, pad_width: int | list[Axes], mode: str = "constant", constant_values: Operand = 0
) -> Value:
    return _pad(call, x, np.broadcast_to(pad_width, (x.rank, 2)).tolist(), mode, constant_values)


@function("tf.depth_to_space(input, block_size, data_format)")
def _depth_to_space(call: LayerCall, x: Value, block_size: int, data_format: str = "NHWC") -> Value:
    return call.tf.DepthToSpace(x, block_size=block_size, data_format=data_format)


@function("tf.space_to_depth(input, block_size, data_format)")
def _space_to_depth(call: LayerCall, x: Value, block_size: int, data_format: str = "NHWC") -> Value:
    return call.tf.SpaceToDepth(x, block_size=block_size, data_format=data_format)
