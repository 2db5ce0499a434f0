"""Numbers of fewer than eight bits, several to a byte. In ONNX and in TFLite, the first is in the lowest bits."""

from __future__ import annotations

import numpy as np

from tflite_exporter.schema.ir.dtypes import Array


def unpack_bits(data: Array, bits: int, signed: bool = False) -> Array:
    """The numbers in the bytes along the last axis."""
    raised = data[..., None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    numbers: Array = raised.view(np.int8 if signed else np.uint8) >> (8 - bits)
    return numbers.reshape(*data.shape[:-1], data.shape[-1] * 8 // bits)


def pack_nibbles(numbers: Array) -> Array:
    """The bytes that hold an even count of four-bit numbers, which are given as int8."""
    nibbles = numbers.view(np.uint8) & 0xF
    packed: Array = nibbles[::2] | nibbles[1::2] << 4
    return packed
