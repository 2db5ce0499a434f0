"""Operators that read, write or find elements by their indices."""

from __future__ import annotations

from tflite_exporter.operators.onnx.indices import as_indices, nonnegative_indices
from tflite_exporter.operators.onnx.reductions import negated_order
from tflite_exporter.operators.onnx.table import check_choice, choose, operator
from tflite_exporter.operators.onnx.tensor import Tensor, arange, concat, op, stack, tf, where
from tflite_exporter.operators.support.shapes import normal_axis
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Shape, product
from tflite_exporter.schema.ir.dtypes import INT32, INT64
from tflite_exporter.schema.limits import MAX_RANK

# The suffix of the TensorScatter operator for each reduction. TensorFlow has none that multiplies.
_SCATTERS = {"none": "Update", "add": "Add", "max": "Max", "min": "Min", "mul": ""}


@operator("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    if indices.is_constant and indices.rank == 0 and axis >= 0 and not x.is_constant:
        # XNNPACK takes a slice, but not GATHER.
        index = as_indices(indices).item()
        size = x.known.shape and x.shape[x.axis(axis)]
        if isinstance(size, int) and not -size <= index < size:
            raise InvalidNode(f"index {index} is out of range for an axis of size {size}")
        picked = x[(*[slice(None)] * min(axis, MAX_RANK), slice(index, index + 1 or None))]
        return tf.Squeeze(picked, squeeze_dims=[axis])
    length = tf.Shape(x)[axis] if x.known.shape is None else x.shape[x.axis(axis)]
    return tf.GatherV2(x, nonnegative_indices(indices, length), axis)


@operator("GatherElements")
def _gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = x.axis(axis)
    for other, (size, wanted) in enumerate(zip(x.shape, indices.shape, strict=True)):
        x = x if other == axis or size == wanted else x.slice(other, 0, wanted)
    positions = nonnegative_indices(indices, x.shape[axis]).move_axis(axis, -1)
    return tf.GatherV2(x.move_axis(axis, -1), positions, x.rank - 1, batch_dims=x.rank - 1).move_axis(-1, axis)


def _own_positions(shape: Shape, axis: int) -> Tensor:
    """For each element of a tensor of this shape, its position along an axis."""
    return tf.BroadcastTo(arange(shape[axis]).along(axis, len(shape)), shape)


@operator("GatherND")
def _gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    positions = nonnegative_indices(indices, x.shape[batch_dims : batch_dims + int(indices.shape[-1])])
    batches = [_own_positions((*indices.shape[:-1], 1), axis) for axis in range(batch_dims)]
    return tf.GatherNd(x, concat([*batches, positions], -1))


def _scatter(x: Tensor, coordinates: Tensor, updates: Tensor, reduction: str) -> Tensor:
    if reduction == "mean":
        counts = tf.TensorScatterAdd(tf.OnesLike(x), coordinates, tf.OnesLike(updates))
        total = tf.TensorScatterAdd(x, coordinates, updates)
        return total // counts if x.dtype.is_integer else total / counts
    if kind := choose("reduction", reduction, _SCATTERS):
        return op(f"TensorScatter{kind}", x, coordinates, updates)[0]
    depth = int(coordinates.shape[-1])
    outer = x.shape[:depth]
    rows = (coordinates * [product(outer[axis + 1 :]) for axis in range(depth)]).sum(-1).reshape(-1)
    factors = tf.UnsortedSegmentProd(updates.reshape(rows.size, *x.shape[depth:]), rows, product(outer))
    return x * factors.reshape(*x.shape)


@operator("ScatterND")
def _scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    return _scatter(x, nonnegative_indices(indices, x.shape[: int(indices.shape[-1])]), updates, reduction)


@operator("ScatterElements Scatter")
def _scatter_elements(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none") -> Tensor:
    coordinates = [
        nonnegative_indices(indices, size) if other == x.axis(axis) else _own_positions(indices.shape, other)
        for other, size in enumerate(x.shape)
    ]
    return _scatter(x, stack(coordinates, -1), updates, reduction)


@operator("TensorScatter")
def _tensor_scatter(
    cache: Tensor, update: Tensor, starts: Tensor | None, *, axis: int = -2, mode: str = "linear"
) -> Tensor:
    check_choice("mode", mode, "linear", "circular")
    axis = cache.axis(axis)
    size, count = cache.shape[axis], update.shape[axis]
    if starts is None:
        return concat([update, cache.slice(axis, count, None)], axis)
    # For each position in the cache, the row of the update that goes there. It is out of range where none does.
    rows = arange(size) - as_indices(starts)[:, None]
    rows = rows % size if mode == "circular" else rows
    sources = where((rows >= 0) & (rows < count), rows + size, arange(size))
    return tf.GatherV2(concat([cache, update], axis), sources, axis, batch_dims=1)


@operator("OneHot", keeps_types=True)
def _one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    count, positions = depth.reshape().cast(INT32), indices.cast(INT64)
    positions = where(positions < 0, positions + count.cast(INT64), positions)
    return tf.OneHot(positions, count, values[1], values[0], axis=normal_axis(axis, indices.rank + 1))


@operator("NonZero")
def _non_zero(x: Tensor) -> Tensor:
    return tf.Where(x if x.rank else x.reshape(1)).transpose(1, 0)


@operator("Compress")
def _compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    return (x.reshape(-1) if axis is None else x).take(tf.Where(condition).squeeze(1), axis or 0)


@operator("Unique")
def _unique(x: Tensor, *, axis: int | None = None, sorted: int = 1) -> tuple[Tensor, ...]:
    x = x.reshape(-1) if axis is None else x
    keys = x if x.rank == 1 else _lexical_ranks(x.move_axis(axis or 0, 0))
    distinct, inverse = op("Unique", keys)
    count = distinct.shape[0]
    if sorted:
        order = op("TopKV2", negated_order(distinct), count)[1]
        inverse = tf.InvertPermutation(order).take(inverse)
    first = tf.UnsortedSegmentMin(arange(keys.size), inverse, count)
    counts = tf.UnsortedSegmentSum(tf.OnesLike(inverse), inverse, count)
    return x.take(first, axis or 0), first.cast(INT64), inverse.cast(INT64), counts.cast(INT64)


def _lexical_ranks(x: Tensor) -> Tensor:
    """For each row, how many rows come before it in sorted order."""
    rows = x.reshape(x.shape[0], product(x.shape[1:]))
    deciding = tf.ArgMax(rows[:, None].differs(rows).cast(INT32), 2, output_type=INT32)
    return tf.GatherV2((rows[:, None] > rows).cast(INT32), deciding, 2, batch_dims=2).sum(1)
