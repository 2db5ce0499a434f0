"""Operators that move blocks of pixels into the batch or the channels, and back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import declare, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.declarations import INT8_IS_2, QUANTIZED
from tflite_exporter.operators.support.movement import mover
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.operators.support.windows import DataFormat
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, product
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8, INT16, INT32, INT64, UINT8, Array
from tflite_exporter.schema.ir.graph import TensorType, Value

_TYPES = (FLOAT32, UINT8, INT8, INT32, INT64)
_BATCH_VERSIONS = [(4, takes(INT16)), (3, lambda node: len(node.inputs[0].shape or ()) != 4), *INT8_IS_2]


def _divide(size: Size, block: Size) -> Size:
    if not isinstance(block, Dim) and (block < 1 or (not isinstance(size, Dim) and size % block)):
        raise InvalidNode(f"a dimension of {size} does not divide into blocks of {block}")
    return size // block


def _into_depth(shape: Shape, side: int) -> tuple[Shape, Shape]:
    """For SpaceToDepth: the input's shape with its blocks as axes of their own, and the shape of the result."""
    batch, height, width, channels = shape
    rows, columns = _divide(height, side), _divide(width, side)
    return (batch, rows, side, columns, side, channels), (batch, rows, columns, channels * side**2)


def _out_of_depth(shape: Shape, side: int) -> tuple[Shape, Shape]:
    """The same for DepthToSpace."""
    batch, height, width, channels = shape
    depth = _divide(channels, side**2)
    return (batch, height, width, side, side, depth), (batch, height * side, width * side, depth)


def _depth_operator(name: str, builtin: str, shapes: Callable[[Shape, int], tuple[Any, Any]]) -> None:
    """`shapes` gives the shape in which swapping axes 2 and 3 moves the blocks, and the shape of the result."""
    declare(mover(builtin, f"{name}Options", _TYPES, INT8_IS_2))

    @kernel(name)
    def compute(x: Array, *, block_size: int, **attrs: Any) -> Array:
        layout = DataFormat.of(4, attrs)
        blocks, result = shapes(layout.to_last(x.shape, "input"), block_size)
        return x.transpose(layout.inward).reshape(blocks).swapaxes(2, 3).reshape(result).transpose(layout.outward)

    @shape_rule(name)
    def shape(x: Value, *, block_size: int, **attrs: Any) -> Shape:
        layout = DataFormat.of(4, attrs)
        return layout.from_last(shapes(layout.shape_of(x), block_size)[1])

    @decomposition(name)
    def channels_last(b: Builder, x: Value, *, block_size: int, **attrs: Any) -> Value | None:
        layout = DataFormat.of(4, attrs)
        if not layout.channels_first:
            return None
        return layout.leave(b, b.op(name, layout.enter(b, x), block_size=block_size)[0])

    @lowering(name)
    def lower(b: Lowerer, x: Value, *, block_size: int) -> Value:
        return b.builtin(builtin, x, block_size=block_size)


_depth_operator("SpaceToDepth", "SPACE_TO_DEPTH", _into_depth)
_depth_operator("DepthToSpace", "DEPTH_TO_SPACE", _out_of_depth)


def _batched_shape(shape: Shape, block: Sequence[Size], paddings: Sequence[Size]) -> Shape:
    sizes = zip(shape[1 : len(block) + 1], block, _margins(paddings), strict=True)
    spatial = [_divide(size + margin, step) for size, step, margin in sizes]
    return (shape[0] * product(block), *spatial, *shape[len(block) + 1 :])


def _unbatched_shape(shape: Shape, block: Sequence[Size], crops: Sequence[Size]) -> Shape:
    sizes = zip(shape[1 : len(block) + 1], block, _margins(crops), strict=True)
    spatial = [size * step - margin for size, step, margin in sizes]
    return (_divide(shape[0], product(block)), *spatial, *shape[len(block) + 1 :])


def _margins(flat: Sequence[Size]) -> list[Size]:
    """The total padding or crop of each axis, from the flat list of (before, after) pairs."""
    if any(not isinstance(size, Dim) and size < 0 for size in flat):
        raise InvalidNode("its paddings or crops must not be negative")
    return [before + after for before, after in zip(flat[::2], flat[1::2], strict=True)]


