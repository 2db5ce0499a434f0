"""Elementwise functions of one or two operands."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    as_mask,
    clip,
    expand_to_rank,
)
from tflite_exporter.readers.keras.promotion import alike
from tflite_exporter.readers.keras.signatures import FUNCTIONS, function, not_understood
from tflite_exporter.readers.keras.values import Operand, Real, Tensor
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Value

# TensorFlow's operators, each with the functions that apply it.
_UNARY = {"Neg": "tf.negative ops.negative", "Sign": "tf.sign K.sign ops.sign", "Invert": "tf.bitwise.invert"}
_UNARY_REAL = {
    **{op: f"tf.{op.lower()} K.{op.lower()} ops.{op.lower()}" for op in ("Cos", "Exp", "Log", "Sin")},
    **{
        op: f"tf.{op.lower()} ops.{op.lower()}"
        for op in ("Ceil", "Cosh", "Erf", "Erfc", "Expm1", "Floor", "Log1p", "Reciprocal", "Rsqrt", "Sinh", "Tan")
    },
    **{op: f"tf.{op.lower()} ops.arc{op[1:]}" for op in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh")},
    **{f"Is{test}": f"tf.is_{test.lower()} ops.is{test.lower()}" for test in ("Finite", "Inf", "Nan")},
    "Rint": "tf.rint",
    "Sqrt": "tf.sqrt ops.sqrt",
}
_BINARY = {
    "AddV2": "tf.add tf.__operators__.add ops.add",
    "Sub": "tf.subtract ops.subtract",
    "Mul": "tf.multiply tf.scalar_mul ops.multiply",
    "Pow": "tf.pow K.pow ops.power",
    "Maximum": "tf.maximum K.maximum ops.maximum",
    "Minimum": "tf.minimum K.minimum ops.minimum",
    "FloorDiv": "tf.floordiv tf.floor_div",
    "FloorMod": "tf.floormod tf.mod",
    "RealDiv": "tf.realdiv",
    "TruncateDiv": "tf.truncatediv",
    "TruncateMod": "tf.truncatemod",
    "MulNoNan": "tf.multiply_no_nan",
    "SquaredDifference": "tf.squared_difference",
    **{f"Bitwise{op}": f"tf.bitwise.bitwise_{op.lower()}" for op in ("And", "Or", "Xor")},
}
_COMPARISONS = {
    "Equal": "equal",
    "NotEqual": "not_equal",
    "Less": "less",
    "LessEqual": "less_equal",
    "Greater": "greater",
    "GreaterEqual": "greater_equal",
}
_LOGICAL = {"LogicalAnd": "logical_and", "LogicalOr": "logical_or", "NotEqual": "logical_xor"}
_DIVIDED_IN_FLOAT32 = (dtypes.INT8, dtypes.INT16, dtypes.UINT8, dtypes.UINT16)


def _register_unary(op: str, names: str, is_real: bool) -> None:
    @function(names)
    def build(call: LayerCall, x: Value) -> Value:
        return call.b.op(op, call.real(x) if is_real else x)[0]


def _register_binary(op: str, name: str, convert: Callable[[LayerCall, Any], Value] | None = None) -> None:
    @function(f"{name}(x1, x2)" if name.startswith("ops.") else name)
    def build(call: LayerCall, x: Operand, y: Operand) -> Value:
        return call.b.op(op, *alike(call, [convert(call, x), convert(call, y)] if convert else [x, y]))[0]


for _op, _names in {**_UNARY, **_UNARY_REAL}.items():
    _register_unary(_op, _names, is_real=_op in _UNARY_REAL)
for _op, _names in _BINARY.items():
    for _name in _names.split():
        _register_binary(_op, _name)
for _op, _name in _COMPARISONS.items():
    _register_binary(_op, f"tf.{_name} K.{_name}")
    _register_binary(_op, f"ops.{_name}", LayerCall.tensor)
for _op, _name in _LOGICAL.items():
    _register_binary(_op, f"tf.{_name}", as_mask)
    _register_binary(_op, f"ops.{_name}", as_mask)


def _register_comparing_operator(op: str, name: str) -> None:
    @function(f"tf.__operators__.{name}(self, other)")
    def build(call: LayerCall, x: Operand, y: Operand | None = None) -> Value:
        if y is None:
            raise Unsupported("Keras 2 did not save its second operand; use tf.equal or tf.not_equal for == and !=")
        return call.b.op(op, *alike(call, [x, y]))[0]


_register_comparing_operator("Equal", "eq")
_register_comparing_operator("NotEqual", "ne")


@function("tf.logical_not ops.logical_not")
def _logical_not(call: LayerCall, x: Value) -> Value:
    return call.tf.LogicalNot(as_mask(call, x))


@function("tf.abs K.abs")
@function("ops.abs ops.absolute", passes_input=True)
def _absolute(call: LayerCall, x: Value) -> Value:
    return x if x.dtype.numpy.kind in "bu" else call.tf.Abs(x)


def bools_as_integers(call: LayerCall, x: Value) -> Value:
    return call.b.cast(x, dtypes.INT32) if x.dtype is dtypes.BOOL else x


@function("tf.square K.square ops.square")
def _square(call: LayerCall, x: Value) -> Value:
    return call.tf.Square(bools_as_integers(call, x))


@function("K.sqrt")
def _clipped_root(call: LayerCall, x: Real) -> Value:
    return call.tf.Sqrt(call.tf.Maximum(x, 0.0))


@function("ops.log2")
def _log2(call: LayerCall, x: Real) -> Value:
    return call.tf.Mul(call.tf.Log(x), 1 / math.log(2))


@function("ops.log10")
def _log10(call: LayerCall, x: Real) -> Value:
    return call.tf.Mul(call.tf.Log(x), 1 / math.log(10))


def _register_division(op: str, names: str) -> None:
    @function(names)
    def build(call: LayerCall, x: Operand, y: Operand) -> Value:
        """TensorFlow divides wide integers in float64."""
        operands = alike(call, [x, y])

        def divided_in(dtype: dtypes.DType) -> Value:
            return call.b.op(op, *(call.b.cast(operand, dtype) for operand in operands))[0]

        if not operands[0].dtype.is_integer:
            return divided_in(operands[0].dtype)
        if operands[0].dtype in _DIVIDED_IN_FLOAT32:
            return divided_in(dtypes.FLOAT32)
        return call.with_float32_form(divided_in(dtypes.FLOAT64), divided_in(dtypes.FLOAT32))


_register_division("RealDiv", "tf.divide tf.truediv")
_register_division("DivNoNan", "tf.divide_no_nan")


def _reals(call: LayerCall, x: Any, y: Any) -> list[Value]:
    return list(map(call.real, alike(call, [x, y])))


@function("ops.divide ops.true_divide(x1, x2)")
def _keras_quotient(call: LayerCall, x: Operand, y: Operand) -> Value:
    return call.tf.RealDiv(*_reals(call, x, y))


def divide(call: LayerCall, x: Value, y: Operand) -> Value:
    """`x / y` inside a layer, which is TensorFlow's division in Keras 3 too."""
    quotient: Tensor = call.apply(FUNCTIONS["tf.divide"], [x, y], {})
    return quotient.value


