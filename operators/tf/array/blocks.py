"""Operators that move blocks of pixels into the batch or the channels, and back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, Scale, declare, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.operators.support.windows import DataFormat
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, product
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8, INT16, INT32, INT64, UINT8, Array
from tflite_exporter.schema.ir.graph import TensorType, Value

_TO_DEPTH = Builtin(
    "SPACE_TO_DEPTH",
    "SpaceToDepthOptions",
    types=(FLOAT32, UINT8, INT8, INT32, INT64),
    selects=True,
    versions=[(2, takes(INT8))],
    quantized=(INT8,),
    scale=Scale.SHARED,
)
_TO_BATCH = _TO_DEPTH._replace(
    name="SPACE_TO_BATCH_ND",
    options="SpaceToBatchNDOptions",
    versions=[(4, takes(INT16)), (3, lambda node: len(node.inputs[0].shape or ()) != 4), (2, takes(INT8))],
    quantized=(INT8, INT16),
)
declare(
    _TO_DEPTH,
    _TO_DEPTH._replace(name="DEPTH_TO_SPACE", options="DepthToSpaceOptions"),
    _TO_BATCH,
    _TO_BATCH._replace(name="BATCH_TO_SPACE_ND", options="BatchToSpaceNDOptions"),
)


def _divide(size: Size, block: Size) -> Size:
    if not isinstance(block, Dim) and (block < 1 or (not isinstance(size, Dim) and size % block)):
        raise InvalidNode(f"a dimension of {size} does not divide into blocks of {block}")
    return size // block


@kernel("SpaceToDepth")
def _space_to_depth(x: Array, *, block_size: int, **attrs: Any) -> Array:
    layout = DataFormat.of(4, attrs)
    batch, height, width, channels = layout.to_last(x.shape, "input")
    rows, columns = int(_divide(height, block_size)), int(_divide(width, block_size))
    blocks = x.transpose(layout.inward).reshape(batch, rows, block_size, columns, block_size, channels)
    return blocks.swapaxes(2, 3).reshape(batch, rows, columns, channels * block_size**2).transpose(layout.outward)


@kernel("DepthToSpace")
def _depth_to_space(x: Array, *, block_size: int, **attrs: Any) -> Array:
    layout = DataFormat.of(4, attrs)
    batch, height, width, channels = layout.to_last(x.shape, "input")
    depth = int(_divide(channels, block_size**2))
    blocks = x.transpose(layout.inward).reshape(batch, height, width, block_size, block_size, depth)
    return blocks.swapaxes(2, 3).reshape(batch, height * block_size, -1, depth).transpose(layout.outward)


@shape_rule("SpaceToDepth")
def _space_to_depth_shape(x: Value, *, block_size: int, **attrs: Any) -> Shape:
    layout = DataFormat.of(4, attrs)
    batch, height, width, depth = layout.shape_of(x)
    return layout.from_last((batch, _divide(height, block_size), _divide(width, block_size), depth * block_size**2))


@shape_rule("DepthToSpace")
def _depth_to_space_shape(x: Value, *, block_size: int, **attrs: Any) -> Shape:
    layout = DataFormat.of(4, attrs)
    batch, height, width, depth = layout.shape_of(x)
    return layout.from_last((batch, height * block_size, width * block_size, _divide(depth, block_size**2)))


def _depth_operator(name: str, builtin: str) -> None:
    @decomposition(name)
    def channels_last(b: Builder, x: Value, *, block_size: int, **attrs: Any) -> Value | None:
        layout = DataFormat.of(4, attrs)
        if not layout.channels_first:
            return None
        return layout.leave(b, b.op(name, layout.enter(b, x), block_size=block_size)[0])

    @lowering(name)
    def lower(b: Lowerer, x: Value, *, block_size: int) -> Value:
        return b.builtin(builtin, x, block_size=block_size)


_depth_operator("SpaceToDepth", "SPACE_TO_DEPTH")
_depth_operator("DepthToSpace", "DEPTH_TO_SPACE")


def _batched_shape(shape: Shape, block: Sequence[Size], paddings: Sequence[Size]) -> Shape:
    sizes = zip(shape[1 : len(block) + 1], block, _margins(paddings), strict=True)
    spatial = [_divide(size + margin, step) for size, step, margin in sizes]
    return (shape[0] * product(block), *spatial, *shape[len(block) + 1 :])


def _unbatched_shape(shape: Shape, block: Sequence[Size], crops: Sequence[Size]) -> Shape:
    sizes = zip(shape[1 : len(block) + 1], block, _margins(crops), strict=True)
    spatial = [size * step - margin for size, step, margin in sizes]
    return (_divide(shape[0], product(block)), *spatial, *shape[len(block) + 1 :])


def _margins(flat: Sequence[Size]) -> list[Size]:
    if any(not isinstance(size, Dim) and size < 0 for size in flat):
        raise InvalidNode("its paddings or crops must not be negative")
    return [before + after for before, after in zip(flat[::2], flat[1::2], strict=True)]


@kernel("SpaceToBatchND")
def _space_to_batch(x: Array, block: Array, paddings: Array) -> Array:
    shape = tuple(map(int, _batched_shape(x.shape, block.tolist(), paddings.ravel().tolist())))
    padded = np.pad(x, [(0, 0), *paddings.tolist(), *[(0, 0)] * (x.ndim - 1 - len(block))])
    return np.concatenate([padded[phase] for phase in _phases(block)]).reshape(shape)


@kernel("BatchToSpaceND")
def _batch_to_space(x: Array, block: Array, crops: Array) -> Array:
    shape = tuple(map(int, _unbatched_shape(x.shape, block.tolist(), crops.ravel().tolist())))
    if min(shape) < 0:
        raise InvalidNode("it crops more than its input has")
    whole = np.empty(tuple(map(int, _unbatched_shape(x.shape, block.tolist(), [0] * crops.size))), x.dtype)
    for phase, part in zip(_phases(block), np.split(x, math.prod(block.tolist())), strict=True):
        whole[phase] = part
    kept = [slice(start, start + size) for start, size in zip(crops[:, 0], shape[1:], strict=False)]
    return whole[(slice(None), *kept)]


def _phases(block: Array) -> list[tuple[slice, ...]]:
    """For each position within a block, the slices that pick it from every block."""
    axes = [[slice(start, None, step) for start in range(step)] for step in block.tolist()]
    return list(itertools.product([slice(None)], *axes))


@shape_rule("SpaceToBatchND")
def _space_to_batch_shape(x: Value, block: Value, paddings: Value) -> Shape:
    return _batched_shape(x.dims, elements(block), _margin_elements(paddings, block))


@shape_rule("BatchToSpaceND")
def _batch_to_space_shape(x: Value, block: Value, crops: Value) -> Shape:
    return _unbatched_shape(x.dims, elements(block), _margin_elements(crops, block))


def _margin_elements(margins: Value, block: Value) -> list[Size]:
    return margins.known_elements() or [Dim(opaque=True) for _ in range(2 * int(block.dims[0]))]


def _on_builtin(b: Lowerer, name: str, x: Value, block: Value, margins: Value) -> Value:
    """The builtins take one or two spatial axes, followed by exactly one more."""
    count, shape = int(block.dims[0]), b.expected[0].dims
    block, margins = b.cast(block, INT32), b.cast(margins, INT32)
    if (count, x.rank) == (1, 4):
        return b.builtin(name, x, b.tf.ConcatV2(block, [1], 0), b.tf.ConcatV2(margins, [[0, 0]], 0))
    if x.rank == count + 2:
        return b.builtin(name, x, block, margins)
    rest = x.dims[count + 1 :]
    x = b.tf.Reshape(x, [*x.dims[: count + 1], product(rest)])
    result = b.builtin(name, x, block, margins, like=TensorType(x.dtype, (*shape[: count + 1], product(rest))))
    return b.tf.Reshape(result, [*result.dims[:-1], *rest])


@lowering("SpaceToBatchND")
def _lower_space_to_batch(b: Lowerer, x: Value, block: Value, paddings: Value) -> Value:
    count = int(block.dims[0])
    if count in (1, 2):
        return _on_builtin(b, "SPACE_TO_BATCH_ND", x, block, paddings)
    # The last axis goes first, so that its position within the block varies fastest.
    for axis in reversed(range(count)):
        x = _along_axis(b, "SpaceToBatchND", x, axis, block, paddings)
    return x


@lowering("BatchToSpaceND")
def _lower_batch_to_space(b: Lowerer, x: Value, block: Value, crops: Value) -> Value:
    count = int(block.dims[0])
    if count in (1, 2):
        return _on_builtin(b, "BATCH_TO_SPACE_ND", x, block, crops)
    for axis in range(count):
        x = _along_axis(b, "BatchToSpaceND", x, axis, block, crops)
    return x


def _along_axis(b: Builder, name: str, x: Value, axis: int, block: Value, margins: Value) -> Value:
    """The operator on one spatial axis, with the axes on each side of it merged."""
    before, size, after = x.dims[1 : axis + 1], x.dims[axis + 1], x.dims[axis + 2 :]
    step = b.tf.ConcatV2([1], b.cast(b.tf.Slice(block, [axis], [1]), INT32), 0)
    margin = b.tf.ConcatV2([[0, 0]], b.cast(b.tf.Slice(margins, [axis, 0], [1, 2]), INT32), 0)
    (moved,) = b.op(name, b.tf.Reshape(x, [x.dims[0], product(before), size, product(after)]), step, margin)
    return b.tf.Reshape(moved, [moved.dims[0], *before, moved.dims[2], *after])


@kernel("SpaceToBatch")
def _space_to_batch_2d(x: Array, paddings: Array, *, block_size: int) -> Array:
    return _space_to_batch(x, np.array([block_size] * 2), paddings)


@kernel("BatchToSpace")
def _batch_to_space_2d(x: Array, crops: Array, *, block_size: int) -> Array:
    return _batch_to_space(x, np.array([block_size] * 2), crops)


@decomposition("SpaceToBatch")
def _space_to_batch_nd(b: Builder, x: Value, paddings: Value, *, block_size: int) -> Value:
    return b.tf.SpaceToBatchND(x, [block_size] * 2, paddings)


@decomposition("BatchToSpace")
def _batch_to_space_nd(b: Builder, x: Value, crops: Value, *, block_size: int) -> Value:
    return b.tf.BatchToSpaceND(x, [block_size] * 2, crops)
