"""Arithmetic that is stored as layers: `keras.ops` in Keras 3, and TensorFlow's functions in Keras 2.

Keras 3's operators are named in camel case and TensorFlow's functions in lower case. Where the two name an argument
differently, a function has both names.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall, not_understood
from tflite_exporter.readers.keras.expressions import as_mask, axes_of, axis_of, clip, l2_normalize, reshape, squeeze
from tflite_exporter.readers.keras.kinds import operation
from tflite_exporter.readers.keras.values import listed
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import product
from tflite_exporter.schema.ir.graph import Value

# Each row has a TensorFlow operator, and the names that it goes by.
_UNARY = "Abs Absolute abs, Neg Negative negative, Square square, Sign sign, Identity Copy identity convert_to_tensor"
_UNARY_FLOAT = (
    "Ceil ceil, Cos cos, Erf erf, Exp exp, Expm1 expm1, Floor floor, Log log, Log1p log1p, Reciprocal reciprocal, "
    "Rsqrt rsqrt, Sin sin, Sqrt sqrt, Tan tan, Sinh sinh, Cosh cosh, Atan Arctan atan, Asin Arcsin asin, "
    "Acos Arccos acos, IsNan Isnan is_nan, IsInf Isinf is_inf, IsFinite Isfinite is_finite"
)
_BINARY = (
    "AddV2 Add add, Sub Subtract subtract, Mul Multiply multiply, Pow Power pow, Maximum maximum, Minimum minimum, "
    "FloorDiv FloorDivide floordiv floor_div, FloorMod Mod floormod mod, SquaredDifference squared_difference, "
    "Equal equal eq, NotEqual not_equal ne, Less less, LessEqual less_equal, Greater greater, "
    "GreaterEqual greater_equal"
)
_BINARY_FLOAT = (
    "RealDiv Divide TrueDivide divide truediv realdiv, DivNoNan DivideNoNan divide_no_nan, Atan2 Arctan2 atan2"
)
_BINARY_LOGICAL = "LogicalAnd logical_and, LogicalOr logical_or"
_REDUCTIONS = (
    "Sum reduce_sum, Mean reduce_mean, Max Amax reduce_max, Min Amin reduce_min, Prod reduce_prod, All reduce_all, "
    "Any reduce_any"
)


def either(*given: Any) -> Any:
    """The one of an argument's names that was used."""
    return next((item for item in given if item is not None), None)


def data_type(given: Any) -> dtypes.DType:
    return dtypes.from_name(str(given))


def floats(call: LayerCall, x: Any) -> Value:
    value = call.b.value(x, dtypes.FLOAT32)
    return value if value.dtype.is_float or value.dtype.is_complex else call.b.cast(value, dtypes.FLOAT32)


def alike(call: LayerCall, items: Sequence[Any]) -> list[Value]:
    """In one type. A plain number takes that of the tensors, unless it has a fraction that they cannot hold."""
    types = [item.dtype for item in items if isinstance(item, Value)]
    plain = [np.asarray(item) for item in items if isinstance(item, np.ndarray | float | int)]
    real = [dtype for dtype in types if dtype.is_float or dtype.is_complex]
    has_fraction = any(item.dtype.kind == "f" and (call.keras3 or np.any(item % 1)) for item in plain)
    if real or has_fraction:
        types = real or [dtypes.FLOAT32]
    elif any(item.dtype.kind != "b" for item in plain) and set(types) <= {dtypes.BOOL}:
        types = [dtypes.INT32]
    dtype = dtypes.from_numpy(np.result_type(*(dtype.numpy for dtype in types))) if types else None
    values = [call.b.value(item, dtype) for item in items]
    return [call.b.cast(value, dtype or values[0].dtype) for value in values]


def _register(table: str, make: Callable[[str], Callable[..., Value]]) -> None:
    for row in table.split(", "):
        operation(*row.split())(make(row.split()[0]))


def _binary(op: str, convert: Callable[[LayerCall, Value], Value] = lambda call, x: x) -> Callable[..., Value]:
    def build(call: LayerCall, x: Any, y: Any = None, other: Any = None, x2: Any = None) -> Value:
        if either(y, other, x2) is None:
            raise Unsupported("Keras 2 did not save its second operand; use tf.equal or tf.not_equal for == and !=")
        return call.b.op(op, *(convert(call, item) for item in alike(call, [x, either(y, other, x2)])))[0]

    return build


