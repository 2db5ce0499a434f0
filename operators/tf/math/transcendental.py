"""Functions that have no builtin, as formulas that keep a relative error below 0.001 over all of float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from tflite_exporter.operators.core.builtin import Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import ALL_INPUTS, lowering
from tflite_exporter.operators.support.broadcasting import in_float32, same_shapes
from tflite_exporter.operators.tf.math.arithmetic import binary
from tflite_exporter.operators.tf.math.unary import unary
from tflite_exporter.schema.ir.dtypes import FLOAT32, FLOAT64, Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.pieces import pieces

# Minimax fits, highest power first. Their relative errors are 2e-5 and 4e-5.
_ATANH_OF_ERF = (-0.00019005666, -0.00090388495, 0.1031083, 1.1283583)
_SCALED_ERFC = (-4.48989046, 5.37277592, 1.08491236, 1.13796706, 0.56177879)
_SCALED_ERFC_POLE = 1.9

_LN_2 = math.log(2)
# Past the last point, erfc is zero in float32.
_POINTS_PER_UNIT = 2048
_LAST_POINT = 21 * _POINTS_PER_UNIT // 2

declare(Builtin("ATAN2", "ATan2Options", (FLOAT32, FLOAT64), ALL_INPUTS, elementwise=True))
binary("Atan2", np.arctan2)
lowering("Atan2")(lambda b, y, x: b.builtin("ATAN2", *same_shapes(b, y, x)))


def _error_function(exact: Callable[[float], float], sign: int) -> Callable[..., Array]:
    """NumPy has neither erf nor erfc. Long arrays take a Taylor series around the nearest point of a table."""

    @cache
    def table() -> Array:
        """Each value and its slope are the parts of one complex number, so that one lookup finds both."""
        points = np.arange(-_LAST_POINT, _LAST_POINT + 1) / _POINTS_PER_UNIT
        slopes = sign * 2 / math.sqrt(math.pi) * np.exp(-points * points) / _POINTS_PER_UNIT
        return np.asarray(np.array(list(map(exact, points.tolist()))) + 1j * slopes, np.complex64)

    def look_up(x: Array, out: Array) -> None:
        steps = x.clip(-_LAST_POINT / _POINTS_PER_UNIT, _LAST_POINT / _POINTS_PER_UNIT, out=out)
        steps *= _POINTS_PER_UNIT
        nearest = np.rint(steps)
        # A NaN gets any index, and its step keeps it a NaN.
        with np.errstate(invalid="ignore"):
            index = nearest.astype(np.int32)
        index += _LAST_POINT
        found = table().take(index, mode="clip")
        steps -= nearest
        # The second derivative is -2x times the first.
        nearest *= steps
        nearest *= -(_POINTS_PER_UNIT**-2)
        nearest += 1
        steps *= nearest
        steps *= found.imag
        steps += found.real

    def compute(x: Array, out: Array | None = None) -> Array:
        if x.size <= _LAST_POINT or x.dtype == np.float64:
            return np.array([exact(item) for item in x.ravel().tolist()]).reshape(x.shape)
        flat, result = x.ravel(), np.empty(x.size, np.float32) if out is None else out.reshape(-1)
        for piece in pieces(flat):
            look_up(flat[piece], result[piece])
        return result.reshape(x.shape)

    return compute


def _polynomial(b: Lowerer, x: Value, coefficients: Sequence[float]) -> Value:
    total = b.constant(coefficients[0])
    for coefficient in coefficients[1:]:
        total = b.tf.AddV2(b.tf.Mul(x, total), coefficient)
    return total


def _erf(b: Lowerer, x: Value) -> Value:
    square = b.tf.Minimum(b.tf.Square(x), 12)
    return b.tf.Tanh(b.tf.Mul(x, _polynomial(b, square, _ATANH_OF_ERF)))


def _erfc(b: Lowerer, x: Value) -> Value:
    tf = b.tf
    t = tf.RealDiv(1, tf.AddV2(tf.Abs(x), _SCALED_ERFC_POLE))
    tail = tf.Mul(tf.Mul(_polynomial(b, t, _SCALED_ERFC), t), tf.Exp(tf.Neg(tf.Square(x))))
    return tf.SelectV2(tf.Less(x, 0), tf.Sub(2, tail), tail)


def _identity_near_zero(b: Lowerer, x: Value, reach: float, elsewhere: Value) -> Value:
    """For a function with slope 1 at zero, whose formula loses its digits there."""
    return b.tf.SelectV2(b.tf.Less(b.tf.Abs(x), reach), x, elsewhere)


def _log1p(b: Lowerer, x: Value) -> Value:
    """XNNPACK's logarithm is wrong for the largest floats, so it is taken of a half."""
    tf = b.tf
    return _identity_near_zero(b, x, 6e-4, tf.AddV2(tf.Log(tf.Mul(tf.AddV2(x, 1), 0.5)), _LN_2))


