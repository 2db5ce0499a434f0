"""Data movement that is stored as layers, and the raw nodes of early TensorFlow 2 models."""

from __future__ import annotations

from typing import Any

from tflite_exporter.operators.core import registry
from tflite_exporter.readers.keras.call import LayerCall, not_understood
from tflite_exporter.readers.keras.expressions import (
    axes_of,
    axis_of,
    choice,
    crop,
    expand_to_rank,
    move_axis,
    per_axis,
    reshape,
    transpose,
)
from tflite_exporter.readers.keras.kinds import layer, operation
from tflite_exporter.readers.keras.layers.images import on_images, resize, resizing
from tflite_exporter.readers.keras.layers.math_operations import alike, data_type, either, floats, reduced_axes
from tflite_exporter.readers.keras.layers.reshaping import repeat
from tflite_exporter.readers.keras.values import leaves, listed
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import product
from tflite_exporter.schema.ir.graph import Value

operation("shape")(lambda call, x, out_type="int32": call.tf.Shape(x, out_type=data_type(out_type)))
operation("size")(lambda call, x, out_type="int32": call.tf.Size(x, out_type=data_type(out_type)))
operation("fill")(lambda call, dims, value: call.tf.Fill(dims, value))
operation("zeros")(lambda call, shape, dtype="float32": call.tf.Fill(shape, call.b.value(0, data_type(dtype))))
operation("ones")(lambda call, shape, dtype="float32": call.tf.Fill(shape, call.b.value(1, data_type(dtype))))
operation("slice")(lambda call, x, begin, size: call.tf.Slice(x, begin, size))
operation("gather_nd")(lambda call, params, indices: call.tf.GatherNd(params, indices))
operation("BroadcastTo", "broadcast_to")(lambda call, x, shape: call.tf.BroadcastTo(x, shape))
operation("Ravel")(lambda call, x: reshape(call, x, [product(x.dims)]))
operation("Moveaxis")(lambda call, x, source, destination: move_axis(call, x, source, axis_of(destination, x.rank)))


@operation("ZerosLike", "zeros_like")
def _zeros_like(call: LayerCall, x: Value, dtype: Any = None) -> Value:
    return call.b.cast(call.tf.ZerosLike(x), data_type(dtype or x.dtype))


@operation("OnesLike", "ones_like")
def _ones_like(call: LayerCall, x: Value, dtype: Any = None) -> Value:
    return call.b.cast(call.tf.OnesLike(x), data_type(dtype or x.dtype))


@operation("range")
def _range(call: LayerCall, start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None) -> Value:
    bounds = alike(call, [0, start, delta] if limit is None else [start, limit, delta])
    return call.tf.Range(*(call.b.cast(bound, data_type(dtype or bound.dtype)) for bound in bounds))


@operation("Reshape", "reshape")
def _reshape(call: LayerCall, x: Value, shape: Any = None, newshape: Any = None) -> Value:
    sizes = either(shape, newshape)
    return call.tf.Reshape(x, [sizes] if type(sizes) is int else sizes)


@operation("Transpose", "transpose")
def _transpose(call: LayerCall, x: Value, perm: Any = None, axes: Any = None) -> Value:
    order = [axis_of(axis, x.rank) for axis in either(perm, axes, range(x.rank)[::-1])]
    return transpose(call, x, order)


@operation("Swapaxes")
def _swap_axes(call: LayerCall, x: Value, axis1: int, axis2: int) -> Value:
    order = list(range(x.rank))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(call, x, order)


@operation("ExpandDims", "expand_dims")
def _expand_dims(call: LayerCall, x: Value, axis: Any) -> Value:
    for position in axes_of(axis, x.rank + len(listed(axis))):
        x = call.tf.ExpandDims(x, position)
    return x


@operation("Squeeze", "squeeze")
def _squeeze(call: LayerCall, x: Value, axis: Any = None) -> Value:
    return call.tf.Squeeze(x, squeeze_dims=[] if axis is None else axes_of(axis, x.rank))


