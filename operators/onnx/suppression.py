"""Non-maximum suppression."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.onnx.loops import repeat
from tflite_exporter.operators.onnx.table import operator
from tflite_exporter.operators.onnx.tensor import Tensor, arange, concat, op, stack, tensor, tf
from tflite_exporter.operators.support.movement import MAX_INT32
from tflite_exporter.schema.ir.dtypes import INT32, INT64


@operator("NonMaxSuppression")
def _non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor | None,
    iou_threshold: Tensor | None,
    score_threshold: Tensor | None,
    *,
    center_point_box: int = 0,
) -> Tensor:
    batch, classes, count = scores.shape
    if limit is None or limit.known.is_all(0):
        return tensor(np.zeros((0, 3), np.int64))
    if center_point_box:
        centres, sizes = boxes.split(2)
        boxes = concat([centres - sizes / 2, centres + sizes / 2], -1)
    max_boxes = tf.Minimum(limit.reshape().clip(0, MAX_INT32).cast(INT32), count)
    thresholds = (
        iou_threshold.reshape() if iou_threshold else 0.0,
        score_threshold.reshape() if score_threshold else -np.inf,
    )
    rows = scores.reshape(batch * classes, count)

    def select(number: Tensor, _: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        operands = boxes.take(number // classes), rows.take(number), max_boxes, *thresholds
        return [], op("NonMaxSuppressionV4", *operands, pad_to_max_output_size=True)

    _, (chosen, counts) = repeat(select, [], batch * classes)
    places = tf.Where(arange(max_boxes) < counts[:, None])
    row = places[:, 0].cast(INT32)
    return stack([row // classes, row % classes, tf.GatherNd(chosen, places)], 1).cast(INT64)
