"""Quotients and remainders."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builtin import declare, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, lowering
from tflite_exporter.operators.support.broadcasting import broadcasting
from tflite_exporter.operators.support.declarations import binary_builtin
from tflite_exporter.operators.tf.math.arithmetic import binary, broadcasts_past_rank_4
from tflite_exporter.operators.tf.math.complex_parts import by_parts
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8, INT16, INT32, INT64, UINT32, Array
from tflite_exporter.schema.ir.graph import Value

_LONG_TYPES = (INT64, UINT32)
_FLOOR_TYPES = (FLOAT32, INT8, INT16, INT32)
_NARROW = takes(INT8, INT16)

declare(
    binary_builtin("DIV", "DivOptions", (FLOAT32, INT32), (2, broadcasts_past_rank_4), fuses_activation=True),
    binary_builtin("FLOOR_DIV", "FloorDivOptions", _FLOOR_TYPES, (3, _NARROW), (2, takes(FLOAT32)), steps=True),
    binary_builtin("FLOOR_MOD", "FloorModOptions", (*_FLOOR_TYPES, INT64), (2, _NARROW), steps=True),
)


def _divisor(y: Array) -> Array:
    if y.dtype.kind in "iuO" and np.any(y == 0):
        raise InvalidNode("an integer is divided by zero")
    return y


def _divide(x: Array, y: Array) -> Array:
    """Integers round toward zero."""
    return np.asarray((x - np.fmod(x, _divisor(y))) // y if x.dtype.kind in "iu" else x / y)


binary("Div RealDiv", _divide)
binary("TruncateDiv", lambda x, y: np.trunc(x / y) if x.dtype.kind == "f" else _divide(x, y))
binary("FloorDiv", lambda x, y: np.floor(x / y) if x.dtype.kind == "f" else x // _divisor(y), symbolic=True)
binary("FloorMod", lambda x, y: np.mod(x, _divisor(y)), symbolic=True)
binary("Mod TruncateMod", lambda x, y: np.fmod(x, _divisor(y)))
binary("DivNoNan", lambda x, y: np.where(y == 0, 0, x / y))
binary("Xdivy", lambda x, y: np.where(x == 0, 0, x / y))

decomposition("Div")(lambda b, x, y: b.tf.RealDiv(x, y))
decomposition("RealDiv")(lambda b, x, y: by_parts(b, "RealDiv", x, y))
decomposition("DivNoNan")(lambda b, x, y: b.tf.SelectV2(b.tf.Equal(y, 0), 0, b.tf.RealDiv(x, y)))
decomposition("Xdivy")(lambda b, x, y: b.tf.SelectV2(b.tf.Equal(x, 0), 0, b.tf.RealDiv(x, y)))
lowering("FloorMod")(lambda b, x, y: broadcasting(b, "FLOOR_MOD", x, y))


def _exact_quotient(b: Lowerer, multiple: Value, divisor: Value) -> Value:
    """Divide a multiple of `divisor` by it, in int64, which no builtin does. Each float32 estimate adds 22 bits."""
    tf, dtype = b.tf, multiple.dtype
    multiple, divisor = b.cast(multiple, INT64), b.cast(divisor, INT64)

    def estimate(dividend: Value) -> Value:
        return b.cast(tf.Round(tf.RealDiv(b.cast(dividend, FLOAT32), b.cast(divisor, FLOAT32))), INT64)

    # The first estimate is made slightly too small, so that it cannot overflow int64.
    quotient = b.cast(tf.RealDiv(b.cast(multiple, FLOAT32), tf.Mul(b.cast(divisor, FLOAT32), 1 + 2**-20)), INT64)
    for _ in range(3):
        quotient = tf.AddV2(quotient, estimate(tf.Sub(multiple, tf.Mul(quotient, divisor))))
    return b.cast(quotient, dtype)


@lowering("RealDiv")
def _lower_divide(b: Lowerer, x: Value, y: Value) -> Value:
    if x.dtype in _LONG_TYPES:
        return _exact_quotient(b, b.tf.Sub(x, b.tf.TruncateMod(x, y)), y)
    return broadcasting(b, "DIV", x, y, portable_rank=5)


@lowering("FloorDiv")
def _lower_floor_divide(b: Lowerer, x: Value, y: Value) -> Value:
    if x.dtype.is_float:
        # FLOOR_DIV divides in float64, where 1 // 0.1 is 9 and not 10, and it fails on a zero divisor.
        return b.tf.Floor(b.tf.RealDiv(x, y))
    if x.dtype in _LONG_TYPES:
        rounded_up = b.tf.NotEqual(b.tf.TruncateMod(x, y), b.tf.FloorMod(x, y))
        return b.tf.Sub(b.tf.RealDiv(x, y), b.cast(rounded_up, x.dtype))
    return broadcasting(b, "FLOOR_DIV", x, y)


@lowering("TruncateDiv")
def _lower_truncate_divide(b: Lowerer, x: Value, y: Value) -> Value:
    quotient = b.tf.RealDiv(x, y)
    if x.dtype.is_integer:
        return quotient
    return b.tf.SelectV2(b.tf.Less(quotient, 0), b.tf.Ceil(quotient), b.tf.Floor(quotient))


@lowering("Mod", "TruncateMod")
def _lower_truncate_mod(b: Lowerer, x: Value, y: Value) -> Value:
    if x.dtype.numpy.kind == "u":
        return b.tf.FloorMod(x, y)
    # Both kinds of remainder agree when the divisor has the sign of the dividend.
    size = b.tf.Abs(y)
    divisor = b.tf.SelectV2(b.tf.Less(x, 0), b.tf.Neg(size), size)
    if x.dtype.is_integer:
        # The lowest integer modulo -1 crashes the runtime, so 1 is used instead, which gives the same remainder.
        divisor = b.tf.SelectV2(b.tf.Equal(size, 1), size, divisor)
    return b.tf.FloorMod(x, divisor)
