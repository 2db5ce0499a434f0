"""Operators that read elements at indices."""

from __future__ import annotations

import math

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, declare, option, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import (
    FIRST_INPUT,
    Order,
    Permuted,
    axes_rule,
    decomposition,
    kernel,
    lowering,
    shape_rule,
)
from tflite_exporter.operators.support.declarations import SECOND_INPUT, has_channel_scales
from tflite_exporter.operators.support.movement import NUMBERS, check_indices, move, move_by_position, mover
from tflite_exporter.operators.support.permuting import without
from tflite_exporter.operators.support.shapes import normal_axis
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, unify
from tflite_exporter.schema.ir.dtypes import BOOL, INT4, INT8, INT16, INT32, INT64, STRING, Array
from tflite_exporter.schema.ir.graph import Node, Value

declare(
    mover(
        "GATHER",
        "GatherOptions",
        (*NUMBERS, BOOL, STRING),
        [(6, takes(INT16, index=1)), (5, option("batch_dims")), (4, takes(INT16)), (3, takes(BOOL)), (2, takes(INT8))],
    ),
    mover(
        "GATHER_ND",
        "GatherNdOptions",
        (*NUMBERS, BOOL, STRING),
        [(5, takes(BOOL)), (4, takes(INT16, index=1)), (3, takes(INT16)), (2, takes(STRING))],
    ),
    # Its inputs are a vector of indices and then the table. It dequantizes the rows that it looks up.
    Builtin(
        "EMBEDDING_LOOKUP",
        data=SECOND_INPUT,
        versions=[(4, takes(INT4, index=1)), (4, has_channel_scales(0)), (3, takes(INT8, index=1))],
    ),
)


def _as_index_type(b: Builder, indices: Value) -> Value:
    return indices if indices.dtype in (INT16, INT32, INT64) else b.cast(indices, INT32)


@kernel("Gather", "GatherV2", symbolic=FIRST_INPUT)
def _gather(x: Array, indices: Array, axis: Array | None = None, *, batch_dims: int = 0) -> Array:
    batch = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    position = normal_axis(0 if axis is None else axis.item(), x.ndim)
    if batch and position == 0:
        position = batch
    shape = (*x.shape[:position], *indices.shape[batch:], *x.shape[position + 1 :])
    # TensorFlow does not look at the indices of an empty result.
    if 0 in shape:
        return np.empty(shape, x.dtype)
    check_indices(indices, x.shape[position])
    if not batch:
        return np.asarray(np.take(x, indices, position), x.dtype)
    if x.shape[:batch] != indices.shape[:batch]:
        raise InvalidNode(f"the batch dimensions {x.shape[:batch]} and {indices.shape[:batch]} must be equal")
    count = math.prod(x.shape[:batch])
    rows = x.reshape(count, math.prod(x.shape[batch:position]), *x.shape[position:])
    picked = rows[np.arange(count)[:, None], :, indices.reshape(count, math.prod(indices.shape[batch:]))]
    return picked.swapaxes(1, 2).reshape(shape)


@decomposition("Gather")
def _gather_as_v2(b: Builder, x: Value, indices: Value) -> Value:
    return b.tf.GatherV2(x, indices, 0)


def _gather_axes(x: Value, indices: Value, axis: Value, batch_dims: int) -> tuple[int, int]:
    """The axis and the number of batch dimensions, both counted from the front."""
    batch = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    position = (axis.item() if x.shape is None else normal_axis(axis.item(), x.rank)) or batch
    if batch and not (0 <= batch <= indices.rank and batch <= position < x.rank):
        raise InvalidNode(f"batch_dims {batch_dims} does not fit axis {axis.item()} and indices of rank {indices.rank}")
    return position, batch


@shape_rule("GatherV2")
def _gathered(x: Value, indices: Value, axis: Value, *, batch_dims: int = 0) -> Shape:
    position, batch = _gather_axes(x, indices, axis, batch_dims)
    other_sizes = (*x.dims[:position], *x.dims[position + 1 :])
    if indices.constant is not None and not isinstance(size := x.dims[position], Dim) and 0 not in other_sizes:
        check_indices(indices.array, size)
    batch_sizes = map(unify, x.dims[:batch], indices.dims[:batch])
    return (*batch_sizes, *x.dims[batch:position], *indices.dims[batch:], *x.dims[position + 1 :])


@axes_rule("GatherV2")
def _permute_gather(node: Node, order: Order) -> Permuted | None:
    axis, batch = _gather_axes(node.inputs[0], node.inputs[1], node.inputs[2], node.attrs.get("batch_dims", 0))
    if batch or node.inputs[1].rank > 1:
        return None
    return Permuted(order if node.inputs[1].rank else without(order, [axis]), {2: order.index(axis)})


@lowering("GatherV2")
def _lower_gather(b: Lowerer, x: Value, indices: Value, axis: Value, *, batch_dims: int = 0) -> Value:
    position, batch = _gather_axes(x, indices, axis, batch_dims)
    if x.dtype is STRING and x.rank > 1:
        return move_by_position(b, x, lambda positions: b.tf.GatherV2(positions, indices, axis, batch_dims=batch))
    return move(b, "GATHER", x, _as_index_type(b, indices), axis=position, batch_dims=batch)


@kernel("GatherNd", symbolic=FIRST_INPUT)
def _gather_nd(x: Array, indices: Array) -> Array:
    depth = indices.shape[-1]
    check_indices(indices, np.array(x.shape[:depth], np.int64))
    if not depth:
        return np.broadcast_to(x, (*indices.shape[:-1], *x.shape))
    return np.asarray(x[tuple(np.moveaxis(indices, -1, 0))], x.dtype)


def indexed_shape(shape: Shape, indices: Value) -> Shape:
    """The shape of what the coordinates along the last axis of `indices` pick from a tensor of this shape."""
    if not indices.rank or int(indices.dims[-1]) > len(shape):
        raise InvalidNode(f"the last axis of its indices must hold at most {len(shape)} coordinates")
    return (*indices.dims[:-1], *shape[int(indices.dims[-1]) :])


shape_rule("GatherNd")(lambda x, indices: indexed_shape(x.dims, indices))


@lowering("GatherNd")
def _lower_gather_nd(b: Lowerer, x: Value, indices: Value) -> Value:
    if indices.shape and indices.shape[-1] == 0:
        return b.tf.BroadcastTo(x, b.expected[0].dims)
    return move(b, "GATHER_ND", x, _as_index_type(b, indices))