def _space_to_batch(x: Array, block: Array, paddings: Array) -> Array:
    shape = tuple(map(int, _batched_shape(x.shape, block.tolist(), paddings.ravel().tolist())))
    padded = np.pad(x, [(0, 0), *paddings.tolist(), *[(0, 0)] * (x.ndim - 1 - len(block))])
    return np.concatenate([padded[phase] for phase in _block_slices(block)]).reshape(shape)


def _batch_to_space(x: Array, block: Array, crops: Array) -> Array:
    shape = tuple(map(int, _unbatched_shape(x.shape, block.tolist(), crops.ravel().tolist())))
    if min(shape) < 0:
        raise InvalidNode("it crops more than its input has")
    whole = np.empty(tuple(map(int, _unbatched_shape(x.shape, block.tolist(), [0] * crops.size))), x.dtype)
    for phase, part in zip(_block_slices(block), np.split(x, math.prod(block.tolist())), strict=True):
        whole[phase] = part
    kept = [slice(start, start + size) for start, size in zip(crops[:, 0], shape[1:], strict=False)]
    return whole[(slice(None), *kept)]


def _block_slices(block: Array) -> list[tuple[slice, ...]]:
    """For each position within a block, the slices that pick it from every block."""
    axes = [[slice(start, None, step) for start in range(step)] for step in block.tolist()]
    return list(itertools.product([slice(None)], *axes))


def _build_builtin(b: Lowerer, name: str, x: Value, block: Value, margins: Value) -> Value:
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


def _along_axis(b: Builder, name: str, x: Value, axis: int, block: Value, margins: Value) -> Value:
    """The operator on one spatial axis, with the axes on each side of it merged."""
    before, size, after = x.dims[1 : axis + 1], x.dims[axis + 1], x.dims[axis + 2 :]
    step = b.tf.ConcatV2([1], b.cast(b.tf.Slice(block, [axis], [1]), INT32), 0)
    margin = b.tf.ConcatV2([[0, 0]], b.cast(b.tf.Slice(margins, [axis, 0], [1, 2]), INT32), 0)
    (moved,) = b.op(name, b.tf.Reshape(x, [x.dims[0], product(before), size, product(after)]), step, margin)
    return b.tf.Reshape(moved, [moved.dims[0], *before, moved.dims[2], *after])


def _batch_operator(name: str, builtin: str, compute: Callable[..., Array], result: Callable[..., Shape]) -> None:
    """Register an operator for square blocks, and its ND form. Margins are paddings or crops."""
    general = f"{name}ND"
    declare(mover(builtin, f"{general}Options", _TYPES, _BATCH_VERSIONS, quantized=QUANTIZED))
    kernel(general)(compute)

    @shape_rule(general)
    def shape(x: Value, block: Value, margins: Value) -> Shape:
        steps = elements(block)
        return result(x.dims, steps, margins.known_elements() or [Dim(opaque=True) for _ in range(2 * len(steps))])

    @lowering(general)
    def lower(b: Lowerer, x: Value, block: Value, margins: Value) -> Value:
        axes = range(int(block.dims[0]))
        if len(axes) in (1, 2):
            return _build_builtin(b, builtin, x, block, margins)
        # The last axis goes into the batch first, so that its position within the block varies fastest.
        for axis in reversed(axes) if name == "SpaceToBatch" else axes:
            x = _along_axis(b, general, x, axis, block, margins)
        return x

    @kernel(name)
    def compute_square(x: Array, margins: Array, *, block_size: int) -> Array:
        return compute(x, np.array([block_size] * 2), margins)

    @decomposition(name)
    def as_general(b: Builder, x: Value, margins: Value, *, block_size: int) -> list[Value]:
        return b.op(general, x, [block_size] * 2, margins)


_batch_operator("SpaceToBatch", "SPACE_TO_BATCH_ND", _space_to_batch, _batched_shape)
_batch_operator("BatchToSpace", "BATCH_TO_SPACE_ND", _batch_to_space, _unbatched_shape)