@operation("Concatenate", "concat")
def _concatenate(call: LayerCall, xs: Any, axis: int = 0) -> Value:
    values = alike(call, xs)
    return call.tf.ConcatV2(*values, axis_of(axis, values[0].rank)) if len(values) > 1 else values[0]


@operation("Stack", "stack")
def _stack(call: LayerCall, xs: Any, axis: int = 0) -> Value:
    return call.tf.Pack(*alike(call, xs), axis=axis)


@operation("Unstack", "unstack")
def _unstack(call: LayerCall, x: Value, num: int | None = None, axis: int = 0) -> list[Value]:
    return call.b.op("Unpack", x, num=num or int(x.dims[axis]), axis=axis)


@operation("split")
def _split(call: LayerCall, x: Value, num_or_size_splits: Any, axis: int = 0) -> list[Value]:
    if type(num_or_size_splits) is int:
        return call.b.op("Split", axis, x, num_split=num_or_size_splits)
    return call.b.op("SplitV", x, num_or_size_splits, axis, num_split=len(num_or_size_splits))


@operation("Split")
def _split_at(call: LayerCall, x: Value, indices_or_sections: Any, axis: int = 0) -> list[Value]:
    if type(indices_or_sections) is int:
        return _split(call, x, indices_or_sections, axis)
    spans = zip([0, *indices_or_sections], [*indices_or_sections, None], strict=True)
    return [crop(call, x, {axis_of(axis, x.rank): span}) for span in spans]


@operation("Tile", "tile")
def _tile(call: LayerCall, x: Value, multiples: Any = None, repeats: Any = None) -> Value:
    if multiples is None:
        multiples = [1] * (x.rank - len(listed(repeats))) + listed(repeats)
        x = expand_to_rank(call, x, len(multiples), 0)
    return call.tf.Tile(x, multiples)


@operation("Repeat", "repeat")
def _repeat(call: LayerCall, x: Value, repeats: Any, axis: int | None = None) -> Value:
    if type(repeats) is not int:
        raise not_understood("a number of repeats for each element")
    x = reshape(call, x, [product(x.dims)]) if axis is None else x
    return repeat(call, x, repeats, axis_of(axis or 0, x.rank))


@operation("Flip", "reverse")
def _flip(call: LayerCall, x: Value, axis: Any = None) -> Value:
    return call.tf.ReverseV2(x, reduced_axes(x, axis))


@operation("Roll", "roll")
def _roll(call: LayerCall, x: Value, shift: Any, axis: Any) -> Value:
    return call.tf.Roll(x, shift, axis)


@operation("Pad", "pad")
def _pad(
    call: LayerCall,
    x: Value,
    paddings: Any = None,
    mode: str = "constant",
    constant_values: Any = None,
    pad_width: Any = None,
) -> Value:
    if paddings is None:
        paddings = pad_width * x.rank if len(pad_width) == 1 else pad_width
    mirror = choice("mode", mode, {"constant": None, "reflect": "REFLECT", "symmetric": "SYMMETRIC"})
    if mirror:
        return call.tf.MirrorPad(x, paddings, mode=mirror)
    return call.tf.PadV2(x, paddings, constant_values) if constant_values else call.tf.Pad(x, paddings)


@operation("gather")
def _gather(call: LayerCall, params: Any, indices: Any, axis: int | None = None, batch_dims: int = 0) -> Value:
    return call.tf.GatherV2(params, indices, either(axis, batch_dims), batch_dims=batch_dims)


@operation("Take")
def _take(call: LayerCall, x: Any, indices: Any, axis: int | None = None) -> Value:
    tf, x, indices = call.tf, call.b.value(x), call.b.value(indices)
    x = reshape(call, x, [product(x.dims)]) if axis is None else x
    # An index counts from the end if it is negative.
    return tf.GatherV2(x, tf.FloorMod(indices, x.dims[axis or 0]), axis_of(axis or 0, x.rank))


