"""Elementwise arithmetic, comparisons and logic."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from tflite_exporter.operators.onnx.indices import is_nonnegative, narrowed
from tflite_exporter.operators.onnx.table import check_choice, operator
from tflite_exporter.operators.onnx.tensor import Tensor, op, tensor, tf, where
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT64, UINT64, DType

_SAME_NAME = "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor Log Log1p Neg Reciprocal Round Sign"
_UNARY = {
    **{name: name for name in f"{_SAME_NAME} Sin Sinh Sqrt Tan".split()},
    "BitwiseNot": "Invert",
    "IsNaN": "IsNan",
    "Not": "LogicalNot",
}
_BINARY = {
    "And": "LogicalAnd",
    "Or": "LogicalOr",
    "Xor": "NotEqual",
    "BitwiseAnd": "BitwiseAnd",
    "BitwiseOr": "BitwiseOr",
    "BitwiseXor": "BitwiseXor",
}
_WRAPPING = {"Add": "AddV2", "Sub": "Sub", "Mul": "Mul"}
_COMPARISONS = {
    "Equal": "Equal",
    "Less": "Less",
    "LessOrEqual": "LessEqual",
    "Greater": "Greater",
    "GreaterOrEqual": "GreaterEqual",
}


def _checked_operand(name: str, x: Tensor) -> Tensor:
    if name.startswith(("Bitwise", "Invert")) and not x.dtype.is_integer:
        raise InvalidNode(f"it takes integers, not {x.dtype}")
    return x


def _unary(name: str) -> Callable[[Tensor], Tensor]:
    return lambda x: op(name, _checked_operand(name, x))[0]


def _binary(name: str) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda x, y: op(name, _checked_operand(name, x), y)[0]


def _wrapping(name: str) -> Callable[[Tensor, Tensor], Tensor]:
    """For Add, Sub and Mul. The runtime computes nothing in uint64, but in int64 they give the same bits."""

    def decompose(x: Tensor, y: Tensor) -> Tensor:
        if x.dtype is UINT64 and y.dtype is UINT64:
            return op(name, x.cast(INT64), y.cast(INT64))[0].cast(UINT64)
        return op(name, x, y)[0]

    return decompose


def _comparable(x: Tensor) -> Tensor:
    """Map uint64 to int64 in a way that keeps the order. Other types stay as they are."""
    return x.cast(INT64) + np.iinfo(np.int64).min if x.dtype is UINT64 else x


def _from_comparable(x: Tensor, dtype: DType) -> Tensor:
    return (x + np.iinfo(np.int64).min).cast(UINT64) if dtype is UINT64 else x


def _comparison(name: str) -> Callable[[Tensor, Tensor], Tensor]:
    def decompose(x: Tensor, y: Tensor) -> Tensor:
        first, second = narrowed(x), narrowed(y)
        return op(name, first, second)[0] if first and second else op(name, _comparable(x), _comparable(y))[0]

    return decompose


for _names, _kind in ((_UNARY, _unary), (_BINARY, _binary), (_WRAPPING, _wrapping), (_COMPARISONS, _comparison)):
    for _name, _target in _names.items():
        operator(_name)(_kind(_target))

operator("Abs")(lambda x: abs(x))
operator("Sum")(lambda first, *others: sum(others, first))
operator("Mean")(lambda first, *others: sum(others, first) / (1 + len(others)))
operator("Where")(lambda condition, x, y: where(condition, x, y))


@operator("Max")
def _max(first: Tensor, *others: Tensor) -> Tensor:
    return _from_comparable(reduce(tf.Maximum, map(_comparable, others), _comparable(first)), first.dtype)


@operator("Min")
def _min(first: Tensor, *others: Tensor) -> Tensor:
    return _from_comparable(reduce(tf.Minimum, map(_comparable, others), _comparable(first)), first.dtype)


@operator("Div")
def _div(x: Tensor, y: Tensor) -> Tensor:
    if (dividend := narrowed(x)) and (divisor := narrowed(y)) and not (x.is_constant and y.is_constant):
        # The runtime cannot divide int64.
        return _quotient(dividend, divisor).cast(INT64)
    return _quotient(x, y)


def _quotient(x: Tensor, y: Tensor) -> Tensor:
    # ONNX rounds integers toward zero. Where that equals rounding down, FloorDiv is better: it folds on symbolic sizes.
    return x // y if x.dtype.is_integer and is_nonnegative(x) and is_nonnegative(y) else x / y


@operator("Mod")
def _mod(x: Tensor, y: Tensor, *, fmod: int = 0) -> Tensor:
    if fmod and not (x.dtype.is_integer and is_nonnegative(x) and is_nonnegative(y)):
        return tf.TruncateMod(x, y)
    return x % y


@operator("Pow")
def _pow(x: Tensor, y: Tensor) -> Tensor:
    # float32 rounds large integers, so a whole exponent is applied in the integer type. From 64 on, that overflows.
    if x.dtype.is_integer and y.dtype.is_float and not (y.is_constant and np.isin(y.array, range(64)).all()):
        return (x.cast(FLOAT32) ** y.cast(FLOAT32)).cast(x.dtype)
    return x ** y.cast(x.dtype)


@operator("BitShift")
def _bit_shift(x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    """A distance that is negative, or at least the width of the type, shifts out every bit."""
    check_choice("direction", direction, "LEFT", "RIGHT")
    if not x.dtype.is_integer:
        raise InvalidNode(f"it cannot shift {x.dtype}")
    bits, distance = 8 * x.dtype.itemsize, y.cast(INT64)
    inside = (distance >= 0) & (distance < bits)
    if direction == "RIGHT" and x.dtype.numpy.kind == "i":
        return tf.RightShift(x, where(inside, y, bits - 1))
    if direction == "LEFT":
        shifted = tf.LeftShift(x.cast(INT64), distance)
    elif x.dtype is UINT64:
        # The shift of int64 is arithmetic, so the copies of the sign bit are subtracted afterwards.
        signed = x.cast(INT64)
        filled = where(signed < 0, tf.LeftShift(tensor(-2, INT64), bits - 1 - distance), 0)
        shifted = tf.RightShift(signed, distance) - filled
    else:
        shifted = tf.RightShift(x, y)
    return where(inside, shifted, 0).cast(x.dtype)


@operator("IsInf")
def _is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    if detect_negative and detect_positive:
        return tf.IsInf(x)
    if detect_negative or detect_positive:
        return x.equals(np.inf if detect_positive else -np.inf)
    return tf.Fill(tf.Shape(x), tensor(False, BOOL))
