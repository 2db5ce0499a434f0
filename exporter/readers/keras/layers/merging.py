"""Layers that join several tensors. Keras 2 and 3 differ in what they make of masks."""

from __future__ import annotations

from functools import reduce
from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import as_mask, axis_of, expand_to_rank, l2_normalize
from tflite_exporter.readers.keras.functions.arithmetic import divide
from tflite_exporter.readers.keras.functions.products import batch_dot
from tflite_exporter.readers.keras.kinds import layer
from tflite_exporter.readers.keras.promotion import alike
from tflite_exporter.readers.keras.values import Tensor, is_operand, listed, tensors_in
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.graph import Value

_OPERATORS = {
    "Add": "AddV2",
    "Average": "AddV2",
    "Maximum": "Maximum",
    "Minimum": "Minimum",
    "Multiply": "Mul",
    "Subtract": "Sub",
}


def _operands(call: LayerCall, inputs: Any) -> tuple[list[Value], list[Value | None]]:
    """The inputs in one type, and their masks."""
    if not is_operand(inputs):
        raise InvalidNode(f"it is given {inputs!r:.80} in the place of tensors")
    values = alike(call, listed(inputs))
    masks = listed(call.mask) if isinstance(call.mask, list) or len(values) == 1 else [None] * len(values)
    return values, [as_mask(call, mask) if isinstance(mask, Value) else None for mask in masks]


@layer(*_OPERATORS, casts="floats")
def _elementwise(call: LayerCall, inputs: Any) -> Tensor:
    tf, name = call.tf, call.layer.class_name
    values, masks = _operands(call, inputs)
    if name == "Subtract" and len(values) != 2:
        raise InvalidNode(f"it takes 2 inputs, not {len(values)}")
    rank = max(value.rank for value in values)
    # An operand that has to be given more axes loses its mask on the way, though that still counts for the result's.
    own_masks = [mask if value.rank == rank else None for value, mask in zip(values, masks, strict=True)]
    values = [expand_to_rank(call, value, rank, 1) for value in values]
    known = [mask for mask in masks if mask is not None]
    mask = None
    if known and not call.keras3:
        mask = reduce(tf.LogicalAnd, known)
    elif len(known) == len(masks):
        mask = reduce(tf.LogicalOr, known)
    if known and call.keras3 and name in ("Maximum", "Minimum", "Multiply"):
        return Tensor(_without_masked(call, _OPERATORS[name], values, own_masks), mask)
    y = reduce(getattr(tf, _OPERATORS[name]), values)
    if name == "Average" and y.dtype.is_float:
        y = tf.Mul(y, 1 / len(values))
    elif name == "Average":
        y = divide(call, y, len(values))
    return Tensor(y, mask)


def _without_masked(call: LayerCall, op: str, values: list[Value], masks: list[Value | None]) -> Value:
    """Keras 3 leaves masked operands out of products, maxima and minima."""
    tf = call.tf
    wide = [None if mask is None else tf.ExpandDims(mask, -1) for mask in masks]
    if op == "Mul":
        y = reduce(
            tf.Mul, [x if mask is None else tf.SelectV2(mask, x, 1) for x, mask in zip(values, wide, strict=True)]
        )
        return y if None in wide else tf.SelectV2(reduce(tf.LogicalOr, wide), y, 0)
    y, valid = values[0], wide[0]
    for x, mask in zip(values[1:], wide[1:], strict=True):
        x = x if mask is None else tf.SelectV2(mask, x, y)
        y = call.b.op(op, y if valid is None else tf.SelectV2(valid, y, x), x)[0]
        valid = None if mask is None or valid is None else tf.LogicalOr(valid, mask)
    return y


@layer("Concatenate", casts="floats")
def _concatenate(call: LayerCall, inputs: Any, *, axis: int = -1) -> Tensor:
    tf = call.tf
    values, masks = _operands(call, inputs)
    if len(values) == 1:
        return Tensor(values[0], masks[0])
    axis = axis_of(axis, values[0].rank)
    y = tf.ConcatV2(*values, axis)
    # A mask may cover the features too, as that of attention scores does.
    over_features = tf.Any if call.keras3 else tf.All
    masks = [over_features(mask, [-1]) if mask and mask.rank == y.rank else mask for mask in masks]
    known = [mask for mask in masks if mask is not None]
    if not known:
        return Tensor(y)
    if axis < y.rank - 1:
        pairs = zip(values, masks, strict=True)
        return Tensor(y, tf.ConcatV2(*(mask or tf.Fill(list(x.dims[:-1]), True) for x, mask in pairs), axis))
    if not call.keras3:
        return Tensor(y, reduce(tf.LogicalAnd, known))
    return Tensor(y, reduce(tf.LogicalOr, known) if len(known) == len(masks) else tf.Fill(list(y.dims[:-1]), True))


@layer("Dot", casts="floats")
def _dot(call: LayerCall, inputs: Any, *, axes: Any, normalize: bool = False) -> Value:
    x, y = tensors_in(inputs)
    x_axis, y_axis = map(axis_of, axes if type(axes) is list else [axes, axes], (x.rank, y.rank))
    if normalize:
        least = 1e-14 if call.keras3 else 1e-12
        x, y = l2_normalize(call, call.real(x), [x_axis], least), l2_normalize(call, call.real(y), [y_axis], least)
    return batch_dot(call, x, y, [x_axis, y_axis])
