"""Operators on the bits of integers. The runtime has only exclusive or and the right shift, up to 32 bits."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflite_exporter.operators.core.builtin import declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import lowering
from tflite_exporter.operators.support.broadcasting import broadcasting
from tflite_exporter.operators.support.declarations import binary_builtin
from tflite_exporter.operators.tf.math.arithmetic import binary
from tflite_exporter.operators.tf.math.unary import unary
from tflite_exporter.schema.ir.dtypes import INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, Array
from tflite_exporter.schema.ir.graph import Value

_TYPES = (INT8, UINT8, INT16, UINT16, INT32, UINT32)
declare(binary_builtin("BITWISE_XOR", "BitwiseXorOptions", _TYPES))
declare(binary_builtin("RIGHT_SHIFT", "RightShiftOptions", _TYPES))


def _bitwise(name: str, function: np.ufunc, formula: Callable[[Lowerer, Value, Value], Value]) -> None:
    binary(name, function)

    @lowering(name)
    def lower(b: Lowerer, x: Value, y: Value) -> Value:
        if x.dtype in _TYPES:
            return formula(b, x, y)
        halves = b.op(name, b.tf.Bitcast(x, type=INT32), b.tf.Bitcast(y, type=INT32))[0]
        return b.tf.Bitcast(halves, type=x.dtype)


def _and(b: Lowerer, x: Value, y: Value) -> Value:
    """x + y = (x xor y) + 2 (x and y). The lowest bit is set aside, so that the sum cannot overflow."""
    tf = b.tf
    upper = tf.Sub(tf.AddV2(tf.RightShift(x, 1), tf.RightShift(y, 1)), tf.RightShift(tf.BitwiseXor(x, y), 1))
    return tf.AddV2(upper, tf.Mul(tf.FloorMod(x, 2), tf.FloorMod(y, 2)))


_bitwise("BitwiseXor", np.bitwise_xor, lambda b, x, y: broadcasting(b, "BITWISE_XOR", x, y))
_bitwise("BitwiseAnd", np.bitwise_and, _and)
_bitwise("BitwiseOr", np.bitwise_or, lambda b, x, y: b.tf.BitwiseXor(b.tf.BitwiseXor(x, y), b.tf.BitwiseAnd(x, y)))

unary("Invert", np.invert)
lowering("Invert")(lambda b, x: b.tf.BitwiseXor(x, ~np.zeros((), x.dtype.numpy)))


def _distance(y: Array) -> Array:
    return np.asarray(np.clip(y, 0, 8 * y.itemsize - 1), y.dtype)


binary("LeftShift", lambda x, y: x << _distance(y))
binary("RightShift", lambda x, y: x >> _distance(y))


def _power_of_two(b: Lowerer, exponent: Value, highest: int) -> Value:
    index = b.cast(b.tf.Minimum(b.tf.Maximum(exponent, 0), highest), INT32)
    powers = b.constant(np.int64(1) << np.arange(highest + 1, dtype=np.int64))
    return b.tf.GatherV2(b.cast(powers, INT32) if highest < 32 else powers, index, 0)


@lowering("LeftShift")
def _lower_left_shift(b: Lowerer, x: Value, y: Value) -> Value:
    top_bit = 8 * x.dtype.itemsize - 1
    return b.tf.Mul(x, b.cast(_power_of_two(b, y, top_bit), x.dtype))


@lowering("RightShift")
def _lower_right_shift(b: Lowerer, x: Value, y: Value) -> Value:
    if x.dtype is not INT64:
        return broadcasting(b, "RIGHT_SHIFT", x, y)
    # 2^63 does not fit, so the longest shift takes a second step.
    nearly = b.tf.FloorDiv(x, _power_of_two(b, y, 62))
    return b.tf.SelectV2(b.tf.Greater(y, 62), b.tf.Neg(b.cast(b.tf.Less(x, 0), INT64)), nearly)
