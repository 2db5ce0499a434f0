"""TensorLists, which TensorFlow 2 makes of `tf.TensorArray`."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel, shape_rule
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.operators.tf.control import dense_list as dense
from tflite_exporter.operators.tf.control.dense_list import Declared, DenseList, Form, list_of
from tflite_exporter.operators.tf.control.list_values import Elements, pieces
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir.dims import Dim, Shape
from tflite_exporter.schema.ir.dtypes import INT32, INT64, Array, DType
from tflite_exporter.schema.ir.graph import Value


def _sizes(element_shape: Array) -> list[int] | None:
    """The scalar -1 stands for an unknown rank."""
    return [int(size) for size in element_shape] if element_shape.ndim else None


def _declared(element_shape: Value) -> Declared:
    if element_shape.shape is None or element_shape.rank == 0 or isinstance(element_shape.dims[0], Dim):
        return None
    return tuple(None if (s.opaque if isinstance(s, Dim) else s < 0) else s for s in elements(element_shape))


def _reserved(b: Builder, element_shape: Value, length: Value, dtype: DType) -> DenseList:
    declared = _declared(element_shape)
    items = dense.new_list(b, dtype, declared, length)
    if items.form is not Form.BLANK or declared is None or element_shape.constant is not None:
        return items
    # element_shape is computed at run time. It is recorded, because an element that is never written has that shape.
    sizes = b.tf.Maximum(b.cast(element_shape, INT32), 1)
    room = [b.tf.GatherV2(sizes, axis, 0) if size is None else size for axis, size in enumerate(declared)]
    shapes = b.tf.Tile(b.tf.ExpandDims(b.cast(element_shape, INT32), 0), [length, 1])
    return items.holding(dense.zeros(b, dtype, [length, *room]), shapes)


def _readable(b: Builder, handle: Value, element_shape: Value) -> DenseList:
    return dense.readable(b, list_of(handle), _declared(element_shape))


@kernel("TensorListReserve")
def _reserve(element_shape: Array, length: Array, *, element_dtype: DType) -> Elements:
    return Elements(element_dtype, _sizes(element_shape), []).resize(int(length))


@decomposition("TensorListReserve")
def _dense_reserve(b: Builder, element_shape: Value, length: Value, *, element_dtype: DType) -> Value:
    return _reserved(b, element_shape, length, element_dtype).marker(b)


@kernel("EmptyTensorList")
def _empty(element_shape: Array, limit: Array, *, element_dtype: DType) -> Elements:
    return Elements(element_dtype, _sizes(element_shape), [])


@decomposition("EmptyTensorList")
def _dense_empty(b: Builder, element_shape: Value, limit: Value, *, element_dtype: DType) -> Value:
    return _reserved(b, element_shape, b.constant(0), element_dtype).marker(b)


@kernel("TensorListFromTensor")
def _from_tensor(tensor: Array, element_shape: Array, *, element_dtype: DType) -> Elements:
    shape = _sizes(element_shape) if len(tensor) else tensor.shape[1:]
    return Elements(element_dtype, shape, []).write(range(len(tensor)), tensor, grow=True)


@decomposition("TensorListFromTensor")
def _dense_from_tensor(b: Builder, tensor: Value, element_shape: Value) -> Value:
    return DenseList(Form.DENSE, (tensor,), tensor.dtype, _declared(element_shape)).marker(b)


@kernel("TensorListLength")
def _length(handle: Elements) -> int:
    return len(handle.items)


@decomposition("TensorListLength")
def _dense_length(b: Builder, handle: Value) -> Value:
    return list_of(handle).length(b)


@kernel("TensorListElementShape")
def _element_shape(handle: Elements) -> Array:
    return np.array(-1 if handle.shape is None else handle.shape)


@decomposition("TensorListElementShape")
def _dense_element_shape(b: Builder, handle: Value, *, shape_type: DType) -> Value:
    declared = list_of(handle).declared
    return b.value(-1 if declared is None else [-1 if size is None else size for size in declared], shape_type)


@kernel("TensorListGetItem")
def _get_item(handle: Elements, index: Array, element_shape: Array) -> Array:
    return handle.read(index.item(), _sizes(element_shape))


@shape_rule("TensorListGetItem")
def _item_shape(handle: Value, index: Value, element_shape: Value) -> Shape | None:
    declared = _declared(element_shape)
    if declared is None or dense.as_list(handle) is not None:
        return None
    return tuple(Dim() if size is None else size for size in declared)


@decomposition("TensorListGetItem")
def _dense_get_item(b: Builder, handle: Value, index: Value, element_shape: Value) -> Value:
    return dense.read(b, _readable(b, handle, element_shape), dense.scalar(b, index))


@kernel("TensorListSetItem")
def _set_item(handle: Elements, index: Array, item: Array, *, resize_if_index_out_of_bounds: bool = False) -> Elements:
    return handle.copy().write([index.item()], [item], resize_if_index_out_of_bounds)


@decomposition("TensorListSetItem")
def _dense_set_item(
    b: Builder, handle: Value, index: Value, item: Value, *, resize_if_index_out_of_bounds: bool = False
) -> Value:
    return dense.write(b, list_of(handle), dense.scalar(b, index), item, grow=resize_if_index_out_of_bounds).marker(b)


@kernel("TensorListPushBack")
def _push_back(handle: Elements, item: Array) -> Elements:
    return handle.copy().write([len(handle.items)], [item], grow=True)


@decomposition("TensorListPushBack")
def _dense_push_back(b: Builder, handle: Value, item: Value) -> Value:
    return dense.appended(b, list_of(handle), b.tf.ExpandDims(item, 0)).marker(b)


@kernel("TensorListPopBack")
def _pop_back(handle: Elements, element_shape: Array) -> tuple[Elements, Array]:
    last = len(handle.items) - 1
    return handle.copy().resize(last), handle.read(last, _sizes(element_shape))


@decomposition("TensorListPopBack")
def _dense_pop_back(b: Builder, handle: Value, element_shape: Value) -> tuple[Value, Value]:
    items = _readable(b, handle, element_shape)
    last = b.tf.Sub(items.length(b), 1)
    return dense.truncated(b, items, last).marker(b), dense.read(b, items, last)


@kernel("TensorListResize")
def _resize(handle: Elements, length: Array) -> Elements:
    return handle.copy().resize(int(length))


@decomposition("TensorListResize")
def _dense_resize(b: Builder, handle: Value, length: Value) -> Value:
    return dense.resized(b, list_of(handle), length).marker(b)


@kernel("TensorListStack")
def _stack(handle: Elements, element_shape: Array) -> Array:
    return handle.stack(range(len(handle.items)), _sizes(element_shape))


@decomposition("TensorListStack")
def _dense_stack(b: Builder, handle: Value, element_shape: Value) -> Value:
    return dense.stacked(b, _readable(b, handle, element_shape))


@kernel("TensorListGather")
def _gather(handle: Elements, indices: Array, element_shape: Array) -> Array:
    return handle.stack(indices.tolist(), _sizes(element_shape))


@decomposition("TensorListGather")
def _dense_gather(b: Builder, handle: Value, indices: Value, element_shape: Value) -> Value:
    return dense.gathered(b, _readable(b, handle, element_shape), indices)


@kernel("TensorListScatter", "TensorListScatterV2")
def _scatter(rows: Array, indices: Array, element_shape: Array, *length: Array, element_dtype: DType) -> Elements:
    items = Elements(element_dtype, _sizes(element_shape), []).resize(max([0, *map(int, length)]))
    return items.write(indices, rows, grow=True)


@decomposition("TensorListScatter", "TensorListScatterV2")
def _dense_scatter(b: Builder, rows: Value, indices: Value, element_shape: Value, *length: Value) -> Value:
    items = _reserved(b, element_shape, b.tf.Maximum(length[0], 0) if length else b.constant(0), rows.dtype)
    return dense.scatter(b, items, indices, rows, grow=True).marker(b)


@kernel("TensorListScatterIntoExistingList")
def _scatter_into(handle: Elements, rows: Array, indices: Array) -> Elements:
    return handle.copy().write(indices, rows, grow=True)


@decomposition("TensorListScatterIntoExistingList")
def _dense_scatter_into(b: Builder, handle: Value, rows: Value, indices: Value) -> Value:
    return dense.scatter(b, list_of(handle), indices, rows, grow=True).marker(b)


@kernel("TensorListConcat", "TensorListConcatV2")
def _concat(handle: Elements, *hints: Array) -> tuple[Array, Array]:
    sizes = _sizes(hints[0]) if hints else None
    return handle.concatenate(sizes and [-1, *sizes[1:]])


@decomposition("TensorListConcat", "TensorListConcatV2")
def _dense_concat(b: Builder, handle: Value, *hints: Value) -> tuple[Value, Value]:
    if hints and hints[1].shape != (0,):
        raise Unsupported("it gives sizes to unwritten elements, as only gradients do")
    joined, lengths = dense.concatenated(b, dense.readable(b, list_of(handle), _declared(hints[0]) if hints else None))
    return joined, b.cast(lengths, INT64)


@kernel("TensorListConcatLists")
def _concat_lists(first: Elements, second: Elements) -> Elements:
    return Elements(first.dtype, first.shape, first.items + second.items)


@decomposition("TensorListConcatLists")
def _dense_concat_lists(b: Builder, first: Value, second: Value) -> Value:
    tail = list_of(second)
    if tail.form is not Form.DENSE:
        raise Unsupported("the elements of its second list must be written, and have one shape")
    return dense.appended(b, list_of(first), tail.data).marker(b)


@kernel("TensorListSplit")
def _split(tensor: Array, element_shape: Array, lengths: Array, *, element_dtype: DType) -> Elements:
    return Elements(element_dtype, _sizes(element_shape), pieces(tensor, lengths))


@decomposition("TensorListSplit")
def _dense_split(b: Builder, tensor: Value, element_shape: Value, lengths: Value) -> Value:
    return dense.split(b, DenseList(Form.BLANK, (), tensor.dtype, _declared(element_shape)), tensor, lengths).marker(b)
