"""The mapping between real numbers and the integers of a tensor with one scale."""

from __future__ import annotations

import numpy as np

from tflite_exporter.base.quantization import Range
from tflite_exporter.schema.ir.dtypes import INT16, DType
from tflite_exporter.schema.ir.graph import Quantization

# Products of two scales must still be normal float32 numbers.
_MIN_SCALE = 1e-15
_MAX_SCALE = float(np.finfo(np.float32).max)


def covering(span: Range, dtype: DType, symmetric: bool = False, least_scale: float = 0.0) -> Quantization:
    """The grid over a range and zero. That of int16 is always symmetric."""
    low, high = min(span[0], 0.0), max(span[1], 0.0)
    limits = np.iinfo(dtype.numpy)
    symmetric = symmetric or dtype is INT16
    scale = max(-low, high) / limits.max if symmetric else (high - low) / (limits.max - limits.min)
    scale = float(np.float32(min(max(scale or 1e-6, least_scale, _MIN_SCALE), _MAX_SCALE)))
    return Quantization((scale,), (0 if symmetric else min(round(limits.min - low / scale), limits.max),))


def span_of(quantization: Quantization, dtype: DType) -> Range:
    limits, (scale,), (zero_point,) = np.iinfo(dtype.numpy), quantization.scales, quantization.zero_points
    return (limits.min - zero_point) * scale, (limits.max - zero_point) * scale
