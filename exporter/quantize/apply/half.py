"""Rounds float32 weights to float16 by their bits, which is several times faster than NumPy's cast."""

from __future__ import annotations

import numpy as np

from tflite_exporter.quantize.apply.balancing import balanced_rounding
from tflite_exporter.schema.ir.dtypes import UINT16, Array
from tflite_exporter.schema.ir.pieces import map_pieces

# Float32 has 13 more bits of fraction than float16, and the bias of its exponent is larger by 112.
_EXTRA_BITS = 13
_EXTRA_BIAS = 112 << 10
# The bits of the smallest float16 that is not subnormal.
_LEAST_NORMAL = 1 << 10
# The float32 numbers just above this are as far apart as the subnormal float16 numbers are.
_SUBNORMAL_BASE = np.float32(0.5)


def rounded_to_half(rows: Array, taps: int) -> Array:
    """A row spans `taps` pixels. No weight may be too large for float16."""
    rounded = balanced_rounding(rows.size, taps, _nearest)
    return map_pieces(lambda piece: _half_bits(rounded(piece)), UINT16, rows).view(np.float16)


def _nearest(x: Array) -> Array:
    """Drops the bits that float16 lacks."""
    bits: Array = x.view(np.int32) + (1 << _EXTRA_BITS - 1)
    bits &= -1 << _EXTRA_BITS
    return bits.view(np.float32)


def _half_bits(x: Array) -> Array:
    """For a result of `_nearest`. A subnormal number loses more bits, and is rounded again."""
    size = np.abs(x)
    bits: Array = size.view(np.int32) >> _EXTRA_BITS
    bits -= _EXTRA_BIAS
    size += _SUBNORMAL_BASE
    as_subnormal = size.view(np.int32) - _SUBNORMAL_BASE.view(np.int32)
    # From the least normal number on, `as_subnormal` is the larger.
    np.minimum(bits.clip(_LEAST_NORMAL, np.iinfo(np.int16).max), as_subnormal, out=bits)
    bits |= x.view(np.int32) >> 16 & 0x8000
    return bits
