"""Comparisons and logic."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import NO_OUTPUTS, Builtin, Condition, declare, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.broadcasting import broadcasting
from tflite_exporter.operators.support.declarations import BY_WIDTH, INT8_IS_2, WIDE_NUMBERS, binary_builtin
from tflite_exporter.operators.support.permuting import elementwise
from tflite_exporter.operators.support.shapes import broadcast_shape
from tflite_exporter.operators.tf.math.integer_quotients import compare_ratios
from tflite_exporter.operators.tf.math.unary import unary
from tflite_exporter.schema.ir.dims import Shape, at_most, may_equal
from tflite_exporter.schema.ir.dtypes import BOOL, COMPLEX64, FLOAT32, INT8, INT16, STRING, Array, DType
from tflite_exporter.schema.ir.graph import Value

_EQUATABLE = (*WIDE_NUMBERS, BOOL, STRING)


def _cannot_broadcast(x: Shape, y: Shape) -> bool:
    return not all(1 in pair or may_equal(*pair) for pair in zip(x[::-1], y[::-1], strict=False))


def _compare_sizes(function: Callable[[Array, Array], Array], x: Value, y: Value) -> Array | None:
    """The result of comparing symbolic sizes, if it is the same for all their values, as for `shape == -1`."""
    if (x.partial is None and y.partial is None) or any(v.partial is None and v.constant is None for v in (x, y)):
        return None
    left, right = np.broadcast_arrays(*(v.array.astype(object) if v.partial is None else v.partial for v in (x, y)))
    results: list[bool] = []
    for a, b in zip(left.flat, right.flat, strict=True):
        ruled_out = {-1: at_most(b, a), 0: at_most(a + 1, b) or at_most(b + 1, a), 1: at_most(a, b)}
        outcomes = {bool(function(np.array(sign), np.array(0))) for sign, never in ruled_out.items() if not never}
        if len(outcomes) != 1:
            return None
        results += outcomes
    return np.array(results, np.bool_).reshape(left.shape)


def _predicate(
    name: str,
    function: Callable[[Array, Array], Array],
    builtin: str,
    types: Sequence[DType],
    *versions: tuple[int, Condition],
) -> None:
    declared = binary_builtin(builtin, f"{name}Options", types, *versions, data_outputs=NO_OUTPUTS, selects=True)
    declare(declared._replace(steps=True, quantized=(INT8,)) if FLOAT32 in types else declared)
    lowering(name)(lambda b, x, y: broadcasting(b, builtin, x, y))
    elementwise(name)

    # Only Equal and NotEqual have this attribute. If it is false, tensors that do not broadcast compare as unequal.
    @shape_rule(name)
    def shape(x: Value, y: Value, *, incompatible_shape_error: bool = True) -> Shape:
        return broadcast_shape(x, y) if incompatible_shape_error or not _cannot_broadcast(x.dims, y.dims) else ()

    @kernel(name)
    def compute(x: Array, y: Array, *, incompatible_shape_error: bool = True) -> Array:
        return (
            function(x, y)
            if incompatible_shape_error or not _cannot_broadcast(x.shape, y.shape)
            else np.array(name != "Equal")
        )

    @decomposition(name)
    def decompose(b: Builder, x: Value, y: Value) -> Value | None:
        if x.shape is not None and y.shape is not None and _cannot_broadcast(x.shape, y.shape):
            return b.constant(name != "Equal")
        if (decided := _compare_sizes(function, x, y)) is not None:
            return b.constant(decided)
        if x is y and name in ("LogicalAnd", "LogicalOr"):
            return x
        if x.dtype is COMPLEX64:
            parts = (b.op(name, part(x), part(y))[0] for part in (b.tf.Real, b.tf.Imag))
            return b.op("LogicalAnd" if name == "Equal" else "LogicalOr", *parts)[0]
        return compare_ratios(b, name, x, y)


_predicate("Equal", np.equal, "EQUAL", _EQUATABLE, (5, takes(INT16)), (3, takes(STRING)), *INT8_IS_2)
_predicate("NotEqual", np.not_equal, "NOT_EQUAL", _EQUATABLE, (4, takes(INT16)), (3, takes(STRING)), *INT8_IS_2)
_predicate("Greater", np.greater, "GREATER", WIDE_NUMBERS, *INT8_IS_2)
_predicate("GreaterEqual", np.greater_equal, "GREATER_EQUAL", (*WIDE_NUMBERS, INT16), *BY_WIDTH)
_predicate("Less", np.less, "LESS", (*WIDE_NUMBERS, INT16), *BY_WIDTH)
_predicate("LessEqual", np.less_equal, "LESS_EQUAL", WIDE_NUMBERS, *INT8_IS_2)
_predicate("LogicalAnd", np.logical_and, "LOGICAL_AND", (BOOL,))
_predicate("LogicalOr", np.logical_or, "LOGICAL_OR", (BOOL,))

declare(Builtin("LOGICAL_NOT", "LogicalNotOptions", (BOOL,), elementwise=True))
unary("LogicalNot", np.logical_not, "LOGICAL_NOT")

unary("IsNan", np.isnan)
unary("IsInf", np.isinf)
unary("IsFinite", np.isfinite)
lowering("IsNan")(lambda b, x: b.tf.NotEqual(x, x))
lowering("IsInf")(lambda b, x: b.tf.Equal(b.tf.Abs(x), np.inf))
lowering("IsFinite")(lambda b, x: b.tf.Less(b.tf.Abs(x), np.inf))
shape_rule("ApproximateEqual")(broadcast_shape)


@kernel("ApproximateEqual")
def _approximately_equal(x: Array, y: Array, *, tolerance: float = 1e-5) -> Array:
    return np.asarray(np.abs(x - y) < tolerance)


@lowering("ApproximateEqual")
def _lower_approximately_equal(b: Lowerer, x: Value, y: Value, *, tolerance: float = 1e-5) -> Value:
    return b.tf.Less(b.tf.Abs(b.tf.Sub(x, y)), tolerance)
