"""Operators on sparse tensors, which are given as positions, values and a shape, and on flat positions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.support.movement import as_int32, check_indices
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir.dtypes import INT32, INT64, Array
from tflite_exporter.schema.ir.graph import Value


@kernel("SparseTensorDenseAdd")
def _add(positions: Array, values: Array, shape: Array, x: Array) -> Array:
    check_indices(positions, shape)
    dense = np.zeros(shape.tolist(), widened(values).dtype)
    np.add.at(dense, tuple(positions.T), values)
    return np.asarray(dense + x)


@decomposition("SparseTensorDenseAdd")
def _scatter_add(b: Builder, positions: Value, values: Value, shape: Value, x: Value) -> Value:
    return b.tf.TensorScatterAdd(x, positions, values)


class _Adjoints(NamedTuple):
    adjoint_a: bool = False
    adjoint_b: bool = False


@kernel("SparseTensorDenseMatMul")
def _multiply(positions: Array, values: Array, shape: Array, x: Array, **attrs: Any) -> Array:
    adjoint_a, adjoint_b = read_attributes(_Adjoints, attrs)
    check_indices(positions, shape)
    rows, columns = positions.T[::-1] if adjoint_a else positions.T
    x = widened(x.T.conj() if adjoint_b else x)
    result = np.zeros((shape[1 if adjoint_a else 0], x.shape[1]), x.dtype)
    np.add.at(result, rows, x[columns] * (values.conj() if adjoint_a else values)[:, None])
    return result


@decomposition("SparseTensorDenseMatMul")
def _gather_and_sum(b: Builder, positions: Value, values: Value, shape: Value, x: Value, **attrs: Any) -> Value:
    adjoint_a, adjoint_b = read_attributes(_Adjoints, attrs)
    if x.dtype.is_complex:
        raise Unsupported("its inputs are complex")
    tf, kept = b.tf, 1 if adjoint_a else 0
    picked = tf.GatherV2(tf.Transpose(x, [1, 0]) if adjoint_b else x, tf.GatherV2(positions, 1 - kept, 1), 0)
    terms = tf.Mul(picked, tf.ExpandDims(values, 1))
    return tf.UnsortedSegmentSum(terms, tf.GatherV2(positions, kept, 1), tf.GatherV2(shape, kept, 0))


def _strides(b: Builder, shape: Value) -> Value:
    sizes, strides = b.op("Unpack", shape, num=len(elements(shape))), [b.constant(1, shape.dtype)]
    for size in sizes[:0:-1]:
        strides.append(b.tf.Mul(strides[-1], size))
    return b.tf.Pack(*strides[::-1])


def _coordinates(b: Builder, flat: Value, shape: Value) -> Value:
    """The coordinates of flat positions, along a new last axis."""
    return b.tf.FloorMod(b.tf.FloorDiv(b.tf.ExpandDims(flat, -1), _strides(b, shape)), shape)


@kernel("UnravelIndex")
def _unravel(flat: Array, shape: Array) -> Array:
    check_indices(flat, int(shape.prod()))
    return np.array(np.unravel_index(flat, shape.tolist()))


@decomposition("UnravelIndex")
def _divide_by_strides(b: Builder, flat: Value, shape: Value) -> Value:
    coordinates = _coordinates(b, flat, shape)
    return b.tf.Transpose(coordinates, [1, 0]) if flat.rank else coordinates


@kernel("SparseReshape")
def _reshape(positions: Array, old: Array, new: Array) -> list[Array]:
    check_indices(positions, old)
    new = np.where(new < 0, old.prod() // max(new[new >= 0].prod(), 1), new)
    return [_unravel(np.asarray(np.ravel_multi_index(tuple(positions.T), old.tolist())), new).T, new]


@decomposition("SparseReshape")
def _through_flat_positions(b: Builder, positions: Value, old: Value, new: Value) -> list[Value]:
    tf = b.tf
    missing = tf.FloorDiv(tf.Prod(old, [0]), tf.Maximum(tf.Neg(tf.Prod(new, [0])), 1))
    new = tf.SelectV2(tf.Less(new, 0), missing, new)
    return [_coordinates(b, tf.Sum(tf.Mul(positions, _strides(b, old)), [1]), new), new]


@kernel("SparseFillEmptyRows")
def _fill_empty_rows(positions: Array, values: Array, shape: Array, default: Array) -> list[Array]:
    check_indices(positions[:, 0], int(shape[0]))
    is_empty = np.bincount(positions[:, 0], minlength=shape[0]) == 0
    added = np.zeros((is_empty.sum(), len(shape)), np.int64)
    added[:, 0] = np.flatnonzero(is_empty)
    merged = np.concatenate([positions, added])
    order = np.argsort(merged[:, 0], kind="stable")
    filled = np.concatenate([values, np.repeat(default, len(added))])
    return [merged[order], filled[order], is_empty, np.argsort(order)[: len(values)]]


@decomposition("SparseFillEmptyRows")
def _append_and_sort(b: Builder, positions: Value, values: Value, shape: Value, default: Value) -> list[Value]:
    """Append a default entry for every row, and sort by row. Unneeded defaults sort last, and are cut off."""
    tf = b.tf
    rows, height = as_int32(b, tf.GatherV2(positions, 0, 1)), as_int32(b, tf.GatherV2(shape, 0, 0))
    is_empty = tf.Equal(tf.UnsortedSegmentSum(tf.OnesLike(rows), rows, height), 0)
    all_rows, count = tf.Range(0, height, 1), tf.Size(rows)
    keys = tf.ConcatV2(rows, tf.SelectV2(is_empty, all_rows, height), 0)
    order = b.op("TopKV2", tf.Neg(keys), tf.AddV2(count, tf.Sum(b.cast(is_empty, INT32), [0])))[1]
    added = tf.Mul(tf.ExpandDims(b.cast(all_rows, INT64), 1), [1, *[0] * (len(elements(shape)) - 1)])
    places = tf.UnsortedSegmentSum(tf.Range(0, tf.Size(order), 1), order, tf.Size(keys))
    return [
        tf.GatherV2(tf.ConcatV2(positions, added, 0), order, 0),
        tf.GatherV2(tf.ConcatV2(values, tf.Reshape(default, [1]), 0), tf.Minimum(order, count), 0),
        is_empty,
        b.cast(tf.Slice(places, [0], [count]), INT64),
    ]
