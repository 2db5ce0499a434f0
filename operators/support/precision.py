"""Numeric helpers: the types in which sums are accumulated, the limits of types, and rounding."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.schema.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, Array, DType
from tflite_exporter.schema.ir.graph import Value

# The smallest positive float32 that has its full precision.
TINY = float(np.finfo(np.float32).tiny)
# Adding this and rounding down rounds a positive float32 to the nearest whole number, with halves up. With 0.5 the
# sum's own rounding would take 0.49999997 to 1.
JUST_UNDER_HALF = 0.5 - 2**-25


def widened(x: Array) -> Array:
    """Half precision as float32, in which TensorFlow accumulates too and NumPy is fast. Other types are unchanged."""
    return x.astype(np.float32) if x.dtype.itemsize == 2 and x.dtype.kind not in "iu" else x


def accumulator(dtype: DType) -> DType:
    return FLOAT32 if dtype in (FLOAT16, BFLOAT16) else dtype


def lowest(dtype: np.dtype[Any]) -> float:
    """The lowest value of a type, as padding that does not change a maximum."""
    return int(np.iinfo(dtype).min) if dtype.kind in "iu" else -np.inf


def round_away(x: Array) -> Array:
    """Round to the nearest whole number, with halves away from zero, as C's `round` does."""
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def build_round_away(b: Builder, x: Value) -> Value:
    """`round_away` as nodes of a graph."""
    return b.tf.Mul(b.tf.Sign(x), b.tf.Floor(b.tf.AddV2(b.tf.Abs(x), JUST_UNDER_HALF)))
