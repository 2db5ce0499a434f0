"""Matrices of int4 weights, as a .tflite file stores them."""

from __future__ import annotations

import numpy as np

from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import FLOAT16, INT4, UINT8, Array
from tflite_exporter.schema.ir.graph import Quantization, Value
from tflite_exporter.schema.packed_bits import pack_nibbles, unpack_bits
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.stored import Encoded

LOWEST, HIGHEST = -8, 7


def int4_matrix(integers: Array, name: str, scales: Array) -> Value:
    """`scales` is a vector with one for each row, or a matrix with one for each block of each row."""
    shape, packed = integers.shape, pack_nibbles(integers.reshape(-1))

    def decode() -> Array:
        return unpack_bits(packed, 4, signed=True).astype(INT4.numpy).reshape(shape)

    constant = Encoded(INT4, shape, decode, Constant.of(packed, UINT8))
    if scales.ndim == 1:
        return Value.of(constant, name, Quantization(tuple(scales.tolist()), (0,) * len(scales)))
    constant.details = bindings.generated().BlockwiseQuantizationT()
    constant.details.blockSize, constant.details.zeroPoints = shape[1] // scales.shape[1], -1
    constant.detail_tensors = {"scales": Value.of(Constant.of(scales.astype(np.float16), FLOAT16), f"{name}/scales")}
    return Value.of(constant, name)


def is_blockwise(value: Value) -> bool:
    return isinstance(value.constant, Encoded) and "scales" in value.constant.detail_tensors
