"""Operators that permute axes."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import declare, rank_above, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import FIRST_INPUT, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.axes import transpose_in_low_rank
from tflite_exporter.operators.support.movement import (
    MAX_DELEGATED_RANK,
    NUMBERS,
    as_int32,
    move,
    move_by_position,
    mover,
)
from tflite_exporter.operators.support.shapes import same_shape, unknown_shape
from tflite_exporter.operators.tf.array.reshaping import constant_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Shape
from tflite_exporter.schema.ir.dtypes import BOOL, INT8, INT16, STRING, Array
from tflite_exporter.schema.ir.graph import Value

declare(
    mover(
        "TRANSPOSE",
        "TransposeOptions",
        (*NUMBERS, BOOL),
        [(6, rank_above(5)), (5, takes(INT16)), (4, rank_above(4)), (3, takes(BOOL)), (2, takes(INT8))],
        max_rank=MAX_DELEGATED_RANK,
    )
)


@kernel("Transpose", symbolic=FIRST_INPUT)
def _transpose(x: Array, perm: Array) -> Array:
    return np.transpose(x, perm.tolist())


@kernel("ConjugateTranspose")
def _conjugate_transpose(x: Array, perm: Array) -> Array:
    return np.transpose(x.conj() if x.dtype.kind == "c" else x, perm.tolist())


def _permutation(x: Value, perm: Value) -> list[int]:
    rank = len(perm.ints()) if x.shape is None else x.rank
    order = [axis + rank if axis < 0 else axis for axis in perm.ints()]
    if sorted(order) != list(range(rank)):
        raise InvalidNode(f"{perm.ints()} is not a permutation of {rank} axes")
    return order


@shape_rule("Transpose")
def _transposed(x: Value, perm: Value) -> Shape:
    if perm.constant is None or x.shape is None:
        return unknown_shape(int(perm.dims[0]) if x.shape is None else x.rank)
    return tuple(x.shape[axis] for axis in _permutation(x, perm))


@decomposition("Transpose")
def _simplify_transpose(b: Builder, x: Value, perm: Value) -> Value | None:
    if perm.constant is None or x.shape is None:
        return None
    order = _permutation(x, perm)
    if order == sorted(order):
        return x
    moved = [axis for axis in order if x.shape[axis] != 1]
    if moved == sorted(moved) and (sizes := constant_shape(_transposed(x, perm))) is not None:
        return b.tf.Reshape(x, sizes)
    return None if order == perm.ints() else b.tf.Transpose(x, order)


@decomposition("ConjugateTranspose")
def _conjugate_then_transpose(b: Builder, x: Value, perm: Value) -> Value:
    return b.tf.Transpose(b.tf.Conj(x) if x.dtype.is_complex else x, perm)


@lowering("Transpose")
def _lower_transpose(b: Lowerer, x: Value, perm: Value) -> Value:
    if x.dtype is STRING:
        return move_by_position(b, x, lambda positions: b.tf.Transpose(positions, perm))
    if len(x.shape or ()) > MAX_DELEGATED_RANK:
        return transpose_in_low_rank(b, x, perm.ints(), MAX_DELEGATED_RANK)
    return move(b, "TRANSPOSE", x, as_int32(b, perm))


@kernel("InvertPermutation")
def _invert_permutation(perm: Array) -> Array:
    if not np.array_equal(np.sort(perm), np.arange(perm.size)):
        raise InvalidNode("its input is not a permutation")
    return np.argsort(perm)


shape_rule("InvertPermutation")(same_shape)


@lowering("InvertPermutation")
def _lower_invert_permutation(b: Lowerer, perm: Value) -> Value:
    size = b.value(perm.dims[0], perm.dtype)
    return b.tf.ScatterNd(b.tf.Reshape(perm, [-1, 1]), b.tf.Range(0, size, 1), b.tf.Shape(perm, out_type=perm.dtype))