@operation("OneHot", "one_hot")
def _one_hot(
    call: LayerCall,
    x: Value,
    depth: Any = None,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    num_classes: int | None = None,
    sparse: bool = False,
) -> Value:
    if sparse:
        raise not_understood("a sparse output")
    result_type = data_type(dtype) if dtype else call.b.value(either(on_value, off_value, 1.0)).dtype
    on, off = (call.b.value(given, result_type) for given in (either(on_value, 1), either(off_value, 0)))
    indices = x if x.dtype.is_integer else call.b.cast(x, dtypes.INT32)
    return call.tf.OneHot(indices, either(depth, num_classes), on, off, axis=either(axis, -1))


@operation("TopK", "top_k")
def _top_k(call: LayerCall, x: Value, k: Any = 1, sorted: bool = True, is_stable: bool = True) -> list[Value]:
    return call.b.op("TopKV2", x, k, sorted=bool(sorted))


@operation("depth_to_space")
def _depth_to_space(call: LayerCall, x: Value, block_size: int, data_format: str = "NHWC") -> Value:
    return call.tf.DepthToSpace(x, block_size=block_size, data_format=data_format)


@operation("space_to_depth")
def _space_to_depth(call: LayerCall, x: Value, block_size: int, data_format: str = "NHWC") -> Value:
    return call.tf.SpaceToDepth(x, block_size=block_size, data_format=data_format)


@operation("resize")
def _resize(
    call: LayerCall,
    x: Value,
    size: Any,
    method: str = "bilinear",
    preserve_aspect_ratio: Any = None,
    antialias: Any = None,
) -> Value:
    if preserve_aspect_ratio or antialias:
        raise not_understood("resizing with preserve_aspect_ratio or antialias")
    return on_images(call, x if method == "nearest" else floats(call, x), None, lambda x: resize(call, x, size, method))


@operation("Resize")
def _resize_images(call: LayerCall, x: Value, *, size: Any, **options: Any) -> Any:
    height, width = per_axis(size, 2)
    return call.with_options(resizing, {**options, "height": height, "width": width}, floats(call, x))


@operation("GetItem", "getitem")
def _get_item(call: LayerCall, x: Value, slice_spec: Any = None, key: Any = None) -> Value:
    items = listed(either(slice_spec, key))
    bounds: list[tuple[Any, Any, Any]] = []
    masks = dict.fromkeys(("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"), 0)
    for position, item in enumerate(items):
        if type(item) is slice:
            bounds.append((either(item.start, 0), either(item.stop, 0), either(item.step, 1)))
            masks["begin_mask"] |= (item.start is None) << position
            masks["end_mask"] |= (item.stop is None) << position
        elif item is None or item is Ellipsis:
            bounds.append((0, 0, 1))
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= 1 << position
        elif type(item) is int or (isinstance(item, Value) and item.shape == () and item.dtype.is_integer):
            bounds.append((item, item + 1 if type(item) is int else call.tf.AddV2(item, 1), 1))
            masks["shrink_axis_mask"] |= 1 << position
        else:
            raise not_understood("indexing with a list or a tensor")
    return call.tf.StridedSlice(x, *map(list, zip(*bounds, strict=True)), **masks)


@layer("TensorFlowOpLayer", casts="none")
def _raw_node(
    call: LayerCall, inputs: Any, *, node_def: dict[str, Any], constants: dict[str, Any] | None = None
) -> list[Value]:
    from google.protobuf import json_format

    from tflite_exporter.schema.tensorflow.attributes import FunctionRef, decode_attrs
    from tflite_exporter.schema.tensorflow.protos.graph_pb2 import NodeDef

    try:
        node = json_format.ParseDict(node_def, NodeDef(), ignore_unknown_fields=True)
    except json_format.Error as error:
        raise InvalidNode(f"its node_def is not a NodeDef: {error}") from error
    attrs = decode_attrs(node.attr)
    if registry.find(f"tf.{node.op}") is None or any(isinstance(attr, FunctionRef) for attr in attrs.values()):
        raise not_understood(f"the operator {node.op}")
    operands = leaves(inputs)
    for position, constant in sorted((constants or {}).items(), key=lambda entry: int(entry[0])):
        operands.insert(int(position), constant)
    if signature := registry.signature_of(node.op):
        signature.check_kinds(attrs)
    return call.b.op(node.op, *operands, **attrs)
