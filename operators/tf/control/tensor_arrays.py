"""TensorFlow 1's TensorArrays.

TensorFlow keeps the elements behind the handle, and orders the operators with a float, the flow. The kernels do
that too. In the converted graph the flow is the list, and the handle is unused.
"""

from __future__ import annotations

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel
from tflite_exporter.operators.tf.control import dense_list as dense
from tflite_exporter.operators.tf.control.dense_list import Declared, list_of
from tflite_exporter.operators.tf.control.list_values import Elements, pieces
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT64, RESOURCE, Array, DType
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

_ANY_SHAPE = ShapeAttr(None)


def _declared(shape: ShapeAttr) -> Declared:
    return None if shape.sizes is None else tuple(None if size < 0 else size for size in shape.sizes)


@kernel("TensorArrayV3")
def _create(
    size: Array, *, dtype: DType, element_shape: ShapeAttr = _ANY_SHAPE, dynamic_size: bool = False
) -> tuple[Elements, float]:
    return Elements(dtype, element_shape.sizes, [], dynamic_size).resize(int(size)), 0.0


@decomposition("TensorArrayV3")
def _dense_create(
    b: Builder, size: Value, *, dtype: DType, element_shape: ShapeAttr = _ANY_SHAPE, dynamic_size: bool = False
) -> tuple[Value, Value]:
    items = dense.new_list(b, dtype, _declared(element_shape), size, grows=dynamic_size)
    (handle,) = b.emit("list.TensorArrayHandle", [], [Value(RESOURCE, ())], {}, pure=True)
    return handle, items.marker(b, FLOAT32)


@kernel("TensorArraySizeV3")
def _size(handle: Elements, flow: Array) -> int:
    return len(handle.items)


@decomposition("TensorArraySizeV3")
def _dense_size(b: Builder, handle: Value, flow: Value) -> Value:
    return list_of(flow).length(b)


@kernel("TensorArrayReadV3")
def _read(handle: Elements, index: Array, flow: Array) -> Array:
    return handle.read(int(index), None)


@decomposition("TensorArrayReadV3")
def _dense_read(b: Builder, handle: Value, index: Value, flow: Value) -> Value:
    return dense.read(b, dense.readable(b, list_of(flow), None), dense.scalar(b, index))


@kernel("TensorArrayWriteV3")
def _write(handle: Elements, index: Array, item: Array, flow: Array) -> Array:
    handle.write([int(index)], [item])
    return flow


@decomposition("TensorArrayWriteV3")
def _dense_write(b: Builder, handle: Value, index: Value, item: Value, flow: Value) -> Value:
    return dense.write(b, list_of(flow), dense.scalar(b, index), item).marker(b, FLOAT32)


@kernel("TensorArrayGatherV3")
def _gather(handle: Elements, indices: Array, flow: Array, *, element_shape: ShapeAttr = _ANY_SHAPE) -> Array:
    return handle.stack(indices.tolist(), element_shape.sizes)


@decomposition("TensorArrayGatherV3")
def _dense_gather(
    b: Builder, handle: Value, indices: Value, flow: Value, *, element_shape: ShapeAttr = _ANY_SHAPE
) -> Value:
    return dense.gathered(b, dense.readable(b, list_of(flow), _declared(element_shape)), indices)


@kernel("TensorArrayScatterV3")
def _scatter(handle: Elements, indices: Array, rows: Array, flow: Array) -> Array:
    handle.write(indices, rows)
    return flow


@decomposition("TensorArrayScatterV3")
def _dense_scatter(b: Builder, handle: Value, indices: Value, rows: Value, flow: Value) -> Value:
    return dense.scatter(b, list_of(flow), indices, rows).marker(b, FLOAT32)


@kernel("TensorArrayConcatV3")
def _concat(handle: Elements, flow: Array, *, element_shape_except0: ShapeAttr = _ANY_SHAPE) -> tuple[Array, Array]:
    rest = element_shape_except0.sizes
    return handle.concatenate(None if rest is None else [-1, *rest])


@decomposition("TensorArrayConcatV3")
def _dense_concat(
    b: Builder, handle: Value, flow: Value, *, element_shape_except0: ShapeAttr = _ANY_SHAPE
) -> tuple[Value, Value]:
    rest = _declared(element_shape_except0)
    joined, lengths = dense.concatenated(b, dense.readable(b, list_of(flow), None if rest is None else (None, *rest)))
    return joined, b.cast(lengths, INT64)


@kernel("TensorArraySplitV3")
def _split(handle: Elements, tensor: Array, lengths: Array, flow: Array) -> Array:
    handle.write(range(len(lengths)), pieces(tensor, lengths))
    return flow


@decomposition("TensorArraySplitV3")
def _dense_split(b: Builder, handle: Value, tensor: Value, lengths: Value, flow: Value) -> Value:
    return dense.split(b, list_of(flow), tensor, lengths).marker(b, FLOAT32)
