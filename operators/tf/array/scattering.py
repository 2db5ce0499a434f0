"""Operators that write elements at indices."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, declare, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.declarations import SECOND_INPUT
from tflite_exporter.operators.support.movement import as_int32, check_indices, clamped_to_int32, move, zeros
from tflite_exporter.operators.support.shapes import elements, normal_axis, same_shape, shape_in
from tflite_exporter.operators.tf.array.gathering import indexed_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, may_equal, product, shape_text
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT8, INT32, INT64, STRING, UINT8, Array
from tflite_exporter.schema.ir.graph import Value

_TYPES = (FLOAT32, INT8, UINT8, INT32, INT64)
_MAX_SPARSE_RANK = 4

declare(
    Builtin("SCATTER_ND", "ScatterNdOptions", (*_TYPES, BOOL), SECOND_INPUT),
    Builtin("ONE_HOT", "OneHotOptions", (*_TYPES, BOOL), slice(2, 4), selects=True),
    Builtin(
        "SPARSE_TO_DENSE",
        "SparseToDenseOptions",
        _TYPES,
        slice(2, 4),
        selects=True,
        max_rank=_MAX_SPARSE_RANK,
        versions=[(3, takes(INT8, UINT8, index=2)), (2, takes(INT64, index=2))],
    ),
)


def _coordinates(indices: Array, shape: Sequence[int]) -> tuple[Array, ...]:
    """Turn coordinates along the last axis of `indices` into a NumPy index."""
    check_indices(indices, np.array(shape[: indices.shape[-1]], np.int64))
    return tuple(np.moveaxis(indices, -1, 0))


def _check_updates(shape: Shape, indices: Value, updates: Value) -> None:
    wanted = indexed_shape(shape, indices)
    if updates.rank != len(wanted) or not all(map(may_equal, updates.dims, wanted)):
        raise InvalidNode(f"its updates have the shape {shape_text(updates.shape)}, not {shape_text(wanted)}")


@kernel("ScatterNd")
def _scatter_nd(indices: Array, updates: Array, shape: Array) -> Array:
    result = zeros(shape.tolist(), updates)
    np.add.at(result, _coordinates(indices, result.shape), updates)
    return result


@shape_rule("ScatterNd")
def _scattered(indices: Value, updates: Value, shape: Value) -> Shape:
    sizes = tuple(elements(shape))
    if updates.shape is not None and indices.shape and not isinstance(indices.shape[-1], Dim):
        _check_updates(sizes, indices, updates)
    return sizes


@lowering("ScatterNd")
def _lower_scatter_nd(b: Lowerer, indices: Value, updates: Value, shape: Value) -> Value:
    if updates.shape == ():
        indices, updates = b.tf.ExpandDims(indices, 0), b.tf.ExpandDims(updates, 0)
    return b.builtin("SCATTER_ND", as_int32(b, indices), updates, as_int32(b, shape))


def _register_scatter(name: str, write: Callable[..., None]) -> None:
    """`write(array, coordinates, updates)` changes the array in place."""
    shape_rule(name)(same_shape)

    @kernel(name)
    def compute(x: Array, indices: Array, updates: Array) -> Array:
        result = x.copy()
        write(result, _coordinates(indices, x.shape), updates)
        return result


_register_scatter("TensorScatterUpdate", operator.setitem)
_register_scatter("TensorScatterAdd", np.add.at)
_register_scatter("TensorScatterSub", np.subtract.at)
_register_scatter("TensorScatterMax", np.maximum.at)
_register_scatter("TensorScatterMin", np.minimum.at)


@decomposition("TensorScatterAdd")
def _scatter_then_add(b: Builder, x: Value, indices: Value, updates: Value) -> Value:
    scattered = b.tf.ScatterNd(as_int32(b, indices), updates, b.tf.Shape(x))
    return b.tf.LogicalOr(x, scattered) if x.dtype is BOOL else b.tf.AddV2(x, scattered)


@decomposition("TensorScatterSub")
def _scatter_then_subtract(b: Builder, x: Value, indices: Value, updates: Value) -> Value:
    return b.tf.Sub(x, b.tf.ScatterNd(as_int32(b, indices), updates, b.tf.Shape(x)))


def _flat_positions(b: Builder, indices: Value, sizes: Sequence[Size]) -> Value:
    """Coordinates along the last axis of `indices`, as a vector of positions among `product(sizes)`."""
    indices = as_int32(b, indices)
    if len(sizes) != 1:
        strides = [*itertools.accumulate(reversed(sizes), operator.mul, initial=1)][-2::-1]
        indices = b.tf.Sum(b.tf.Mul(indices, strides), [-1])
    return b.tf.Reshape(indices, [-1])


def _as_rows(b: Builder, x: Value, indices: Value, updates: Value) -> tuple[Value, Value, Value]:
    """Flatten the indexed axes into one. Returns the rows of `x`, a vector of row numbers, and the rows of updates."""
    _check_updates(x.dims, indices, updates)
    depth = int(indices.dims[-1])
    outer, row = x.dims[:depth], x.dims[depth:]
    positions = _flat_positions(b, indices, outer)
    return b.tf.Reshape(x, [product(outer), *row]), positions, b.tf.Reshape(updates, [positions.dims[0], *row])


@lowering("TensorScatterUpdate")
def _lower_scatter_update(b: Lowerer, x: Value, indices: Value, updates: Value) -> Value:
    """Each row is taken from its last update. SCATTER_ND would add up the updates of an index that repeats."""
    rows, positions, updates = _as_rows(b, x, indices, updates)
    count = rows.dims[0]
    latest = b.tf.UnsortedSegmentMax(b.tf.Range(count, count + positions.dims[0], 1), positions, count)
    sources = b.tf.Maximum(latest, b.tf.Range(0, count, 1))
    return b.tf.Reshape(b.tf.GatherV2(b.tf.ConcatV2(rows, updates, 0), sources, 0), x.dims)


def _register_extreme(kind: str) -> None:
    @lowering(f"TensorScatter{kind}")
    def lower(b: Lowerer, x: Value, indices: Value, updates: Value) -> Value:
        """Rows without an update are copied from `x`, which may be infinite, whereas an empty segment is finite."""
        rows, positions, updates = _as_rows(b, x, indices, updates)
        count = rows.dims[0]
        best = b.op(f"{kind}imum", rows, b.op(f"UnsortedSegment{kind}", updates, positions, count)[0])[0]
        updated = b.tf.GreaterEqual(b.tf.UnsortedSegmentMax(positions, positions, count), 0)
        return b.tf.Reshape(b.tf.SelectV2(b.tf.Reshape(updated, [-1, *[1] * (rows.rank - 1)]), best, rows), x.dims)


_register_extreme("Max")
_register_extreme("Min")


@kernel("SparseToDense")
def _sparse_to_dense(indices: Array, shape: Array, values: Array, default: Array) -> Array:
    result = np.full(shape.tolist(), default, values.dtype)
    result[_coordinates(indices if indices.ndim == 2 else indices.reshape(-1, 1), result.shape)] = values
    return result


shape_rule("SparseToDense")(shape_in(1))


@lowering("SparseToDense")
def _lower_sparse_to_dense(b: Lowerer, indices: Value, shape: Value, values: Value, default: Value) -> Value:
    if indices.shape is not None and indices.rank < 2:
        # Older kernels fail on a scalar index, and on a scalar value for a vector of indices.
        indices = b.tf.Reshape(indices, [-1])
        values = b.tf.BroadcastTo(values, b.tf.Shape(indices)) if values.shape == () else values
    if len(b.expected[0].shape or ()) <= _MAX_SPARSE_RANK:
        return move(b, "SPARSE_TO_DENSE", indices, shape, values, default)
    strides = b.tf.Cumprod(shape, 0, exclusive=True, reverse=True)
    positions, size = b.tf.Sum(b.tf.Mul(indices, strides), [1]), b.tf.Prod(shape, [0], keep_dims=True)
    flat = b.tf.SparseToDense(positions, size, values, default)
    return b.tf.Reshape(flat, shape)


@kernel("OneHot")
def _one_hot(indices: Array, depth: Array, on: Array, off: Array, *, axis: int = -1) -> Array:
    if depth < 0:
        raise InvalidNode(f"its depth is {depth}")
    return np.moveaxis(np.where(indices[..., None] == np.arange(depth.item()), on, off), -1, axis)


@shape_rule("OneHot")
def _one_hot_shape(indices: Value, depth: Value, on: Value, off: Value, *, axis: int = -1) -> Shape:
    axis = normal_axis(axis, indices.rank + 1)
    return (*indices.dims[:axis], *elements(depth), *indices.dims[axis:])


@lowering("OneHot")
def _lower_one_hot(b: Lowerer, indices: Value, depth: Value, on: Value, off: Value, *, axis: int = -1) -> Value:
    # The kernel takes int64 indices too, but cuts them to 32 bits.
    indices = clamped_to_int32(b, indices)
    if on.dtype is STRING:
        return b.tf.GatherV2(b.tf.Pack(off, on), b.tf.OneHot(indices, depth, 1, 0, axis=axis), 0)
    return move(b, "ONE_HOT", indices, depth, on, off, axis=axis)


@kernel("DynamicStitch", "ParallelDynamicStitch")
def _stitch(*inputs: Array) -> Array:
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    count = 1 + max(int(positions.max(initial=-1)) for positions in indices)
    result = zeros((count, *parts[0].shape[indices[0].ndim :]), parts[0])
    for positions, part in zip(indices, parts, strict=True):
        check_indices(positions, count)
        result[positions, ...] = part
    return result


@decomposition("DynamicStitch", "ParallelDynamicStitch")
def _stitch_by_gathering(b: Builder, *inputs: Value) -> Value:
    """A row that no index names is undefined in TensorFlow, and zero here."""
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    row = parts[0].dims[indices[0].rank :]
    positions = b.tf.ConcatV2(*(b.tf.Reshape(part, [-1]) for part in indices), 0)
    lists = [b.tf.Reshape(part, [product(own.dims), *row]) for own, part in zip(indices, parts, strict=True)]
    rows = b.tf.ConcatV2(*lists, 0)
    count = b.tf.AddV2(b.tf.Maximum(b.tf.Max(positions, [0]), -1), 1)
    latest = b.tf.UnsortedSegmentMax(b.tf.Range(0, rows.dims[0], 1), positions, count)
    if latest.constant is not None and (latest.array >= 0).all():
        return b.tf.GatherV2(rows, latest, 0)
    padded = b.tf.Pad(rows, [[1, 0], *[[0, 0]] * len(row)])
    return b.tf.GatherV2(padded, b.tf.AddV2(b.tf.Maximum(latest, -1), 1), 0)


@kernel("DynamicPartition")
def _partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    check_indices(partitions, num_partitions)
    return [data[partitions == number] for number in range(num_partitions)]


@decomposition("DynamicPartition")
def _partition_by_gathering(b: Builder, data: Value, partitions: Value, *, num_partitions: int) -> list[Value]:
    if partitions.rank == 0:
        data, partitions = b.tf.ExpandDims(data, 0), b.tf.ExpandDims(partitions, 0)
    return [b.tf.GatherNd(data, b.tf.Where(b.tf.Equal(partitions, number))) for number in range(num_partitions)]
