"""The types in which sums and maxima are accumulated."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.schema.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, Array, DType

# The smallest positive float32 that has its full precision.
TINY = float(np.finfo(np.float32).tiny)
# A kernel of several steps takes this many elements at a time, which stay in the cache between the steps.
CACHED_ELEMENTS = 2**15


def widened(x: Array) -> Array:
    """Half precision as float32, in which TensorFlow accumulates too, and for which NumPy is fast."""
    return x.astype(np.float32) if x.dtype.itemsize == 2 and x.dtype.kind not in "iu" else x


def accumulator(dtype: DType) -> DType:
    return FLOAT32 if dtype in (FLOAT16, BFLOAT16) else dtype


def lowest(dtype: np.dtype[Any]) -> float:
    """The padding that never wins a maximum."""
    return int(np.iinfo(dtype).min) if dtype.kind in "iu" else -np.inf


def round_away(x: Array) -> Array:
    """To the nearest whole number, and halves away from zero, as C does."""
    return np.asarray(np.trunc(x + np.copysign(0.5, x)))
