"""Operators that reduce axes away."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import NO_OUTPUTS, Builtin, declare, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import FIRST_INPUT, axes_rule, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.axes import fold_around, unfold
from tflite_exporter.operators.support.declarations import BY_WIDTH, INT8_IS_2, QUANTIZED, WIDE_NUMBERS
from tflite_exporter.operators.support.movement import MAX_DELEGATED_RANK, mover
from tflite_exporter.operators.support.permuting import reducing
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.shapes import normal_axis, unknown_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, static_size
from tflite_exporter.schema.ir.dtypes import (
    BOOL,
    COMPLEX64,
    FLOAT32,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    UINT32,
    Array,
    DType,
)
from tflite_exporter.schema.ir.graph import Value


def _axes(indices: Iterable[Any], rank: int) -> tuple[int, ...]:
    return tuple(sorted({normal_axis(int(index), rank) for index in indices}))


def _reduced_shape(x: Value, indices: Value, *, keep_dims: bool = False) -> Shape | None:
    if indices.constant is not None:
        axes = _axes(indices.ints(), x.rank)
        if keep_dims:
            return tuple(1 if axis in axes else size for axis, size in enumerate(x.dims))
        return tuple(size for axis, size in enumerate(x.dims) if axis not in axes)
    if keep_dims:
        return tuple(1 if size == 1 else Dim() for size in x.dims)
    count = static_size(indices.shape)
    return None if count is None or count > x.rank else unknown_shape(x.rank - count)


def _reduction(name: str, function: Callable[..., Any], builtin: Builtin | None = None, symbolic: bool = False) -> None:
    shape_rule(name)(_reduced_shape)
    axes_rule(name)(reducing)

    @kernel(name, symbolic=FIRST_INPUT if symbolic else None)
    def compute(x: Array, indices: Array, *, keep_dims: bool = False) -> Any:
        return function(widened(x), axis=_axes(indices.flat, x.ndim), keepdims=keep_dims)

    if builtin is None:
        return
    declare(builtin._replace(options="ReducerOptions", reduces=True))

    @decomposition(name)
    def simplify(b: Builder, x: Value, indices: Value, *, keep_dims: bool = False) -> Value | None:
        if static_size(x.shape) == 0 and x.constant is None and indices.constant is not None:
            return b.op(name, np.zeros(tuple(map(int, x.dims)), x.dtype.numpy), indices, keep_dims=keep_dims)[0]
        if x.dtype is COMPLEX64 and name in ("Sum", "Mean"):
            parts = (b.op(name, part, indices, keep_dims=keep_dims)[0] for part in (b.tf.Real(x), b.tf.Imag(x)))
            return b.tf.Complex(*parts)
        if keep_dims and x.shape is not None and indices.constant is not None:
            return x if all(x.dims[axis] == 1 for axis in _axes(indices.ints(), x.rank)) else None
        return x if static_size(indices.shape) == 0 else None

    @lowering(name)
    def lower(b: Lowerer, x: Value, indices: Value, *, keep_dims: bool = False) -> Value:
        if indices.constant is not None and x.shape is not None:
            axes = _axes(indices.ints(), x.rank)
            if x.rank > MAX_DELEGATED_RANK and x.dtype.is_float:
                for axis in axes:
                    x = unfold(b, b.op(name, fold_around(b, x, axis), 1, keep_dims=True)[0], x, axis)
                return b.tf.Reshape(x, b.expected[0].dims)
            indices = b.constant(axes, INT32)
        return b.builtin(builtin.name, x, b.cast(indices, INT32), keep_dims=keep_dims)


def _mean(x: Array, axis: tuple[int, ...], keepdims: bool) -> Any:
    count = int(np.prod([x.shape[index] for index in axis]))
    if x.dtype.kind not in "iu":
        return x.sum(axis, np.result_type(x, np.float64), keepdims=keepdims) / count
    total = x.sum(axis, keepdims=keepdims)
    return np.sign(total) * (np.abs(total) // max(count, 1))


def _sum(x: Array, **how: Any) -> Any:
    return x.sum(dtype=np.float64 if x.dtype.kind == "f" else None, **how)


def _limits(x: Array) -> tuple[float, float]:
    return (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if x.dtype.kind in "iu" else (-np.inf, np.inf)


_picking = partial(mover, options="", types=WIDE_NUMBERS, versions=BY_WIDTH, quantized=QUANTIZED)
_reduction("Sum", _sum, Builtin("SUM", types=WIDE_NUMBERS, versions=INT8_IS_2, quantized=QUANTIZED), True)
_reduction("Mean", _mean, Builtin("MEAN", types=WIDE_NUMBERS, versions=BY_WIDTH, quantized=QUANTIZED))
_reduction("Prod", np.prod, Builtin("REDUCE_PROD", types=WIDE_NUMBERS, versions=[(2, takes(INT8, INT16))]), True)
_reduction("Max", lambda x, **how: x.max(initial=_limits(x)[0], **how), _picking("REDUCE_MAX"))
_reduction("Min", lambda x, **how: x.min(initial=_limits(x)[1], **how), _picking("REDUCE_MIN"))
_reduction("All", np.all, Builtin("REDUCE_ALL", types=(BOOL,)))
_reduction("Any", np.any, Builtin("REDUCE_ANY", types=(BOOL,)))
_reduction("EuclideanNorm", lambda x, **how: np.sqrt(_sum(np.square(np.abs(x)), **how)))


@lowering("EuclideanNorm")
def _lower_euclidean_norm(b: Lowerer, x: Value, indices: Value, *, keep_dims: bool = False) -> Value:
    total = b.tf.Sum(b.tf.Square(b.tf.ComplexAbs(x) if x.dtype.is_complex else x), indices, keep_dims=keep_dims)
    root = b.cast(b.tf.Sqrt(b.cast(total, FLOAT32)), x.dtype)
    return _exact_integer_root(b, total, root) if x.dtype in (INT32, INT64) else root


def _exact_integer_root(b: Builder, total: Value, estimate: Value) -> Value:
    """float32 does not hold every such integer. A step of Newton's method lands on the root, or 1 above it."""
    tf, start = b.tf, b.tf.Maximum(estimate, 1)
    root = tf.AddV2(start, tf.FloorDiv(tf.Sub(total, tf.Mul(start, start)), tf.AddV2(start, start)))
    root = tf.Sub(root, b.cast(tf.Less(tf.Sub(total, tf.Mul(root, root)), 0), root.dtype))
    # A sum that has wrapped around has no root. On x86, TensorFlow's cast of that NaN gives the lowest integer.
    return tf.SelectV2(tf.Less(total, 0), np.iinfo(root.dtype.numpy).min, root)


