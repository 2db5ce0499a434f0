"""Operators that reduce the rows of a tensor in groups."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.movement import as_int32, check_indices, clamped_to_int32
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Shape, may_equal, product, shape_text
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, INT64, Array, DType
from tflite_exporter.schema.ir.graph import Value

_TYPES = (FLOAT32, INT32)


def _limits(dtype: np.dtype[Any]) -> Any:
    if dtype.kind in "iuf":
        return np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    # Importing ml_dtypes takes longer than most conversions, so it is imported only for bfloat16.
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


class _Reduction(NamedTuple):
    name: str
    ufunc: np.ufunc

    def start(self, dtype: np.dtype[Any]) -> Any:
        """The result for an empty segment."""
        if self.ufunc.identity is not None:
            return self.ufunc.identity
        limits = _limits(dtype)
        return limits.min if self.ufunc is np.maximum else limits.max

    def compute(self, data: Array, ids: Array, count: int) -> Array:
        """Rows with a negative id are dropped."""
        if data.shape[: ids.ndim] != ids.shape:
            raise InvalidNode(f"ids of shape {list(ids.shape)} do not fit data of shape {list(data.shape)}")
        kept = ids >= 0
        check_indices(ids[kept], count)
        result = np.full((count, *data.shape[ids.ndim :]), self.start(data.dtype), data.dtype)
        self.ufunc.at(result, ids[kept], data[kept])
        return result


_SUM, _PROD = _Reduction("Sum", np.add), _Reduction("Prod", np.multiply)
_MAX, _MIN = _Reduction("Max", np.maximum), _Reduction("Min", np.minimum)


def _segments_shape(data: Value, ids: Value, count: Value) -> Shape:
    if ids.rank > data.rank or not all(map(may_equal, ids.dims, data.dims)):
        raise InvalidNode(f"ids of shape {shape_text(ids.shape)} do not fit data of shape {shape_text(data.shape)}")
    return (*elements(count), *data.dims[ids.rank :])


def _implied_count(ids: Array) -> int:
    if (ids < 0).any():
        raise InvalidNode("segment ids must not be negative")
    return int(ids.max(initial=-1)) + 1


def _count_from_ids(b: Builder, ids: Value) -> Value:
    last = b.tf.Max(ids, [0])
    return b.tf.AddV2(last if isinstance(ids.dims[0], int) and ids.dims[0] else b.tf.Maximum(last, -1), 1)


def _segment_sizes(b: Builder, data: Value, ids: Value, count: Value, dtype: DType) -> Value:
    """The number of rows in each segment, in a shape that broadcasts against the result."""
    members = b.tf.UnsortedSegmentSum(b.tf.Fill(b.tf.Shape(ids), b.constant(1, dtype)), ids, count)
    return b.tf.Reshape(members, [-1, *[1] * (data.rank - 1)])


def _reduce_through_mask(b: Builder, reduction: _Reduction, data: Value, ids: Value, count: Value) -> Value:
    """For types that the runtime's kernels lack: each segment reduces all rows, with other segments' rows masked."""
    row = data.dims[ids.rank :]
    segments = b.tf.Reshape(b.tf.Range(0, b.cast(b.tf.Reshape(count, []), ids.dtype), 1), [-1, 1, 1])
    belongs = b.tf.Equal(b.tf.Reshape(ids, [-1, 1]), segments)
    rows = b.tf.Reshape(data, [product(ids.dims), product(row)])
    reduced = b.op(reduction.name, b.tf.SelectV2(belongs, rows, reduction.start(data.dtype.numpy)), [1])[0]
    return b.tf.Reshape(reduced, [reduced.dims[0], *row])


def _register(reduction: _Reduction) -> None:
    unsorted, builtin = f"UnsortedSegment{reduction.name}", f"UNSORTED_SEGMENT_{reduction.name.upper()}"
    declare(Builtin(builtin, f"{unsorted}Options", _TYPES))
    shape_rule(unsorted)(_segments_shape)
    is_extremum = reduction.ufunc.identity is None

    @kernel(unsorted, f"Segment{reduction.name}V2")
    def compute(data: Array, ids: Array, count: Array) -> Array:
        return reduction.compute(data, ids, count.item())

    @lowering(unsorted)
    def lower(b: Lowerer, data: Value, ids: Value, count: Value) -> Value:
        dtype = data.dtype
        if ids.shape == ():
            # Older kernels read the first size of the ids.
            data, ids = b.tf.ExpandDims(data, 0), b.tf.ExpandDims(ids, 0)
        if dtype is INT64:
            return _reduce_through_mask(b, reduction, data, ids, count)
        if not is_extremum or dtype in _TYPES or dtype.itemsize > 2:
            return b.builtin(builtin, data, clamped_to_int32(b, ids), as_int32(b, count))
        # An empty segment gets the limit of the wider type, which the narrow one cannot hold.
        wide = b.op(unsorted, b.cast(data, FLOAT32 if dtype.is_float else INT32), ids, count)[0]
        limit = b.constant(reduction.start(dtype.numpy), wide.dtype)
        return b.cast(b.op(f"{reduction.name}imum", wide, limit)[0], dtype)

    @decomposition(f"Segment{reduction.name}V2")
    def with_count(b: Builder, data: Value, ids: Value, count: Value) -> list[Value]:
        return b.op(unsorted, data, ids, count)

    @kernel(f"Segment{reduction.name}")
    def compute_sorted(data: Array, ids: Array) -> Array:
        result = reduction.compute(data, ids, _implied_count(ids))
        if is_extremum:
            result[np.bincount(ids) == 0] = 0
        return result

    @decomposition(f"Segment{reduction.name}")
    def without_count(b: Builder, data: Value, ids: Value) -> Value:
        """SEGMENT_SUM is of no use here: it fails on a gap in the ids, which TensorFlow allows."""
        count = _count_from_ids(b, ids)
        result = b.op(unsorted, data, ids, count)[0]
        if not is_extremum:
            return result
        filled = b.tf.Greater(_segment_sizes(b, data, ids, count, INT32), 0)
        return result if filled.is_all(True) else b.tf.SelectV2(filled, result, 0)


for _reduction in (_SUM, _PROD, _MAX, _MIN):
    _register(_reduction)


def _register_average(name: str, power: float) -> None:
    """The sum, divided by a power of the number of rows."""
    sparse = (f"SparseSegment{name}", f"SparseSegment{name}WithNumSegments")

    @kernel(*sparse)
    def compute(data: Array, rows: Array, ids: Array, count: Array | None = None) -> Array:
        check_indices(rows, len(data))
        return _average(data[rows], ids, _implied_count(ids) if count is None else count.item(), power)

    @decomposition(*sparse)
    def gather_then_reduce(b: Builder, data: Value, rows: Value, ids: Value, count: Value | None = None) -> Value:
        return _build_average(b, b.tf.GatherV2(data, rows, 0), ids, count or _count_from_ids(b, ids), power)


def _average(data: Array, ids: Array, count: int, power: float) -> Array:
    members = np.maximum(np.bincount(ids, minlength=count), 1).reshape(-1, *[1] * (data.ndim - 1))
    result: Array = _SUM.compute(data, ids, count) / members**power
    return result


def _build_average(b: Builder, data: Value, ids: Value, count: Value, power: float) -> Value:
    total = b.tf.UnsortedSegmentSum(data, ids, count)
    if not power:
        return total
    members = b.tf.Maximum(_segment_sizes(b, data, ids, count, data.dtype), 1)
    return b.tf.Div(total, members if power == 1 else b.tf.Sqrt(members))


_register_average("Sum", 0)
_register_average("SqrtN", 0.5)
_register_average("Mean", 1)


@kernel("SegmentMean")
def _segment_mean(data: Array, ids: Array) -> Array:
    return _average(data, ids, _implied_count(ids), 1)


@decomposition("SegmentMean")
def _sum_then_divide(b: Builder, data: Value, ids: Value) -> Value:
    return _build_average(b, data, ids, _count_from_ids(b, ids), 1)


@kernel("Bincount")
def _bincount(values: Array, size: Array, weights: Array) -> Array:
    return np.bincount(values.ravel(), weights.ravel() if weights.size else None, size.item())[: size.item()]


@kernel("DenseBincount")
def _dense_bincount(values: Array, size: Array, weights: Array, *, binary_output: bool = False) -> Array:
    rows = np.atleast_2d(values)
    row_weights = weights.reshape(rows.shape) if weights.size and not binary_output else np.ones(rows.shape)
    counts = np.array([_bincount(row, size, part) for row, part in zip(rows, row_weights, strict=True)])
    counts = counts.reshape(*values.shape[:-1], size.item())
    return counts > 0 if binary_output else counts


@decomposition("Bincount")
def _bincount_as_dense(b: Builder, values: Value, size: Value, weights: Value) -> Value:
    flat_weights = weights if 0 in weights.dims else b.tf.Reshape(weights, [-1])
    return b.tf.DenseBincount(b.tf.Reshape(values, [-1]), size, flat_weights)


@decomposition("DenseBincount")
def _count_by_segments(b: Builder, values: Value, size: Value, weights: Value, *, binary_output: bool = False) -> Value:
    if binary_output or 0 in weights.dims:
        weights = b.tf.Fill(b.tf.Shape(values), b.constant(1, weights.dtype))
    rows = b.value(values.dims[0] if values.rank == 2 else 1, size.dtype)
    bins = values
    if values.rank == 2:
        bins = b.tf.AddV2(values, b.tf.Reshape(b.tf.Mul(b.tf.Range(0, rows, 1), size), [-1, 1]))
    counts = b.tf.UnsortedSegmentSum(weights, b.tf.SelectV2(b.tf.Less(values, size), bins, -1), b.tf.Mul(rows, size))
    counts = b.tf.Reshape(counts, [rows, size]) if values.rank == 2 else counts
    return b.tf.Minimum(counts, 1) if binary_output else counts
