"""TensorFlow divides integers in float64, which the runtime lacks. A quotient that is cast at once does not need it."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.schema.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64, DType
from tflite_exporter.schema.ir.graph import Value

_ROUNDINGS = ("tf.Floor", "tf.Ceil")


def cast_quotient(b: Builder, x: Value, dtype: DType) -> Value | None:
    """`x` as `dtype` without float64, if it is a quotient of integers, perhaps rounded up or down."""
    node, rounding = x.producer, None
    if node is not None and node.op in _ROUNDINGS and dtype.is_integer:
        rounding = node.op
        node = node.inputs[0].producer
    if x.dtype is not FLOAT64 or node is None or node.op not in ("tf.RealDiv", "tf.Div"):
        return None
    integers = [found for value in node.inputs if (found := _as_integer(b, value)) is not None]
    if len(integers) != 2 or not (dtype is FLOAT32 or dtype.is_integer):
        return None
    if dtype is FLOAT32:
        return b.tf.RealDiv(*(b.cast(value, FLOAT32) for value in integers))
    common = INT64 if any(value.dtype is INT64 for value in integers) else INT32
    top, bottom = (b.cast(value, common) for value in integers)
    if rounding == "tf.Ceil":
        return b.cast(b.tf.Neg(b.tf.FloorDiv(b.tf.Neg(top), bottom)), dtype)
    return b.cast(b.tf.FloorDiv(top, bottom) if rounding else b.tf.TruncateDiv(top, bottom), dtype)


def _as_integer(b: Builder, x: Value) -> Value | None:
    if x.constant is not None:
        is_whole = (x.array == np.trunc(x.array)) & (np.abs(x.array) <= np.iinfo(np.int32).max)
        return b.constant(x.array.astype(np.int32)) if is_whole.all() else None
    cast = x.made_by("tf.Cast")
    return cast.inputs[0] if cast and cast.inputs[0].dtype in (INT32, INT64) else None
