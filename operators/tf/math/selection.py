"""Choosing elements by a condition, or by bounds."""

from __future__ import annotations

from functools import reduce

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import ALL_INPUTS, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.broadcasting import MAX_BROADCAST_RANK, broadcasting
from tflite_exporter.operators.support.movement import NUMBERS, mover
from tflite_exporter.operators.support.permuting import elementwise
from tflite_exporter.operators.support.shapes import broadcast_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Shape, unify
from tflite_exporter.schema.ir.dtypes import BOOL, Array
from tflite_exporter.schema.ir.graph import Value

_TYPES, _CHOICES = (BOOL, *NUMBERS), slice(1, 3)
_RANK_5_IS_3 = [(3, lambda node: any(len(value.shape or ()) == 5 for value in node.inputs))]
declare(
    mover("SELECT", "SelectOptions", _TYPES, _RANK_5_IS_3, _CHOICES),
    mover(
        "SELECT_V2",
        "SelectV2Options",
        _TYPES,
        (),
        _CHOICES,
        elementwise=True,
        broadcasts=ALL_INPUTS,
        max_rank=MAX_BROADCAST_RANK,
    ),
)

shape_rule("SelectV2")(broadcast_shape)
elementwise("SelectV2")
kernel("SelectV2", symbolic=_CHOICES)(lambda condition, x, y: np.where(condition, x, y))


@decomposition("Select", "SelectV2")
def _skip_constant_condition(b: Builder, condition: Value, x: Value, y: Value) -> Value | None:
    chosen = x if condition.is_all(True) else y if condition.is_all(False) else None
    if chosen is None or chosen.shape is None:
        return None
    return chosen if all(value.shape in ((), chosen.shape) for value in (condition, x, y)) else None


def _keeping_rank(b: Lowerer, result: Value, *sources: Value) -> Value:
    """Restore the shape of a result of unknown rank that may have one element.

    For a single element, the runtime's kernels give the shape that the file states, and an unknown rank is stated as a
    scalar.
    """
    sizes = [size for source in sources for size in source.shape or ()]
    if result.shape is not None or any(isinstance(size, int) and size != 1 for size in sizes):
        return result
    return b.tf.Reshape(result, reduce(b.tf.BroadcastArgs, [b.tf.Shape(x) for x in sources if x.shape != ()]))


@lowering("SelectV2")
def _lower_select_v2(b: Lowerer, condition: Value, x: Value, y: Value) -> Value:
    return _keeping_rank(b, broadcasting(b, "SELECT_V2", condition, x, y, portable_rank=5), condition, x, y)


@shape_rule("Select")
def _select_shape(condition: Value, x: Value, y: Value) -> Shape | None:
    if x.shape is None or y.shape is None:
        return y.shape if x.shape is None else x.shape
    if x.rank != y.rank:
        raise InvalidNode("its two choices must have the same shape")
    return tuple(map(unify, x.dims, y.dims))


@kernel("Select")
def _select(condition: Array, x: Array, y: Array) -> Array:
    if x.shape != y.shape or condition.shape not in ((), x.shape[:1], x.shape):
        raise InvalidNode("its choices must have the same shape, and its condition must cover them or their rows")
    return np.where(condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim)), x, y)


lowering("Select")(lambda b, condition, x, y: _keeping_rank(b, b.builtin("SELECT", condition, x, y), x))


@kernel("ClipByValue")
def _clip(x: Array, low: Array, high: Array) -> Array:
    return np.asarray(np.maximum(np.minimum(x, high), low))


decomposition("ClipByValue")(lambda b, x, low, high: b.tf.Maximum(b.tf.Minimum(x, high), low))
