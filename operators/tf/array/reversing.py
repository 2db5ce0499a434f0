"""Operators that reverse or rotate a tensor along its axes."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import declare, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import FIRST_INPUT, axes_rule, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.movement import NUMBERS, as_int32, check_indices, move, move_by_position, mover
from tflite_exporter.operators.support.permuting import along_axis
from tflite_exporter.operators.support.shapes import normal_axis, same_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT8, INT16, INT32, INT64, STRING, UINT8, Array
from tflite_exporter.schema.ir.graph import Value

declare(
    mover("REVERSE_V2", "ReverseV2Options", (*NUMBERS, BOOL), [(3, takes(INT8)), (2, takes(BOOL))], max_rank=8),
    mover("REVERSE_SEQUENCE", "ReverseSequenceOptions", (FLOAT32, UINT8, INT16, INT32, INT64)),
)
shape_rule("ReverseV2", "ReverseSequence", "Roll")(same_shape)
axes_rule("ReverseV2")(along_axis(1))


@kernel("ReverseV2", symbolic=FIRST_INPUT)
def _reverse(x: Array, axes: Array) -> Array:
    return np.flip(x, tuple(axes.tolist()))


@kernel("Reverse")
def _reverse_by_flags(x: Array, flags: Array) -> Array:
    return _reverse(x, np.flatnonzero(flags))


@decomposition("Reverse")
def _reverse_as_v2(b: Builder, x: Value, flags: Value) -> Value:
    return b.tf.ReverseV2(x, np.flatnonzero(flags.array))


def _reversed_axes(x: Value, axes: Value) -> list[int]:
    """The axes along which reversing changes anything."""
    positions = [normal_axis(axis, x.rank) for axis in axes.ints()] if x.rank else []
    if len(set(positions)) < len(positions):
        raise InvalidNode(f"the axes {axes.ints()} name one axis twice")
    # The kernel crashes on an empty tensor.
    return [] if 0 in x.dims else [axis for axis in positions if x.dims[axis] != 1]


@decomposition("ReverseV2")
def _skip_trivial_reverse(b: Builder, x: Value, axes: Value) -> Value | None:
    return x if x.shape is not None and axes.constant is not None and not _reversed_axes(x, axes) else None


@lowering("ReverseV2")
def _lower_reverse(b: Lowerer, x: Value, axes: Value) -> Value:
    """Older kernels reverse only one axis."""
    if x.shape is None or axes.constant is None:
        if x.dtype is STRING:
            return move_by_position(b, x, lambda positions: b.tf.ReverseV2(positions, axes))
        for axis in b.op("Split", 0, as_int32(b, axes), num_split=int(axes.dims[0])):
            x = move(b, "REVERSE_V2", x, axis)
        return x
    positions = _reversed_axes(x, axes)
    if len(positions) == 1 and x.dtype is not STRING:
        return move(b, "REVERSE_V2", x, positions)
    steps, everything = [-1 if axis in positions else 1 for axis in range(x.rank)], (1 << x.rank) - 1
    return b.tf.StridedSlice(x, [0] * x.rank, [0] * x.rank, steps, begin_mask=everything, end_mask=everything)


@kernel("ReverseSequence")
def _reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int = 0) -> Array:
    rows = np.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    check_indices(lengths, rows.shape[1] + 1)
    steps, ends = np.arange(rows.shape[1]), lengths.reshape(rows.shape[0], 1)
    picked = rows[np.arange(rows.shape[0])[:, None], np.where(steps < ends, ends - 1 - steps, steps)]
    return np.moveaxis(picked, (0, 1), (batch_dim, seq_dim))


@lowering("ReverseSequence")
def _lower_reverse_sequence(b: Lowerer, x: Value, lengths: Value, *, seq_dim: int, batch_dim: int = 0) -> Value:
    axes = {"seq_dim": normal_axis(seq_dim, x.rank), "batch_dim": normal_axis(batch_dim, x.rank)}
    if x.dtype is STRING:
        return move_by_position(b, x, lambda positions: b.tf.ReverseSequence(positions, lengths, **axes))
    return move(b, "REVERSE_SEQUENCE", x, lengths, **axes)


@kernel("Roll", symbolic=FIRST_INPUT)
def _roll(x: Array, shifts: Array, axes: Array) -> Array:
    if shifts.shape != axes.shape:
        raise InvalidNode("it needs one shift for each axis")
    return np.roll(x, shifts.ravel().tolist(), axes.ravel().tolist())


@lowering("Roll")
def _lower_roll(b: Lowerer, x: Value, shifts: Value, axes: Value) -> Value:
    shifts = b.tf.Reshape(shifts, [-1])
    if axes.constant is None:
        named = b.tf.FloorMod(b.tf.Reshape(axes, [-1, 1]), x.rank)
        chosen = b.cast(b.tf.Equal(named, list(range(x.rank))), shifts.dtype)
        rolled = list(range(x.rank))
    else:
        positions = [normal_axis(axis, x.rank) for axis in axes.ints()]
        rolled = sorted(set(positions))
        chosen = b.constant(np.equal.outer(positions, rolled), shifts.dtype)
    if axes.constant is None or positions != rolled:
        shifts = b.tf.Sum(b.tf.Mul(b.tf.Reshape(shifts, [-1, 1]), chosen), [0])
    for axis, shift in zip(rolled, b.op("Split", 0, shifts, num_split=len(rolled)) if rolled else (), strict=True):
        x = _roll_axis(b, x, axis, shift)
    return x


def _roll_axis(b: Builder, x: Value, axis: int, shift: Value) -> Value:
    size = x.dims[axis]
    if size in (0, 1) or shift.is_all(0):
        return x
    if shift.constant is not None and not isinstance(size, Dim) and x.dtype is not STRING:
        moved = shift.item() % size
        if not moved:
            return x
        # XNNPACK takes slices, but not an uneven split.
        first = np.eye(x.rank, dtype=np.int32)[axis]
        tail = b.tf.Slice(x, first * (size - moved), [-1] * x.rank)
        head = b.tf.Slice(x, first * 0, np.where(first, size - moved, -1))
        return b.tf.ConcatV2(tail, head, axis)
    length = b.value(size, shift.dtype)
    period = b.tf.Maximum(length, 1) if isinstance(size, Dim) else length
    return b.tf.GatherV2(x, b.tf.FloorMod(b.tf.Sub(b.tf.Range(0, length, 1), shift), period), axis)
