"""ONNX's element types, and its tensors as lazy constants."""

from __future__ import annotations

import math

import numpy as np

from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes as t
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.limits import MAX_RANK
from tflite_exporter.schema.onnx.protos.model_pb2 import TensorProto
from tflite_exporter.schema.packed_bits import unpack_bits
from tflite_exporter.schema.tensorflow.tensors import checked_byte_count

ELEMENT_TYPES = {
    1: t.FLOAT32,
    2: t.UINT8,
    3: t.INT8,
    4: t.UINT16,
    5: t.INT16,
    6: t.INT32,
    7: t.INT64,
    8: t.STRING,
    9: t.BOOL,
    10: t.FLOAT16,
    11: t.FLOAT64,
    12: t.UINT32,
    13: t.UINT64,
    14: t.COMPLEX64,
    15: t.COMPLEX128,
    16: t.BFLOAT16,
    17: t.FLOAT8_E4M3FN,
    19: t.FLOAT8_E5M2,
    21: t.UINT4,
    22: t.INT4,
    26: t.INT2,
}
TYPE_NUMBERS = {dtype: number for number, dtype in ELEMENT_TYPES.items()}
# Several elements of these share a byte.
PACKED_BITS = {t.UINT4: 4, t.INT4: 4, t.INT2: 2}
# Where the elements are listed if they are not raw. All other types have their bits in int32_data.
_LISTS = {
    t.FLOAT32: ("float_data", "f4"),
    t.COMPLEX64: ("float_data", "f4"),
    t.FLOAT64: ("double_data", "f8"),
    t.COMPLEX128: ("double_data", "f8"),
    t.INT64: ("int64_data", "i8"),
    t.UINT32: ("uint64_data", "u4"),
    t.UINT64: ("uint64_data", "u8"),
}


def element_type(number: int) -> DType:
    if number not in ELEMENT_TYPES:
        raise Unsupported(f"TFLite has nothing like ONNX's element type {number}")
    return ELEMENT_TYPES[number]


def byte_count(proto: TensorProto) -> int:
    """The size of the content, as the type and shape have it."""
    dtype = element_type(proto.data_type)
    if len(proto.dims) > MAX_RANK:
        raise InvalidNode(f"tensor {proto.name!r} has more than {MAX_RANK} dimensions")
    count = checked_byte_count(dtype, proto.dims)
    return -(-count * PACKED_BITS.get(dtype, 8) // 8)


def decode_tensor(proto: TensorProto, content: memoryview | None = None) -> Constant:
    """Check the message now, and decode it when it is needed. `content` stands for its `raw_data`."""
    size, dtype, shape = byte_count(proto), element_type(proto.data_type), tuple(proto.dims)
    if dtype is t.STRING:
        _check_length(proto, len(proto.string_data), math.prod(shape), "strings")
        return Constant.of(np.array(list(proto.string_data), object).reshape(shape), dtype).named(proto.name)
    stored = _listed(proto, dtype) if content is None and not proto.HasField("raw_data") else content
    data = np.frombuffer(proto.raw_data if stored is None else stored, np.uint8)
    _check_length(proto, len(data), size, "bytes")

    def load() -> Array:
        if dtype in PACKED_BITS:
            numbers = unpack_bits(data, PACKED_BITS[dtype], signed=dtype is not t.UINT4)
            return numbers[: math.prod(shape)].astype(dtype.numpy).reshape(shape)
        # Nothing aligns the content in a file, and NumPy is slow on what is not aligned.
        return np.require(data != 0 if dtype is t.BOOL else data.view(dtype.numpy), requirements="A").reshape(shape)

    return Constant(dtype, shape, load).named(proto.name)


def decode_sparse(values: Constant, indices: Constant, shape: tuple[int, ...]) -> Constant:
    checked_byte_count(values.dtype, shape)
    fits = indices.dtype is t.INT64 and indices.shape in ((values.size,), (values.size, len(shape)))
    limits = shape if len(indices.shape) == 2 else math.prod(shape)
    if not fits or len(shape) > MAX_RANK or np.any((indices.array < 0) | (indices.array >= limits)):
        raise InvalidNode(f"the indices of the sparse tensor {values.name!r} do not fit it; export the model again")

    def load() -> Array:
        dense = np.full(shape, b"" if values.dtype is t.STRING else 0, values.dtype.numpy)
        positions = np.ravel_multi_index(tuple(indices.array.T), shape) if len(indices.shape) == 2 else indices.array
        dense.flat[positions] = values.array.ravel()
        return dense

    return Constant(values.dtype, shape, load).named(values.name)


def _listed(proto: TensorProto, dtype: DType) -> memoryview:
    field, storage = _LISTS.get(dtype, ("int32_data", f"i{dtype.itemsize}"))
    items = getattr(proto, field)
    return np.fromiter(items, storage[0] + "8", len(items)).astype(storage).data


def _check_length(proto: TensorProto, found: int, needed: int, unit: str) -> None:
    if found != needed:
        raise InvalidNode(
            f"tensor {proto.name!r} of shape {list(proto.dims)} has {found} {unit}, but needs {needed}; "
            "export the model again"
        )