shape_rule("L2Loss")(lambda x: ())
kernel("L2Loss")(lambda x: _sum(np.square(widened(x))) / 2)
decomposition("L2Loss")(lambda b, x: b.tf.Mul(b.tf.Sum(b.tf.Square(b.tf.Reshape(x, [-1])), 0), 0.5))


def _position(name: str, function: Callable[[Array, int], Any], builtin: str) -> None:
    declare(
        Builtin(
            builtin,
            f"{name}Options",
            (FLOAT32, INT8, UINT8, INT32, BOOL),
            data_outputs=NO_OUTPUTS,
            selects=True,
            versions=[(3, takes(BOOL)), (2, takes(INT8))],
            quantized=(INT8,),
        )
    )
    shape_rule(name)(lambda x, axis: _reduced_shape(x, axis))
    axes_rule(name)(reducing)

    @kernel(name)
    def compute(x: Array, axis: Array) -> Any:
        index = normal_axis(axis.item(), x.ndim)
        if x.shape[index] == 0:
            raise InvalidNode(f"axis {index} is empty")
        return function(widened(x), index)

    @lowering(name)
    def lower(b: Lowerer, x: Value, axis: Value, *, output_type: DType = INT64) -> Value:
        if output_type not in (INT32, INT64):
            return b.cast(b.op(name, x, axis, output_type=INT32)[0], output_type)
        if x.dtype in (INT64, UINT32):
            hits = b.tf.Equal(x, b.op(name.removeprefix("Arg"), x, axis, keep_dims=True)[0])
            return b.tf.ArgMax(hits, axis, output_type=output_type)
        return b.builtin(builtin, x, b.cast(axis, INT32), output_type=output_type)


_position("ArgMax", np.argmax, "ARG_MAX")
_position("ArgMin", np.argmin, "ARG_MIN")
