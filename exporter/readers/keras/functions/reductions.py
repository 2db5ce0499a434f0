"""Sums, extremes, moments and norms over axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    as_mask,
    axes_or_all,
    axis_of,
    clip,
    flattened,
    l2_normalize,
    reshape,
)
from tflite_exporter.readers.keras.functions.arithmetic import bools_as_integers
from tflite_exporter.readers.keras.promotion import data_type
from tflite_exporter.readers.keras.signatures import function, not_understood
from tflite_exporter.readers.keras.values import Axes, Operand, Real, TypeName, listed
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Value

_COPY_ELEMENTS = (
    *("tf.Identity", "tf.Reshape", "tf.ExpandDims", "tf.Squeeze", "tf.Transpose", "tf.StridedSlice", "tf.Slice"),
    *("tf.ConcatV2", "tf.Pack", "tf.Split", "tf.GatherV2", "tf.ReverseV2", "tf.Tile", "tf.SelectV2"),
)
# The operators that can return -0. Sums return +0, and so do dense layers and convolutions.
_MAKE_NEGATIVE_ZEROS = ("tf.Mul", "tf.RealDiv", "tf.Neg", "tf.Round", "tf.Ceil", "tf.LeakyRelu")

_TF_PARAMETERS = "(input_tensor, axis, keepdims)"


def _reduce(call: LayerCall, op: str, x: Value, axis: Any, keepdims: bool) -> Value:
    return call.b.op(op, x, axes_or_all(x, axis), keep_dims=bool(keepdims))[0]


def _register_plain(op: str) -> None:
    @function(f"tf.reduce_{op.lower()}{_TF_PARAMETERS}", f"K.{op.lower()}")
    def build(call: LayerCall, x: Value, axis: Axes | None = None, keepdims: bool = False) -> Value:
        if op in ("All", "Any"):
            x = as_mask(call, x)
        elif op == "Mean" and x.dtype is dtypes.BOOL:
            x = call.real(x)
        return _reduce(call, op, x, axis, keepdims)


def _register_accumulating(op: str) -> None:
    @function(f"ops.{op.lower()}")
    def build(call: LayerCall, x: Value, axis: Axes | None = None, keepdims: bool = False) -> Value:
        """Keras 3 accumulates small integers in 32 bits. int32 serves for uint32 too, since both wrap alike."""
        if x.dtype.numpy.kind not in "biu" or x.dtype.itemsize > 4:
            return _reduce(call, op, x, axis, keepdims)
        y = _reduce(call, op, call.b.cast(x, dtypes.INT32), axis, keepdims)
        return call.b.cast(y, dtypes.UINT32) if x.dtype.numpy.kind == "u" else y


def _register_extreme(op: str, logical: str) -> None:
    @function(f"ops.{op.lower()} ops.a{op.lower()}")
    def extreme(call: LayerCall, x: Value, axis: Axes | None = None, keepdims: bool = False) -> Value:
        return _reduce(call, logical if x.dtype is dtypes.BOOL else op, x, axis, keepdims)

    @function(f"ops.{logical.lower()}")
    def test(call: LayerCall, x: Value, axis: Axes | None = None, keepdims: bool = False) -> Value:
        return _reduce(call, logical, as_mask(call, x), axis, keepdims)

    @function(f"tf.arg{op.lower()}(input, axis, output_type)", f"K.arg{op.lower()}(x, axis=-1)")
    def index(call: LayerCall, x: Value, axis: int = 0, output_type: TypeName = "int64") -> Value:
        return call.b.op(f"Arg{op}", x, axis_of(axis, x.rank), output_type=data_type(output_type))[0]

    @function(f"ops.arg{op.lower()}")
    def keras_index(call: LayerCall, x: Value, axis: int | None = None, keepdims: bool = False) -> Value:
        x = _with_ordered_zeros(call, x)
        y = index(call, flattened(call, x) if axis is None else x, axis or 0, "int32")
        if not keepdims:
            return y
        return reshape(call, y, [1] * x.rank) if axis is None else call.tf.ExpandDims(y, axis)


def _with_ordered_zeros(call: LayerCall, x: Value) -> Value:
    """Replace -0 with a tiny negative number, if the operators before `x` can produce -0.

    Keras 3's argmax and argmin order -0 before +0. Multiplying a negative number by a mask gives -0.
    """
    pending, tf = [x], call.tf
    for value in pending:
        if node := value.made_by(*_COPY_ELEMENTS):
            pending += [operand for operand in node.inputs if operand.dtype is x.dtype and operand not in pending]
    if x.dtype is not dtypes.FLOAT32 or not any(value.made_by(*_MAKE_NEGATIVE_ZEROS) for value in pending):
        return x
    least = float(np.finfo(np.float32).tiny)
    return tf.SelectV2(tf.Less(tf.RealDiv(1.0, x), -1 / least), -least, x)


for _op in ("All", "Any", "Max", "Mean", "Min", "Prod", "Sum"):
    _register_plain(_op)
_register_accumulating("Sum")
_register_accumulating("Prod")
_register_extreme("Max", "Any")
_register_extreme("Min", "All")


@function("ops.mean")
def _mean(call: LayerCall, x: Real, axis: Axes | None = None, keepdims: bool = False) -> Value:
    return _reduce(call, "Mean", x, axis, keepdims)


@function(f"tf.reduce_euclidean_norm{_TF_PARAMETERS}")
def _euclidean_norm(call: LayerCall, x: Value, axis: Axes | None = None, keepdims: bool = False) -> Value:
    return _reduce(call, "EuclideanNorm", x, axis, keepdims)


@function(f"tf.reduce_variance{_TF_PARAMETERS}", "K.var ops.var")
def _variance(call: LayerCall, x: Real, axis: Axes | None = None, keepdims: bool = False) -> Value:
    deviations = call.tf.Sub(x, _mean(call, x, axis, keepdims=True))
    return _mean(call, call.tf.Square(deviations), axis, keepdims)


@function(f"tf.reduce_std{_TF_PARAMETERS}", "K.std ops.std")
def _deviation(call: LayerCall, x: Real, axis: Axes | None = None, keepdims: bool = False) -> Value:
    return call.tf.Sqrt(_variance(call, x, axis, keepdims))


@function(f"tf.reduce_logsumexp{_TF_PARAMETERS}", "K.logsumexp ops.logsumexp")
def _log_sum_exp(call: LayerCall, x: Real, axis: Axes | None = None, keepdims: bool = False) -> Value:
    tf = call.tf
    largest = float(np.finfo(np.float16 if x.dtype is dtypes.FLOAT16 else np.float32).max)

    def finite_maximum(keepdims: bool) -> Value:
        """Subtracting an infinite maximum, as that of a row of -inf, would give NaN."""
        return clip(call, _reduce(call, "Max", x, axis, keepdims), -largest, largest)

    total = _reduce(call, "Sum", tf.Exp(tf.Sub(x, finite_maximum(True))), axis, keepdims)
    return tf.AddV2(tf.Log(total), finite_maximum(keepdims))


def _vector_norm(call: LayerCall, x: Value, order: float, axis: Any, keepdims: bool) -> Value:
    tf = call.tf
    if order == 2:
        return tf.Sqrt(_reduce(call, "Sum", tf.Square(x), axis, keepdims))
    if math.isinf(order):
        return _reduce(call, "Max" if order > 0 else "Min", tf.Abs(x), axis, keepdims)
    if order in (0, 1):
        return _reduce(call, "Sum", tf.Abs(x if order else tf.Sign(x)), axis, keepdims)
    return tf.Pow(_reduce(call, "Sum", tf.Pow(tf.Abs(x), order), axis, keepdims), 1 / order)


@function("tf.norm tf.linalg.norm(tensor, ord, axis, keepdims)")
def _norm(
    call: LayerCall, x: Value, order: float | str | None = None, axis: Axes | None = None, keepdims: bool = False
) -> Value:
    if order in (None, "euclidean", "fro"):
        return _vector_norm(call, x, 2, axis, keepdims)
    if isinstance(order, int | float) and len(listed(axis)) == 1:
        return _vector_norm(call, x, order, axis, keepdims)
    if not isinstance(order, int | float) or abs(order) not in (1, math.inf):
        raise not_understood(f"the norm of order {order!r}")
    rows, columns = listed(axis)
    summed, compared = (rows, columns) if abs(order) == 1 else (columns, rows)
    sums = _vector_norm(call, x, 1, summed, keepdims=True)
    return _reduce(call, "Max" if order > 0 else "Min", sums, [summed, compared], keepdims)


@function("ops.norm")
def _keras_norm(
    call: LayerCall, x: Real, ord: float | str | None = None, axis: Axes | None = None, keepdims: bool = False
) -> Value:
    """Without an axis, Keras 3 takes a matrix as a matrix, where TensorFlow flattens it."""
    return _norm(call, x, ord, list(range(x.rank)) if axis is None else axis, keepdims)


@function("tf.l2_normalize tf.linalg.l2_normalize", "K.l2_normalize(x, axis)")
def _l2_normalize(call: LayerCall, x: Real, axis: Axes | None = None, epsilon: float = 1e-12) -> Value:
    return l2_normalize(call, x, axes_or_all(x, axis), epsilon)


@function("ops.normalize")
def _normalize(call: LayerCall, x: Real, axis: Axes | None = -1, order: int = 2, epsilon: float = 1e-7) -> Value:
    if order == 2:
        return l2_normalize(call, x, axes_or_all(x, axis), epsilon**2)
    return call.tf.RealDiv(x, call.tf.Maximum(_keras_norm(call, x, order, axis, keepdims=True), epsilon))


def _register_scan(op: str) -> None:
    @function(f"tf.{op.lower()}", f"K.{op.lower()}(x, axis)")
    def scan(call: LayerCall, x: Value, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Value:
        return call.b.op(op, x, axis_of(axis, x.rank), exclusive=bool(exclusive), reverse=bool(reverse))[0]

    @function(f"ops.{op.lower()}")
    def keras_scan(call: LayerCall, x: Value, axis: int | None = None, dtype: TypeName | None = None) -> Value:
        x = bools_as_integers(call, call.b.cast(x, data_type(dtype or x.dtype)))
        return scan(call, flattened(call, x) if axis is None else x, axis or 0)


_register_scan("Cumsum")
_register_scan("Cumprod")


@function("tf.top_k(input, k, sorted, index_type='int32')", "ops.top_k(x, k, sorted, is_stable=True)")
def _top_k(call: LayerCall, x: Value, k: Operand = 1, is_sorted: bool = True) -> list[Value]:
    return call.b.op("TopKV2", x, k, sorted=bool(is_sorted))