def _expm1(b: Lowerer, x: Value) -> Value:
    return b.tf.Mul(b.tf.Tanh(b.tf.Mul(x, 0.5)), b.tf.AddV2(b.tf.Exp(x), 1))


def _cosh(b: Lowerer, x: Value) -> Value:
    return b.tf.AddV2(b.tf.Exp(b.tf.Sub(x, _LN_2)), b.tf.Exp(b.tf.Sub(-_LN_2, x)))


def _asinh(b: Lowerer, x: Value) -> Value:
    tf = b.tf
    quarter = tf.Mul(tf.Abs(x), 0.25)
    # A quarter of sqrt(x^2 + 1), which equals a quarter of |x| long before the square overflows.
    root = tf.Maximum(tf.Sqrt(tf.AddV2(tf.Square(tf.Minimum(quarter, 1e4)), 1 / 16)), quarter)
    return _identity_near_zero(b, x, 0.02, tf.Mul(tf.AddV2(tf.Log(tf.AddV2(quarter, root)), 2 * _LN_2), tf.Sign(x)))


def _acosh(b: Lowerer, x: Value) -> Value:
    """2 asinh(sqrt((x - 1) / 2)). XNNPACK's root is wrong for the largest floats, so it is taken of a quarter."""
    tf = b.tf
    return tf.Mul(_asinh(b, tf.Mul(tf.Sqrt(tf.Mul(tf.Sub(x, 1), 1 / 8)), 2)), 2)


def _atanh(b: Lowerer, x: Value) -> Value:
    tf = b.tf
    return _identity_near_zero(b, x, 0.01, tf.Mul(tf.Sub(tf.Log(tf.AddV2(x, 1)), tf.Log(tf.Sub(1, x))), 0.5))


def _other_leg(b: Lowerer, x: Value) -> Value:
    """sqrt(1 - x^2), factored so that it stays exact near 1."""
    return b.tf.Sqrt(b.tf.Mul(b.tf.Sub(1, x), b.tf.AddV2(x, 1)))


def _function(name: str, function: Callable[..., Array], formula: Callable[[Lowerer, Value], Value]) -> None:
    unary(name, function, in_place=True)
    lowering(name)(lambda b, x: in_float32(b, formula, x))


_function("Erf", _error_function(math.erf, 1), _erf)
_function("Erfc", _error_function(math.erfc, -1), _erfc)
_function("Log1p", np.log1p, _log1p)
_function("Expm1", np.expm1, _expm1)
_function("Tan", np.tan, lambda b, x: b.tf.RealDiv(b.tf.Sin(x), b.tf.Cos(x)))
_function("Asin", np.arcsin, lambda b, x: b.builtin("ATAN2", x, _other_leg(b, x), like=x))
_function("Acos", np.arccos, lambda b, x: b.builtin("ATAN2", _other_leg(b, x), x, like=x))
_function("Atan", np.arctan, lambda b, x: b.tf.Atan2(x, 1))
_function("Sinh", np.sinh, lambda b, x: b.tf.Mul(b.tf.Tanh(x), _cosh(b, x)))
_function("Cosh", np.cosh, _cosh)
_function("Asinh", np.arcsinh, _asinh)
_function("Acosh", np.arccosh, _acosh)
_function("Atanh", np.arctanh, _atanh)
