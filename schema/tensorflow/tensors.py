"""Between TensorFlow's tensor and shape messages and constants."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Shape, fresh_shape, shape_text
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.limits import MAX_CONSTANT_BYTES, MAX_RANK, MAX_REPEATED_BYTES
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import TensorProto, TensorShapeProto
from tflite_exporter.schema.wire import Cursor

# The list field of each type, and the type that its items have.
_INTEGERS = ("int_val", "int32")
_LISTS = {
    dtypes.FLOAT32: ("float_val", "float32"),
    dtypes.FLOAT64: ("double_val", "float64"),
    dtypes.FLOAT16: ("half_val", "uint16"),
    dtypes.BFLOAT16: ("half_val", "uint16"),
    dtypes.INT64: ("int64_val", "int64"),
    dtypes.UINT32: ("uint32_val", "uint32"),
    dtypes.UINT64: ("uint64_val", "uint64"),
    dtypes.BOOL: ("bool_val", "bool"),
    dtypes.COMPLEX64: ("scomplex_val", "float32"),
    dtypes.COMPLEX128: ("dcomplex_val", "float64"),
    dtypes.STRING: ("string_val", "object"),
}


class ShapeAttr(NamedTuple):
    """A shape as a message gives it: None for an unknown rank, and -1 for an unknown size."""

    sizes: tuple[int, ...] | None

    def fresh(self) -> Shape | None:
        return fresh_shape(self.sizes)


def decode_shape(proto: TensorShapeProto) -> ShapeAttr:
    if len(proto.dim) > MAX_RANK:
        raise InvalidNode(f"a shape has {len(proto.dim)} dimensions; the limit is {MAX_RANK}")
    return ShapeAttr(None if proto.unknown_rank else tuple([dim.size for dim in proto.dim]))


def encode_shape(sizes: Sequence[int] | None) -> TensorShapeProto:
    if sizes is None:
        return TensorShapeProto(unknown_rank=True)
    return TensorShapeProto(dim=[TensorShapeProto.Dim(size=size) for size in sizes])


def checked_byte_count(dtype: DType, shape: Sequence[int]) -> int:
    """The size of a constant, which must be within the limit."""
    if any(size < 0 for size in shape):
        raise InvalidNode(f"a constant cannot have the shape {shape_text(shape)}")
    # Zeros are skipped, because NumPy also refuses empty arrays with huge dimensions.
    if math.prod(size or 1 for size in shape) * dtype.itemsize > MAX_CONSTANT_BYTES:
        raise InvalidNode(
            f"a {dtype} constant of shape {shape_text(shape)} is past the limit of {MAX_CONSTANT_BYTES >> 30} GiB; "
            "split it, or make it an input"
        )
    return math.prod(shape) * dtype.itemsize


def decode_tensor(proto: TensorProto, content: bytes | memoryview | None = None) -> Constant:
    """Check the message now, and decode it when it is needed. `content` stands for its `tensor_content`."""
    dtype = dtypes.from_tensorflow(proto.dtype)
    shape = decode_shape(proto.tensor_shape).sizes
    if shape is None:
        raise InvalidNode("a constant cannot have an unknown rank")
    expected = checked_byte_count(dtype, shape)
    content = content or proto.tensor_content
    found = len(content)
    if not found:
        return Constant(dtype, shape, _list_loader(proto, dtype, shape))
    if dtype is dtypes.STRING:
        return Constant.of(_unpack_strings(bytes(content), math.prod(shape)).reshape(shape), dtype)
    if found != expected or dtype.numpy.hasobject:
        raise InvalidNode(
            f"its tensor content has {found} bytes, but {dtype}{shape_text(shape)} needs {expected}; "
            "the file is damaged, so export it again"
        )
    # Content lies at any offset of its file, and NumPy is slow on numbers that are not aligned.
    return Constant(dtype, shape, lambda: np.require(np.frombuffer(content, dtype.numpy).reshape(shape), None, "A"))


def splat_head(proto: TensorProto, constant: Constant) -> Constant | None:
    """The values that the message lists, if repeating the last one would make its `constant` far larger than it."""
    dtype = constant.dtype
    if constant.size * dtype.itemsize <= MAX_REPEATED_BYTES and dtype is not dtypes.STRING:
        return None
    if proto.tensor_content:
        return None
    items = getattr(proto, _LISTS.get(dtype, _INTEGERS)[0])
    count = max(len(items) // (2 if dtype.is_complex else 1), 1)
    width = dtype.itemsize + (len(items[-1]) if dtype is dtypes.STRING and items else 0)
    if (constant.size - count) * width <= MAX_REPEATED_BYTES or constant.size <= 2 * count:
        return None
    return Constant(dtype, (count,), _list_loader(proto, dtype, (count,)))


def _list_loader(proto: TensorProto, dtype: DType, shape: tuple[int, ...]) -> Callable[[], Array]:
    field, item_type = _LISTS.get(dtype, _INTEGERS)
    items = getattr(proto, field)
    size = math.prod(shape)
    count, odd = divmod(len(items), 2 if dtype.is_complex else 1)
    if count > max(size, 1) or odd:
        raise InvalidNode(f"its tensor lists {len(items)} values, which do not fit the shape {shape_text(shape)}")

    def load() -> Array:
        listed = np.array(list(items), np.int64 if field == "half_val" else item_type).astype(item_type, copy=False)
        listed = listed.astype(dtype.numpy) if field == "int_val" else listed.view(dtype.numpy)
        if count == size:
            return listed.reshape(shape)
        # The last value repeats.
        last = listed[-1:] if count else np.full(1, b"" if dtype is dtypes.STRING else 0, dtype.numpy)
        if count <= 1:
            return np.broadcast_to(last.reshape(()), shape)
        return np.concatenate([listed, np.broadcast_to(last, size - count)]).reshape(shape)

    return load


def _unpack_strings(content: bytes, count: int) -> Array:
    """The content is `count` lengths as varints, and then the strings."""
    cursor = Cursor(content)
    with contextlib.suppress(ValueError):
        items = [cursor.take(length) for length in [cursor.varint() for _ in range(count)]]
        if cursor.at_end:
            return np.array(items, object)
    raise InvalidNode("the content of its string tensor does not fit its shape; export the file again")


def encode_tensor(constant: Constant) -> TensorProto:
    proto = TensorProto(dtype=constant.dtype.tensorflow, tensor_shape=encode_shape(constant.shape))  # type: ignore[arg-type]
    if constant.dtype is dtypes.STRING:
        proto.string_val.extend(constant.array.flat)
    else:
        proto.tensor_content = constant.array.tobytes()
    return proto
