"""Operators that find elements by their values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import NO_OUTPUTS, Builtin, declare, gives, negated, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.movement import NUMBERS, as_int32, mover
from tflite_exporter.operators.support.shapes import elements, normal_axis, same_shape
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Dim, Shape, at_most
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, FLOAT64, INT8, INT16, INT32, INT64, UINT8, Array, DType
from tflite_exporter.schema.ir.graph import TensorType, Value

_FIRST_OUTPUT = slice(1)
_WHERE_TYPES = (BOOL, FLOAT32, INT8, UINT8, INT32, INT64)

declare(
    Builtin("WHERE", "WhereOptions", _WHERE_TYPES, data_outputs=NO_OUTPUTS, versions=[(2, negated(takes(BOOL)))]),
    Builtin("UNIQUE", "UniqueOptions", NUMBERS, data_outputs=_FIRST_OUTPUT, selects=True),
    Builtin("BUCKETIZE", "BucketizeOptions", (FLOAT32, FLOAT64, INT32, INT64), data_outputs=NO_OUTPUTS, steps=True),
    mover(
        "TOPK_V2",
        "TopKV2Options",
        NUMBERS,
        [(3, takes(INT16)), (3, takes(INT16, index=1)), (3, gives(INT16, index=1)), (2, takes(INT8))],
        data_outputs=_FIRST_OUTPUT,
    ),
)


@kernel("Where")
def _where(x: Array) -> Array:
    return np.argwhere(x)


@shape_rule("Where")
def _where_shape(x: Value) -> Shape:
    return (Dim(), Dim() if x.shape is None else x.rank)


@lowering("Where")
def _lower_where(b: Lowerer, x: Value) -> Value:
    return b.builtin("WHERE", x if x.dtype in _WHERE_TYPES else b.tf.NotEqual(x, 0))


@kernel("TopKV2", "TopK")
def _top_k(x: Array, count: Array | None = None, *, k: int = 0) -> list[Array]:
    k = k if count is None else count.item()
    if not 0 <= k <= x.shape[-1]:
        raise InvalidNode(f"it cannot take the top {k} of {x.shape[-1]}")
    # Sorting the mirrored rows, and mirroring the result, puts the earlier of two equal elements first.
    order = (x.shape[-1] - 1 - np.argsort(x[..., ::-1], axis=-1, kind="stable"))[..., ::-1][..., :k]
    return [np.take_along_axis(x, order, -1), order]


@decomposition("TopK")
def _top_k_as_v2(b: Builder, x: Value, *, k: int) -> list[Value]:
    return b.op("TopKV2", x, k)


@shape_rule("TopKV2")
def _top_k_shape(x: Value, count: Value) -> Shape:
    (k,) = elements(count)
    if not x.rank or at_most(x.dims[-1] + 1, k):
        raise InvalidNode(f"its input must have at least {k} elements along its last axis")
    return (*x.dims[:-1], k)


@lowering("TopKV2")
def _lower_top_k(b: Lowerer, x: Value, count: Value) -> list[Value]:
    values, indices = b.expected
    like = [values.type, TensorType(INT16 if indices.dtype is INT16 else INT32, indices.shape)]
    top, positions = b.builtin_outputs("TOPK_V2", x, count if count.dtype is INT16 else as_int32(b, count), like=like)
    return [top, b.cast(positions, indices.dtype)]


@kernel("InTopK", "InTopKV2")
def _in_top_k(scores: Array, targets: Array, count: Array | None = None, *, k: int = 0) -> Array:
    valid = (targets >= 0) & (targets < scores.shape[1]) & np.isfinite(scores).all(1)
    own = np.take_along_axis(scores, np.where(valid, targets, 0)[:, None], 1)
    result: Array = valid & ((scores > own).sum(1) < (k if count is None else count))
    return result


@decomposition("InTopK", "InTopKV2")
def _count_higher_scores(b: Builder, scores: Value, targets: Value, count: Value | None = None, *, k: int = 0) -> Value:
    inside = b.tf.Maximum(b.tf.Minimum(targets, scores.dims[1] - 1), 0)
    own = b.tf.GatherV2(scores, b.tf.ExpandDims(inside, 1), 1, batch_dims=1)
    higher = b.tf.Sum(b.cast(b.tf.Greater(scores, own), targets.dtype), [1])
    valid = b.tf.LogicalAnd(b.tf.Equal(inside, targets), b.tf.All(b.tf.IsFinite(scores), [1]))
    return b.tf.LogicalAnd(valid, b.tf.Less(higher, count or k))


@kernel("UniqueWithCounts", "UniqueWithCountsV2")
def _distinct(x: Array, axis: Array | None = None) -> list[Array]:
    """The distinct slices in the order of their first appearance, where each slice is among them, and the counts."""
    position = normal_axis(axis.item(), x.ndim) if axis is not None and axis.size else 0
    numbers: dict[object, int] = {}
    keys = x.tolist() if x.ndim == 1 else [tuple(part.ravel().tolist()) for part in np.moveaxis(x, position, 0)]
    found = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
    _, first, counts = np.unique(found, return_index=True, return_counts=True)
    return [np.take(x, first, position), found, counts]


@kernel("Unique", "UniqueV2")
def _unique(x: Array, axis: Array | None = None) -> list[Array]:
    return _distinct(x, axis)[:2]


@shape_rule("Unique")
def _unique_shapes(x: Value) -> list[Shape]:
    if x.shape is not None and x.rank != 1:
        raise InvalidNode("its input must be a vector")
    return [(Dim(),), x.shape or (Dim(),)]


@lowering("Unique")
def _lower_unique(b: Lowerer, x: Value, *, out_idx: DType = INT32) -> list[Value]:
    return b.builtin_outputs("UNIQUE", x, idx_out_type=out_idx)


@decomposition("UniqueV2")
def _unique_of_vector(b: Builder, x: Value, axis: Value, *, out_idx: DType = INT32) -> list[Value]:
    if x.rank != 1:
        raise Unsupported("UNIQUE takes only a vector")
    return b.op("Unique", x, out_idx=out_idx)


@decomposition("UniqueWithCounts", "UniqueWithCountsV2")
def _unique_then_count(b: Builder, x: Value, axis: Value | None = None, *, out_idx: DType = INT32) -> list[Value]:
    values, found = b.op("UniqueV2", x, axis or [0], out_idx=out_idx)
    counts = b.tf.UnsortedSegmentSum(b.tf.Fill(b.tf.Shape(found), 1), found, values.dims[0])
    return [values, found, b.cast(counts, out_idx)]


@kernel("ListDiff")
def _list_diff(x: Array, removed: Array) -> list[Array]:
    kept = np.flatnonzero(~np.isin(x, removed))
    return [x[kept], kept]


@shape_rule("ListDiff")
def _list_diff_shape(x: Value, removed: Value) -> Shape:
    return (Dim(),)


@lowering("ListDiff")
def _lower_list_diff(b: Lowerer, x: Value, removed: Value, *, out_idx: DType = INT32) -> list[Value]:
    kept = b.tf.Reshape(b.tf.Where(b.tf.All(b.tf.NotEqual(b.tf.ExpandDims(x, 1), removed), [1])), [-1])
    return [b.tf.GatherV2(x, kept, 0), b.cast(kept, out_idx)]


@kernel("Bucketize")
def _bucketize(x: Array, *, boundaries: Sequence[float] = ()) -> Array:
    return np.searchsorted(np.array(boundaries, np.float32), x if x.dtype == np.float64 else x.astype("f"), "right")


shape_rule("Bucketize")(same_shape)


@lowering("Bucketize")
def _lower_bucketize(b: Lowerer, x: Value, *, boundaries: Sequence[float] = ()) -> Value:
    if list(boundaries) != sorted(boundaries):
        raise InvalidNode("its boundaries must be sorted")
    return b.builtin("BUCKETIZE", x, boundaries=boundaries) if boundaries else b.tf.Fill(b.tf.Shape(x), 0)


def _register_bound(name: str, comparison: str, ufunc: np.ufunc) -> None:
    """The position of a value in a sorted row is the number of elements for which `comparison` holds."""

    @kernel(name)
    def compute(rows: Array, values: Array) -> Array:
        places: Array = ufunc(rows[:, None, :], values[:, :, None]).sum(2)
        return places

    @decomposition(name)
    def count_lower(b: Builder, rows: Value, values: Value, *, out_type: DType = INT32) -> Value:
        lower = b.op(comparison, b.tf.ExpandDims(rows, 1), b.tf.ExpandDims(values, 2))[0]
        return b.tf.Sum(b.cast(lower, out_type), [2])


_register_bound("LowerBound", "Less", np.less)
_register_bound("UpperBound", "LessEqual", np.less_equal)