@function("ops.divide_no_nan(x1, x2)")
def _quotient_or_zero(call: LayerCall, x: Operand, y: Operand) -> Value:
    return call.tf.DivNoNan(*_reals(call, x, y))


@function("tf.atan2", "ops.arctan2(x1, x2)")
def _angle(call: LayerCall, y: Operand, x: Operand) -> Value:
    return call.tf.Atan2(*_reals(call, y, x))


@function("ops.mod")
def _remainder(call: LayerCall, x1: Value, x2: Value) -> Value:
    return call.tf.FloorMod(*(bools_as_integers(call, x) for x in alike(call, [x1, x2])))


@function("ops.floor_divide")
def _floor_quotient(call: LayerCall, x1: Operand, x2: Operand) -> Value:
    """For floats the quotient is computed from the remainder, as in NumPy, so that 1 // 0.1 is 9."""
    tf = call.tf
    x, y = alike(call, [x1, x2])
    return tf.Round(tf.RealDiv(tf.Sub(x, tf.FloorMod(x, y)), y)) if x.dtype.is_float else tf.FloorDiv(x, y)


@function("tf.add_n", passes_input=True)
def _total(call: LayerCall, inputs: list[Operand]) -> Value:
    return reduce(call.tf.AddV2, alike(call, inputs))


@function("tf.bias_add")
def _bias_add(call: LayerCall, value: Value, bias: Operand, data_format: str = "NHWC") -> Value:
    x, shift = alike(call, [value, bias])
    return call.tf.AddV2(x, expand_to_rank(call, shift, x.rank - 1) if data_format.startswith("NC") else shift)


@function("tf.round K.round ops.round", passes_input=True)
def _round(call: LayerCall, x: Value, decimals: int = 0) -> Value:
    tf = call.tf
    if x.dtype.is_integer and decimals >= 0:
        return x
    if not decimals:
        return tf.Round(x)
    scaled = tf.Mul(x if x.dtype.is_float else call.b.cast(x, dtypes.FLOAT32), 10.0**decimals)
    return call.b.cast(tf.RealDiv(tf.Round(scaled), 10.0**decimals), x.dtype)


@function("tf.clip_by_value(t, clip_value_min, clip_value_max)", "ops.clip(x, x_min, x_max)")
def _clip(call: LayerCall, x: Value, low: Operand, high: Operand) -> Value:
    x = bools_as_integers(call, x)
    # `keras.ops.clip` is TensorFlow's function, so bounds that are arrays take the type of `x` there too.
    bounds = [call.tensor(bound, x.dtype) if isinstance(bound, list | np.ndarray) else bound for bound in (low, high)]
    return clip(call, *alike(call, [x, *bounds]))


@function("K.clip")
def _clip_to_optional_bounds(
    call: LayerCall, x: Value, min_value: Operand | None = None, max_value: Operand | None = None
) -> Value:
    for op, bound in (("Minimum", max_value), ("Maximum", min_value)):
        x = x if bound is None else call.b.op(op, *alike(call, [x, bound]))[0]
    return x


@function("tf.where", "ops.where(condition, x1, x2)")
def _where(call: LayerCall, condition: Value, x: Operand | None = None, y: Operand | None = None) -> Value:
    if x is None or y is None:
        raise not_understood("a `where` with only a condition")
    choices = alike(call, [x, y])
    if call.release.is_early and condition.rank == 1 < choices[0].rank:
        raise not_understood("a vector as the condition, which chose rows in TensorFlow 1,")
    return call.tf.SelectV2(as_mask(call, condition), *choices)


@function("K.switch(condition, then_expression, else_expression)")
def _switch(call: LayerCall, condition: Value, x: Operand, y: Operand) -> Value:
    choices = alike(call, [x, y])
    return call.tf.SelectV2(expand_to_rank(call, as_mask(call, condition), choices[0].rank), *choices)
