"""Elementwise functions of one input that have a builtin, or nearly."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builtin import Builtin, both, declare, is_quantized, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import FIRST_INPUT, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.declarations import BY_WIDTH, FLOAT, QUANTIZED, WIDE_NUMBERS
from tflite_exporter.operators.support.permuting import elementwise
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.shapes import same_shape
from tflite_exporter.operators.tf.math.complex_parts import by_parts
from tflite_exporter.schema.ir.dtypes import FLOAT32, FLOAT64, INT8, INT16, INT32, INT64
from tflite_exporter.schema.ir.graph import Value

_NARROW_IS_2 = [(2, takes(INT8, INT16))]
_BUILTINS = (
    Builtin(
        "ABS",
        "AbsOptions",
        (FLOAT32, INT16, INT32),
        versions=[(5, takes(INT32)), (3, both(takes(INT16), is_quantized())), (4, takes(INT16)), (2, takes(INT8))],
        quantized=QUANTIZED,
    ),
    Builtin("NEG", "NegOptions", WIDE_NUMBERS),
    Builtin("SIGN", "SignOptions", (FLOAT32, FLOAT64, INT32), versions=[(2, takes(INT32))], steps=True),
    Builtin("SQUARE", "SquareOptions", FLOAT),
    Builtin("SQRT", "", FLOAT, versions=_NARROW_IS_2, quantized=QUANTIZED),
    Builtin("RSQRT", "", FLOAT, versions=BY_WIDTH, quantized=QUANTIZED),
    Builtin("EXP", "ExpOptions", FLOAT, versions=_NARROW_IS_2, quantized=QUANTIZED),
    Builtin("LOG", "", FLOAT, versions=_NARROW_IS_2, quantized=QUANTIZED),
    Builtin("SIN", "", FLOAT),
    Builtin("COS", "CosOptions", FLOAT),
    Builtin("FLOOR", "", FLOAT, steps=True),
    Builtin("CEIL", "", FLOAT, steps=True),
    Builtin("ROUND", "", FLOAT, steps=True),
)
declare(*(row._replace(elementwise=True) for row in _BUILTINS))


def unary(
    names: str, function: Callable[..., Any], builtin: str = "", symbolic: bool = False, in_place: bool = False
) -> None:
    """Register elementwise unary operators. `names` is separated by spaces. Without `builtin`, no lowering is added.

    `in_place` says that `function` takes `out`, as NumPy's own functions do.
    """
    shape_rule(*names.split())(same_shape)
    elementwise(*names.split())
    register = kernel(*names.split(), symbolic=FIRST_INPUT if symbolic else None)
    if in_place or isinstance(function, np.ufunc):
        register(lambda x, *, out=None: function(widened(x), out=out))
    else:
        register(lambda x: function(widened(x)))
    if builtin:
        lowering(*names.split())(lambda b, x: b.builtin(builtin, x))


unary("Abs", np.abs)
unary("Neg", np.negative, "NEG", symbolic=True)
unary("Sign", lambda x: np.where(x == 0, 0, x / np.abs(x)) if x.dtype.kind == "c" else np.sign(x))
unary("Square", np.square)
unary("Sqrt", np.sqrt, "SQRT")
unary("Rsqrt", lambda x: 1 / np.sqrt(x), "RSQRT")
unary("Reciprocal Inv", lambda x: 1 / x)
unary("Exp", np.exp, "EXP")
unary("Log", np.log, "LOG")
unary("Sin", np.sin, "SIN")
unary("Cos", np.cos, "COS")
unary("Floor", np.floor, "FLOOR")
unary("Ceil", np.ceil, "CEIL")
unary("Round Rint", np.round, "ROUND")

decomposition("Neg")(lambda b, x: by_parts(b, "Neg", x))
decomposition("Square")(lambda b, x: by_parts(b, "Square", x))
decomposition("Exp")(lambda b, x: by_parts(b, "Exp", x))
decomposition("Log")(lambda b, x: by_parts(b, "Log", x))
decomposition("Round")(lambda b, x: x if x.dtype.is_integer else None)
decomposition("Reciprocal", "Inv")(lambda b, x: b.tf.RealDiv(1, x))


@lowering("Abs")
def _lower_abs(b: Lowerer, x: Value) -> Value:
    return b.tf.Maximum(x, b.tf.Neg(x)) if x.dtype is INT64 else b.builtin("ABS", x)


@lowering("Sign")
def _lower_sign(b: Lowerer, x: Value) -> Value:
    return b.tf.Minimum(b.tf.Maximum(x, -1), 1) if x.dtype is INT64 else b.builtin("SIGN", x)


@lowering("Square")
def _lower_square(b: Lowerer, x: Value) -> Value:
    return b.builtin("SQUARE", x) if x.dtype.is_float else b.tf.Mul(x, x)
