"""Non-maximum suppression for each class of each image of a batch."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.support.windows import ranked_shape, with_rank
from tflite_exporter.operators.tf.image.suppression import select_boxes
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, Array
from tflite_exporter.schema.ir.graph import Value


class _Options(NamedTuple):
    pad_per_class: bool = False
    clip_boxes: bool = True


@kernel("CombinedNonMaxSuppression")
def _suppress_classes(
    boxes: Array, scores: Array, per_class: Array, limit: Array, iou: Array, threshold: Array, **attrs: Any
) -> tuple[Array, ...]:
    pad_per_class, clip_boxes = read_attributes(_Options, attrs)
    if per_class < 1 or limit < 1:
        raise InvalidNode("its max_output_size_per_class and max_total_size must be positive")
    batch, count, classes = scores.shape
    if boxes.shape not in ((batch, count, 1, 4), (batch, count, classes, 4)):
        raise InvalidNode(f"its boxes {list(boxes.shape)} do not fit its scores {list(scores.shape)}")
    size = min(int(limit), int(per_class) * classes) if pad_per_class else int(limit)
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    rows, counts = np.zeros((batch, size, 6), np.float32), np.zeros(batch, int)
    for image in range(batch):
        found = []
        for label in range(classes):
            kept, values = select_boxes(boxes[image, :, label], scores[image, :, label], per_class, iou, threshold)
            found.append(np.column_stack([boxes[image, kept, label], values, np.full(len(kept), label)]))
        table = np.concatenate(found)
        best = table[np.argsort(-table[:, 4], kind="stable")[:size]]
        rows[image, : len(best)], counts[image] = best, len(best)
    return rows[..., :4].clip(0, 1) if clip_boxes else rows[..., :4], rows[..., 4], rows[..., 5], counts


@decomposition("CombinedNonMaxSuppression")
def _decompose(
    b: Builder, boxes: Value, scores: Value, per_class: Value, limit: Value, iou: Value, threshold: Value, **attrs: Any
) -> list[Value]:
    pad_per_class, clip_boxes = read_attributes(_Options, attrs)
    tf, boxes, scores = b.tf, with_rank(b, boxes, 4), with_rank(b, scores, 3)
    batch, count, sets_per_image, _ = ranked_shape(boxes, 4, "boxes")
    classes = ranked_shape(scores, 3, "scores")[2]
    if pad_per_class:
        limit = tf.Minimum(limit, tf.Mul(tf.Minimum(per_class, limit), classes))
    per_class = tf.Minimum(tf.Minimum(per_class, limit), count)

    # A lane is one class of one image.
    lane_scores = tf.Reshape(tf.Transpose(scores, [0, 2, 1]), [batch * classes, count])
    box_sets = tf.Reshape(tf.Transpose(boxes, [0, 2, 1, 3]), [batch * sets_per_image, count, 4])
    lanes = tf.Reshape(tf.Range(0, batch * classes, 1), [-1, 1])
    lane_sets = tf.FloorDiv(tf.Mul(lanes, sets_per_image), classes)
    kept = _suppress_lanes(b, [lanes, lane_sets, box_sets, lane_scores, per_class, iou, threshold])

    def by_image(table: Value, fill: float) -> Value:
        """All classes in one row, with enough padding to take `limit` from it."""
        return tf.PadV2(tf.Reshape(table, [batch, -1]), [[0, 0], [0, limit]], fill)

    indices = tf.Maximum(kept, 0)
    kept_scores = tf.SelectV2(tf.Less(kept, 0), -np.inf, tf.GatherV2(lane_scores, indices, 1, batch_dims=1))
    best_scores, places = b.op("TopKV2", by_image(kept_scores, -np.inf), limit)
    valid = tf.Greater(best_scores, -np.inf)
    box_numbers = tf.GatherV2(by_image(tf.AddV2(indices, tf.Mul(lane_sets, count)), 0), places, 1, batch_dims=1)
    best_boxes = tf.GatherV2(tf.Reshape(box_sets, [-1, 4]), box_numbers, 0)
    if clip_boxes:
        best_boxes = tf.ClipByValue(best_boxes, 0, 1)
    return [
        tf.SelectV2(tf.ExpandDims(valid, -1), best_boxes, 0),
        tf.SelectV2(valid, best_scores, 0),
        tf.SelectV2(valid, b.cast(tf.FloorDiv(places, per_class), FLOAT32), 0),
        tf.Sum(b.cast(valid, INT32), [1]),
    ]


def _suppress_lanes(b: Builder, fixed: list[Value]) -> Value:
    """Suppress each lane in a loop, which works for any batch size. `fixed` has the loop's unchanging inputs.

    Returns the indices [lanes, per_class] of the boxes that are kept, padded with -1.
    """
    total = b.value(fixed[0].dims[0])
    start = [b.constant(0), total, b.tf.Fill([total, fixed[4]], -1), *fixed]

    cond = b.child("more_lanes", [value.type for value in start])
    cond.graph.outputs = [cond.tf.Less(*cond.graph.inputs[:2])]

    body = b.child("suppress_lane", [value.type for value in start])
    tf = body.tf
    lane, total, table, lanes, lane_sets, box_sets, scores, per_class, iou, threshold = body.graph.inputs
    boxes = tf.GatherV2(box_sets, tf.GatherV2(tf.Reshape(lane_sets, [-1]), lane, 0), 0)
    indices, count = body.op(
        "NonMaxSuppressionV4",
        boxes,
        tf.GatherV2(scores, lane, 0),
        per_class,
        iou,
        threshold,
        pad_to_max_output_size=True,
    )
    row = tf.SelectV2(tf.Less(tf.Range(0, per_class, 1), count), indices, -1)
    body.graph.outputs = [
        tf.AddV2(lane, 1),
        total,
        tf.SelectV2(tf.Equal(lanes, lane), row, table),
        *body.graph.inputs[3:],
    ]
    return b.op("While", *start, cond=cond.graph, body=body.graph)[2]
