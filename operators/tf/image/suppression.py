"""Non-maximum suppression of boxes."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import NO_OUTPUTS, Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.precision import TINY, widened
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.operators.support.windows import ranked_shape, with_rank
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, as_size, unify
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, Array
from tflite_exporter.schema.ir.graph import TensorType, Value

# Farther from the origin than any real box, and a power of two, so that its multiples are exact.
_FAR = 2.0**40
# Adding this fraction of a float32 to itself rounds to the next float32.
_NEXT_FLOAT_FRACTION = 0.625 * 2.0**-23

_OLD_VERSIONS = ("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3")
_HARD_SUPPRESSION = Builtin(
    "NON_MAX_SUPPRESSION_V4", "NonMaxSuppressionV4Options", types=(FLOAT32,), data_outputs=NO_OUTPUTS
)
declare(
    _HARD_SUPPRESSION, _HARD_SUPPRESSION._replace(name="NON_MAX_SUPPRESSION_V5", options="NonMaxSuppressionV5Options")
)


def select_boxes(
    boxes: Array, scores: Array, limit: Any, iou_threshold: Any, score_threshold: Any, sigma: Any = 0.0
) -> tuple[Array, Array]:
    """The indices and final scores of the boxes that are kept. Of two equal scores the first wins."""
    if boxes.shape != (*scores.shape, 4) or scores.ndim != 1:
        raise InvalidNode(f"its boxes {list(boxes.shape)} and scores {list(scores.shape)} must be [n, 4] and [n]")
    if limit < 0 or sigma < 0 or not 0 <= iou_threshold <= 1:
        raise InvalidNode("its max_output_size and sigma must not be negative, and its iou_threshold must be in [0, 1]")
    boxes, scores = widened(boxes), widened(scores).copy()
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas = (high - low).prod(1)
    left = np.flatnonzero(scores > score_threshold)
    kept: list[int] = []
    while left.size and len(kept) < limit:
        best = left[scores[left].argmax()]
        kept.append(best)
        left = left[left != best]
        shared = np.maximum(np.minimum(high[left], high[best]) - np.maximum(low[left], low[best]), 0).prod(1)
        overlap = np.where(shared > 0, shared / (areas[left] + areas[best] - shared), 0)
        if sigma > 0:
            scores[left] *= np.exp(-0.5 / sigma * overlap**2)
        left = left[scores[left] > score_threshold if sigma > 0 else overlap <= iou_threshold]
    return np.array(kept, int), scores[kept]


def _with_thresholds(inputs: tuple[Any, ...], iou_attribute: Any) -> tuple[Any, ...]:
    """The five inputs of version 3. Version 2 lacks the last, and version 1 has the fourth as an attribute."""
    defaults = (None, None, None, iou_attribute, -np.inf)
    return (*inputs, *defaults[len(inputs) :])


@kernel(*_OLD_VERSIONS)
def _suppress(*inputs: Any, iou_threshold: float = 0.5) -> Array:
    return select_boxes(*_with_thresholds(inputs, np.float32(iou_threshold)))[0]


@kernel("NonMaxSuppressionV4")
def _suppress_v4(*inputs: Array, pad_to_max_output_size: bool = False) -> tuple[Array, int]:
    indices, _, count = _suppress_v5(*inputs, pad_to_max_output_size=pad_to_max_output_size)
    return indices, count


@kernel("NonMaxSuppressionV5")
def _suppress_v5(*inputs: Array, pad_to_max_output_size: bool = False) -> tuple[Array, Array, int]:
    indices, scores = select_boxes(*inputs)
    padding = (0, int(inputs[2]) - len(indices) if pad_to_max_output_size else 0)
    return np.pad(indices, padding), np.pad(scores, padding), len(indices)


@decomposition(*_OLD_VERSIONS)
def _as_v4(b: Builder, *inputs: Value, iou_threshold: float = 0.5) -> Value:
    return b.tf.NonMaxSuppressionV4(*_with_thresholds(inputs, iou_threshold))


def _count_boxes(boxes: Value, scores: Value) -> Size:
    count, corners = ranked_shape(boxes, 2, "boxes")
    unify(corners, 4, "the numbers of coordinates")
    return unify(count, ranked_shape(scores, 1, "scores")[0])


@shape_rule("NonMaxSuppressionV4", "NonMaxSuppressionV5")
def _selection_shapes(boxes: Value, scores: Value, limit: Value, *numbers: Value, **attrs: Any) -> list[Shape]:
    _count_boxes(boxes, scores)
    size = as_size(elements(limit)[0]) if attrs.get("pad_to_max_output_size") else Dim()
    return [(size,), (size,), ()] if len(numbers) == 3 else [(size,), ()]


@lowering("NonMaxSuppressionV4")
def _lower_hard(
    b: Lowerer, boxes: Value, scores: Value, limit: Value, iou: Value, threshold: Value, **attrs: Any
) -> list[Value]:
    """The builtin breaks ties in any order, so it is given the boxes sorted, with their ranks as scores."""
    tf, padded = b.tf, attrs.get("pad_to_max_output_size", False)
    boxes, scores, iou, threshold = (b.cast(value, FLOAT32) for value in (boxes, scores, iou, threshold))
    boxes, scores = with_rank(b, boxes, 2), with_rank(b, scores, 1)
    total = _count_boxes(boxes, scores)
    scores, order = b.op("TopKV2", scores, total)
    ranks = _countdown(b, total)
    boxes = _replace_empty_boxes(b, tf.GatherV2(boxes, order, 0), tf.Less(iou, 1), ranks)
    above = _just_above(b, iou)
    ranks = tf.Mul(ranks, b.cast(tf.Greater(scores, threshold), FLOAT32))
    limit = limit if padded else _at_most(b, limit, total)
    types = [TensorType(INT32, (as_size(elements(limit)[0]),)), TensorType(INT32, ())]
    places, count = b.builtin_outputs("NON_MAX_SUPPRESSION_V4", boxes, ranks, limit, above, 0.0, like=types)
    if not padded:
        return [tf.GatherV2(order, _first(b, places, count), 0), count]
    places = tf.SelectV2(tf.Less(tf.Range(0, limit, 1), count), places, total)
    return [tf.GatherV2(tf.ConcatV2(order, [0], 0), places, 0), count]


@lowering("NonMaxSuppressionV5")
def _lower_soft(b: Lowerer, boxes: Value, scores: Value, limit: Value, *numbers: Value, **attrs: Any) -> list[Value]:
    tf, padded, dtype = b.tf, attrs.get("pad_to_max_output_size", False), scores.dtype
    boxes, scores, iou, threshold, sigma = (b.cast(value, FLOAT32) for value in (boxes, scores, *numbers))
    boxes, scores = with_rank(b, boxes, 2), with_rank(b, scores, 1)
    total = _count_boxes(boxes, scores)
    if sigma.is_all(0):
        indices, count = b.op(
            "NonMaxSuppressionV4", boxes, scores, limit, iou, threshold, pad_to_max_output_size=padded
        )
        places = tf.SelectV2(tf.Less(tf.Range(0, limit, 1), count), indices, total) if padded else indices
        return [
            indices,
            b.cast(tf.GatherV2(tf.ConcatV2(scores, [0], 0) if padded else scores, places, 0), dtype),
            count,
        ]
    # With a sigma, TensorFlow ignores the threshold. The builtin needs one, and so drops a box's exact copies.
    iou = tf.SelectV2(tf.Greater(sigma, 0), 1.0, _just_above(b, iou))
    boxes = _replace_empty_boxes(b, boxes, b.constant(True), _countdown(b, total))
    limit = limit if padded else _at_most(b, limit, total)
    shape = (as_size(elements(limit)[0]),)
    types = [TensorType(INT32, shape), TensorType(FLOAT32, shape), TensorType(INT32, ())]
    *kept, count = b.builtin_outputs("NON_MAX_SUPPRESSION_V5", boxes, scores, limit, iou, threshold, sigma, like=types)
    indices, scores = kept if padded else [_first(b, vector, count) for vector in kept]
    return [indices, b.cast(scores, dtype), count]


def _just_above(b: Builder, iou: Value) -> Value:
    """The next float above `iou`. TensorFlow suppresses only above its threshold, but the builtin also at it."""
    return b.tf.Minimum(b.tf.Maximum(b.tf.AddV2(iou, b.tf.Mul(iou, _NEXT_FLOAT_FRACTION)), TINY), 1)


def _countdown(b: Builder, total: Size) -> Value:
    return b.cast(b.tf.Range(total, 0, -1), FLOAT32)


def _at_most(b: Builder, limit: Value, total: Size) -> Value:
    """Cap the limit, which is often the largest integer, because the builtin's outputs are that long."""
    return b.tf.Minimum(limit, total)


def _first(b: Builder, vector: Value, count: Value) -> Value:
    return b.tf.Slice(vector, [0], b.tf.Reshape(count, [1]))


def _replace_empty_boxes(b: Builder, boxes: Value, may_overlap: Value, ranks: Value) -> Value:
    """Replace each box without area, or every box unless `may_overlap`, with a distant one that overlaps no other.

    The builtin removes a chosen box only through its overlap with itself, so it would pick an empty box repeatedly.
    """
    tf = b.tf
    height, width = b.op("Split", 1, tf.Sub(*b.op("Split", 1, boxes, num_split=2)), num_split=2)
    has_area = tf.NotEqual(tf.Mul(height, width), 0)
    distant = tf.AddV2(tf.Mul(tf.Reshape(ranks, [-1, 1]), [_FAR, 0, _FAR, 0]), [0, 0, _FAR, 1])
    return tf.SelectV2(has_area if may_overlap.is_all(1) else tf.LogicalAnd(has_area, may_overlap), boxes, distant)
