"""Operators that add a border to a tensor."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import declare, rank_above
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import axes_rule, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.axes import fold_around, unfold
from tflite_exporter.operators.support.declarations import BY_WIDTH
from tflite_exporter.operators.support.movement import NUMBERS, as_int32, move, move_by_position, mover, zeros
from tflite_exporter.operators.support.permuting import for_each_axis
from tflite_exporter.operators.support.shapes import elements, unknown_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, is_static, shape_text
from tflite_exporter.schema.ir.dtypes import STRING, Array
from tflite_exporter.schema.ir.graph import Value

_MAX_PAD_RANK = 5

declare(
    mover("PAD", "PadOptions", NUMBERS, [(4, rank_above(4)), *BY_WIDTH], max_rank=_MAX_PAD_RANK, homogeneous=True),
    mover("PADV2", "PadV2Options", NUMBERS, [(4, rank_above(4)), *BY_WIDTH], slice(0, 3, 2), max_rank=_MAX_PAD_RANK),
    mover("MIRROR_PAD", "MirrorPadOptions", NUMBERS, BY_WIDTH),
)


@kernel("Pad", "PadV2")
def _pad(x: Array, paddings: Array, value: Array | None = None) -> Array:
    if (paddings < 0).any():
        raise InvalidNode(f"the paddings {paddings.tolist()} must not be negative")
    pairs = list(zip(x.shape, paddings.reshape(-1, 2).tolist(), strict=True))
    result = zeros([size + sum(pair) for size, pair in pairs], x)
    if value is not None:
        result[...] = value
    result[tuple(slice(before, before + size) for size, (before, _) in pairs)] = x
    return result


def _check_mirror(size: int, padding: int, mode: str) -> None:
    if mode not in ("REFLECT", "SYMMETRIC"):
        raise InvalidNode(f"mode must be REFLECT or SYMMETRIC, not {mode!r}")
    if padding > max(size - (mode == "REFLECT"), 0):
        raise InvalidNode(f"an axis of size {size} is too short for a {mode} padding of {padding}")


@kernel("MirrorPad")
def _mirror_pad(x: Array, paddings: Array, *, mode: str) -> Array:
    for size, pair in zip(x.shape, paddings.tolist(), strict=True):
        _check_mirror(size, max(pair), mode)
    return np.pad(x, paddings, "reflect" if mode == "REFLECT" else "symmetric") if x.ndim else x


@shape_rule("Pad", "PadV2", "MirrorPad")
def _padded(x: Value, paddings: Value, value: Value | None = None, *, mode: str | None = None) -> Shape:
    if x.shape is None or not is_static(paddings.shape):
        return unknown_shape(int(paddings.dims[0]) if x.shape is None else x.rank)
    amounts = elements(paddings)
    if paddings.shape != (x.rank, 2):
        raise InvalidNode(f"its paddings have the shape {shape_text(paddings.shape)}, but must have [{x.rank}, 2]")
    for index, amount in enumerate(amounts):
        if not isinstance(amount, Dim) and amount < 0:
            raise InvalidNode(f"the paddings {shape_text(amounts)} must not be negative")
        if mode is not None and is_static([amount, x.shape[index // 2]]):
            _check_mirror(int(x.shape[index // 2]), int(amount), mode)
    return tuple(size + amounts[2 * axis] + amounts[2 * axis + 1] for axis, size in enumerate(x.shape))


axes_rule("Pad", "PadV2", "MirrorPad")(for_each_axis(1))


@decomposition("Pad", "PadV2", "MirrorPad")
def _simplify_pad(b: Builder, x: Value, paddings: Value, value: Value | None = None) -> Value | None:
    if paddings.constant is not None and not paddings.array.any():
        return x
    if value is not None and value.constant is not None and not any(value.array.tobytes()):
        return b.tf.Pad(x, paddings)
    return None


@lowering("Pad", "PadV2")
def _lower_pad(b: Lowerer, x: Value, paddings: Value, *value: Value) -> Value:
    if len(x.shape or ()) <= _MAX_PAD_RANK:
        return move(b, "PADV2" if value else "PAD", x, as_int32(b, paddings), *value)
    for axis in range(x.rank):
        amounts = b.tf.Pad(b.tf.Slice(paddings, [axis, 0], [1, 2]), [[1, 1], [0, 0]])
        if not amounts.is_all(0):
            (padded,) = b.op("PadV2" if value else "Pad", fold_around(b, x, axis), amounts, *value)
            x = unfold(b, padded, x, axis)
    return x


@lowering("MirrorPad")
def _lower_mirror_pad(b: Lowerer, x: Value, paddings: Value, *, mode: str) -> Value:
    if x.dtype is STRING:
        return move_by_position(b, x, lambda positions: b.tf.MirrorPad(positions, paddings, mode=mode))
    return move(b, "MIRROR_PAD", x, as_int32(b, paddings), mode=mode)
