"""Operators that reduce, accumulate or rank along axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tflite_exporter.operators.onnx.indices import as_indices
from tflite_exporter.operators.onnx.table import operator
from tflite_exporter.operators.onnx.tensor import Tensor, op, tf
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT32, INT64

_LARGEST = 3e38


def _log_sum_exp(x: Tensor, axes: Any, keep_dims: bool) -> Tensor:
    # An infinite peak would make the differences NaN.
    peak, kept = (tf.Max(x, axes, keep_dims=keep).clip(-_LARGEST, _LARGEST) for keep in (True, keep_dims))
    return tf.Log(tf.Sum(tf.Exp(x - peak), axes, keep_dims=keep_dims)) + kept


def _reduction(name: str, function: Callable[..., Tensor], as_float: bool = False) -> None:
    """With `as_float`, integers are reduced as floats."""

    @operator(name)
    def decompose(x: Tensor, axes: Tensor | None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Tensor:
        given = axes is not None and axes.known.shape != (0,)
        chosen = as_indices(axes) if axes and given else [] if noop_with_empty_axes else list(range(x.rank))
        operand = x.cast(FLOAT32) if as_float and x.dtype.is_integer else x
        return function(operand, chosen, keep_dims=bool(keepdims)).cast(x.dtype)


_reduction("ReduceSum", tf.Sum)
_reduction("ReduceMean", tf.Mean)
_reduction("ReduceProd", tf.Prod)
_reduction("ReduceMax", lambda x, axes, **how: (tf.Any if x.dtype is BOOL else tf.Max)(x, axes, **how))
_reduction("ReduceMin", lambda x, axes, **how: (tf.All if x.dtype is BOOL else tf.Min)(x, axes, **how))
_reduction("ReduceL1", lambda x, axes, **how: tf.Sum(abs(x), axes, **how))
_reduction("ReduceSumSquare", lambda x, axes, **how: tf.Sum(tf.Square(x), axes, **how))
_reduction("ReduceL2", lambda x, axes, **how: tf.Sqrt(tf.Sum(tf.Square(x), axes, **how)), as_float=True)
_reduction("ReduceLogSum", lambda x, axes, **how: tf.Log(tf.Sum(x, axes, **how)), as_float=True)
_reduction("ReduceLogSumExp", _log_sum_exp, as_float=True)


def _arg_extreme(name: str) -> None:
    @operator(name)
    def decompose(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
        axis = x.axis(axis)
        if select_last_index:
            found = -op(name, tf.ReverseV2(x, [axis]), axis, output_type=INT64)[0] + (x.shape[axis] - 1)
        else:
            found = op(name, x, axis, output_type=INT64)[0]
        return found.unsqueeze(axis) if keepdims else found


def _accumulation(name: str, function: Callable[..., Tensor]) -> None:
    @operator(name)
    def decompose(x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
        return function(x, as_indices(axis).reshape(), exclusive=bool(exclusive), reverse=bool(reverse))


_arg_extreme("ArgMax")
_arg_extreme("ArgMin")
_accumulation("CumSum", tf.Cumsum)
_accumulation("CumProd", tf.Cumprod)


def negated_order(x: Tensor) -> Tensor:
    """Map `x` so that the largest element becomes the smallest. Applying it twice gives `x` again."""
    return -x if x.dtype.is_float else -1 - x if x.dtype in (INT32, INT64) else ~x


@operator("TopK", ignores="sorted")
def _top_k(x: Tensor, k: Tensor, *, axis: int = -1, largest: int = 1) -> tuple[Tensor, Tensor]:
    rows = x.move_axis(axis, -1)
    values, indices = op("TopKV2", rows if largest else negated_order(rows), as_indices(k).reshape())
    values = values if largest else negated_order(values)
    return values.move_axis(-1, axis), indices.move_axis(-1, axis).cast(INT64)
