"""The last step of an SSD detector, which decodes boxes against their anchors and keeps the best."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import declare_signature, kernel, lowering, shape_rule
from tflite_exporter.operators.support.windows import ranked_shape
from tflite_exporter.operators.tf.image.suppression import select_boxes
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, may_equal, shape_text, unify
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.tflite.detection import DETECTION

_COUNTS = ("max_detections", "max_classes_per_detection", "num_classes")
_SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")
_THRESHOLDS = ("nms_score_threshold", "nms_iou_threshold")
_DEFAULTS = {"detections_per_class": 100, "use_regular_nms": False}
_MAX_ROWS = 2**20

declare_signature(
    DETECTION,
    "encodings:1 scores:1 anchors:1 | boxes:1 classes:1 scores:1 count:1 | "
    + " ".join([*(f"{name}:int" for name in _COUNTS), *(f"{name}:float" for name in (*_SCALES, *_THRESHOLDS))])
    + " detections_per_class:int= use_regular_nms:bool=",
)


def _options(attrs: dict[str, Any]) -> dict[str, Any]:
    options = {name: attrs[name] for name in (*_COUNTS, *_SCALES, *_THRESHOLDS)}
    options |= {name: attrs.get(name, default) for name, default in _DEFAULTS.items()}
    for name in (*_COUNTS, *_SCALES, *["detections_per_class"] * options["use_regular_nms"]):
        if not options[name] > 0:
            raise InvalidNode(f"attribute {name} must be above 0; export the model again")
    if not 0 < options["nms_iou_threshold"] <= 1:
        raise InvalidNode("attribute nms_iou_threshold must be above 0 and at most 1; export the model again")
    if _row_count(options) > _MAX_ROWS:
        raise InvalidNode(f"it gives more than {_MAX_ROWS} detections; lower max_detections")
    return options


def _row_count(options: dict[str, Any]) -> int:
    return int(options["max_detections"] * options["max_classes_per_detection"])


@kernel(DETECTION, fold=False)
def _detect(encodings: Array, scores: Array, anchors: Array, **attrs: Any) -> list[Array]:
    """The rows that the runtime leaves unwritten are zeros."""
    options = _options(attrs)
    _check_shapes(encodings.shape, scores.shape, anchors.shape, options["num_classes"])
    boxes = _decode(encodings[0], anchors, np.array([options[name] for name in _SCALES], np.float32))
    scores = scores[0, :, -options["num_classes"] :]
    found, count = (_best_of_each_class if options["use_regular_nms"] else _best_anchors)(boxes, scores, options)
    results = [np.zeros((1, _row_count(options), *inner), np.float32) for inner in ((4,), (), ())]
    for row, (anchor, label) in found.items():
        for result, entry in zip(results, (boxes[anchor], label, scores[anchor, label]), strict=True):
            result[0, row] = entry
    return [*results, np.array([count])]


def _decode(encodings: Array, anchors: Array, scales: Array) -> Array:
    if (anchors[:, 2:] < 0).any():
        raise InvalidNode("an anchor has a negative height or width")
    offsets = encodings[:, :4].astype(np.float64) / scales
    centres = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
    halves = (np.exp(offsets[:, 2:]) * anchors[:, 2:] / 2).astype(np.float32)
    return np.concatenate([centres - halves, centres + halves], 1)


def _suppress(boxes: Array, scores: Array, limit: int, options: dict[str, Any]) -> Array:
    """Unlike in TensorFlow's suppression, a score that equals the threshold counts."""
    threshold, overlap = (np.float32(options[name]) for name in _THRESHOLDS)
    candidates = np.flatnonzero(scores >= threshold)
    return candidates[select_boxes(boxes[candidates], scores[candidates], limit, overlap, -np.inf)[0]]


def _best_anchors(boxes: Array, scores: Array, options: dict[str, Any]) -> tuple[dict[int, tuple[int, int]], int]:
    """The anchor and the class of each written row, and the count."""
    per_detection = options["max_classes_per_detection"]
    kept = _suppress(boxes, scores.max(1), options["max_detections"], options)
    rows = {
        number * per_detection + place: (anchor, label)
        for number, anchor in enumerate(kept)
        for place, label in enumerate(np.argsort(-scores[anchor], kind="stable")[:per_detection])
    }
    return rows, len(kept)


def _best_of_each_class(boxes: Array, scores: Array, options: dict[str, Any]) -> tuple[dict[int, tuple[int, int]], int]:
    limit = min(options["detections_per_class"], options["max_detections"])
    kept = [(at, label) for label, column in enumerate(scores.T) for at in _suppress(boxes, column, limit, options)]
    best = sorted(kept, key=lambda place: -scores[place])[: options["max_detections"]]
    return dict(enumerate(best)), len(best)


def _check_shapes(encodings: Shape, scores: Shape, anchors: Shape, classes: int) -> None:
    unify(unify(encodings[1], scores[1], "the numbers of boxes"), anchors[0], "the numbers of boxes and anchors")
    if not may_equal(encodings[0], 1) or not may_equal(scores[0], 1):
        raise InvalidNode("it takes only a batch of 1; give the input that shape with --shape")
    if not may_equal(anchors[1], 4) or (not isinstance(encodings[2], Dim) and encodings[2] < 4):
        raise InvalidNode(f"its boxes {shape_text(encodings)} and anchors {shape_text(anchors)} need 4 coordinates")
    if not may_equal(scores[2], classes) and scores[2] != classes + 1:
        raise InvalidNode(f"its scores {shape_text(scores)} do not fit {classes} classes, with or without a background")


@shape_rule(DETECTION)
def _detection_shapes(encodings: Value, scores: Value, anchors: Value, **attrs: Any) -> list[Shape]:
    options = _options(attrs)
    shapes = ranked_shape(encodings, 3, "boxes"), ranked_shape(scores, 3, "scores"), ranked_shape(anchors, 2, "anchors")
    _check_shapes(*shapes, options["num_classes"])
    rows = _row_count(options)
    return [(1, rows, 4), (1, rows), (1, rows), (1,)]


@lowering(DETECTION)
def _lower_detection(b: Lowerer, encodings: Value, scores: Value, anchors: Value, **attrs: Any) -> list[Value]:
    return b.custom(DETECTION, encodings, scores, anchors, **_options(attrs))