def reduced_axes(x: Value, axis: Any) -> list[int]:
    return list(range(x.rank)) if axis is None else axes_of(axis, x.rank)


def _reduction(op: str) -> Callable[..., Value]:
    def build(call: LayerCall, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
        if op in ("All", "Any"):
            x = as_mask(call, x)
        elif op == "Mean" and call.keras3:
            x = floats(call, x)
        elif x.dtype is dtypes.BOOL and op in ("Sum", "Prod"):
            x = call.b.cast(x, dtypes.INT32)
        return call.b.op(op, x, reduced_axes(x, axis), keep_dims=bool(keepdims))[0]

    return build


def _extreme_index(op: str) -> Callable[..., Value]:
    def build(call: LayerCall, x: Value, axis: Any = None, output_type: Any = None, keepdims: bool = False) -> Value:
        rank = x.rank
        if call.keras3 and axis is None:
            x = reshape(call, x, [product(x.dims)])
        dtype = data_type(output_type or ("int32" if call.keras3 else "int64"))
        y = call.b.op(op, x, axis_of(axis or 0, x.rank), output_type=dtype)[0]
        if not keepdims:
            return y
        return reshape(call, y, [1] * rank) if axis is None else call.tf.ExpandDims(y, axis)

    return build


_register(_UNARY, lambda op: lambda call, x: call.b.op(op, x)[0])
_register(_UNARY_FLOAT, lambda op: lambda call, x: call.b.op(op, floats(call, x))[0])
_register(_BINARY, _binary)
_register(_BINARY_FLOAT, lambda op: _binary(op, floats))
_register(_BINARY_LOGICAL, lambda op: _binary(op, as_mask))
_register(_REDUCTIONS, _reduction)
_register("ArgMax Argmax argmax, ArgMin Argmin argmin", _extreme_index)
operation("LogicalXor", "logical_xor")(_binary("NotEqual", as_mask))
operation("LogicalNot", "logical_not")(lambda call, x: call.tf.LogicalNot(as_mask(call, x)))
operation("StopGradient", "stop_gradient")(lambda call, x: x)
operation("Log2")(lambda call, x: call.tf.Mul(call.tf.Log(floats(call, x)), 1 / math.log(2)))
operation("Log10")(lambda call, x: call.tf.Mul(call.tf.Log(floats(call, x)), 1 / math.log(10)))
operation("add_n")(lambda call, inputs: reduce(call.tf.AddV2, alike(call, inputs)))
operation("bias_add")(lambda call, x, bias: call.tf.BiasAdd(x, bias))


@operation("Cast", "cast")
def _cast(call: LayerCall, x: Any, dtype: Any) -> Value:
    return call.b.cast(call.b.value(x), data_type(dtype))


@operation("Round", "round")
def _round(call: LayerCall, x: Value, decimals: int = 0) -> Value:
    tf = call.tf
    return tf.RealDiv(tf.Round(tf.Mul(x, 10.0**decimals)), 10.0**decimals) if decimals else tf.Round(x)


@operation("Clip", "clip_by_value")
def _clip(
    call: LayerCall,
    x: Value,
    clip_value_min: Any = None,
    clip_value_max: Any = None,
    x_min: Any = None,
    x_max: Any = None,
) -> Value:
    return clip(call, *alike(call, [x, either(clip_value_min, x_min), either(clip_value_max, x_max)]))


@operation("Where", "where")
def _where(call: LayerCall, condition: Any, x: Any = None, y: Any = None, x1: Any = None, x2: Any = None) -> Value:
    if either(x, x1) is None:
        raise not_understood("a `where` with only a condition")
    return call.tf.SelectV2(as_mask(call, condition), *alike(call, [either(x, x1), either(y, x2)]))


@operation("Var", "reduce_variance")
def _variance(call: LayerCall, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    tf, x, axes = call.tf, floats(call, x), reduced_axes(x, axis)
    return tf.Mean(tf.Square(tf.Sub(x, tf.Mean(x, axes, keep_dims=True))), axes, keep_dims=bool(keepdims))


@operation("Std", "reduce_std")
def _deviation(call: LayerCall, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    return call.tf.Sqrt(_variance(call, x, axis, keepdims))


@operation("Logsumexp", "reduce_logsumexp")
def _log_sum_exp(call: LayerCall, x: Value, axis: Any = None, keepdims: bool = False) -> Value:
    tf, axes = call.tf, reduced_axes(x, axis)
    total = tf.Sum(tf.Exp(tf.Sub(x, tf.Max(x, axes, keep_dims=True))), axes, keep_dims=bool(keepdims))
    return tf.AddV2(tf.Log(total), tf.Max(x, axes, keep_dims=bool(keepdims)))


@operation("Norm", "norm")
def _norm(call: LayerCall, x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    tf, axes = call.tf, reduced_axes(x, axis)
    is_of_vector = len(axes) == 1 or (axis is None and not call.keras3)
    if ord == 1 and is_of_vector:
        return tf.Sum(tf.Abs(x), axes, keep_dims=bool(keepdims))
    if ord not in (None, "euclidean", "fro") and not (ord == 2 and is_of_vector):
        raise not_understood(f"the norm of order {ord!r}")
    return tf.Sqrt(tf.Sum(tf.Square(x), axes, keep_dims=bool(keepdims)))


@operation("l2_normalize")
def _l2_normalize(call: LayerCall, x: Value, axis: Any = None, epsilon: float = 1e-12) -> Value:
    return l2_normalize(call, x, reduced_axes(x, axis), epsilon)


@operation("Normalize")
def _normalize(call: LayerCall, x: Value, axis: Any = -1, order: int = 2, epsilon: float | None = None) -> Value:
    least = either(epsilon, 1e-7)
    if order == 2:
        return l2_normalize(call, x, reduced_axes(x, axis), least**2)
    return call.tf.RealDiv(x, call.tf.Maximum(_norm(call, x, order, axis, keepdims=True), least))


@operation("Cumsum", "cumsum")
def _cumsum(
    call: LayerCall, x: Value, axis: Any = 0, exclusive: bool = False, reverse: bool = False, dtype: Any = None
) -> Value:
    x = call.b.cast(x, data_type(dtype or (dtypes.INT32 if x.dtype is dtypes.BOOL else x.dtype)))
    x = reshape(call, x, [product(x.dims)]) if axis is None else x
    return call.tf.Cumsum(x, axis or 0, exclusive=bool(exclusive), reverse=bool(reverse))


@operation("Matmul", "matmul")
def _matmul(call: LayerCall, a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    a, b = alike(call, [a, b])
    if b.rank == 1:
        return squeeze(call, _matmul(call, a, call.tf.ExpandDims(b, 1)), -1)
    if a.rank == 1:
        return squeeze(call, _matmul(call, call.tf.ExpandDims(a, 0), b), -2)
    return call.tf.BatchMatMulV2(a, b, adj_x=bool(transpose_a), adj_y=bool(transpose_b))


@operation("Einsum")
def _einsum(call: LayerCall, a: Any, b: Any = None, *, subscripts: str) -> Value:
    if "->" not in subscripts:
        raise not_understood(f"the equation {subscripts!r}")
    return call.tf.Einsum(*alike(call, [a] if b is None else [a, b]), equation=subscripts.replace(" ", ""))


@operation("Tensordot", "tensordot")
def _tensordot(call: LayerCall, a: Any, b: Any, axes: Any = 2) -> Value:
    a, b = alike(call, [a, b])
    pairs = (list(range(-axes, 0)), list(range(axes))) if type(axes) is int else map(listed, axes)
    left, right = list("abcdefghijkl"[: a.rank]), list("mnopqrstuvwx"[: b.rank])
    for ours, theirs in zip(*pairs, strict=True):
        right[theirs] = left[ours]
    free = [letter for letter in left + right if (letter in left) != (letter in right)]
    return _einsum(call, a, b, subscripts=f"{''.join(left)},{''.join(right)}->{''.join(free)}")


@operation("Dot")
def _dot(call: LayerCall, a: Any, b: Any) -> Value:
    a, b = alike(call, [a, b])
    return _tensordot(call, a, b, [-1, max(b.rank - 2, 0)]) if a.rank and b.rank else call.tf.Mul(a, b)
