"""Reads a model's outputs as the labels of a classifier or the boxes of a detector."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tflite_exporter.inference.model_file import ModelFile
from tflite_exporter.readers.tflite.description import parse_file
from tflite_exporter.readers.tflite.end_metadata import (
    CENTER,
    DETECTOR_OUTPUTS,
    OPERATOR_BOXES,
    UPPER_LEFT,
    BoxFormat,
    EndMetadata,
    read_packed_labels,
)
from tflite_exporter.readers.tflite.wiring import read_wiring
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.tflite.detection import DETECTION


class Guess(NamedTuple):
    label: str
    class_index: int
    score: float
    # For a detector: left, top, right and bottom, in the model's units, which are mostly fractions of the picture.
    box: tuple[float, float, float, float] | None = None


class Prediction(NamedTuple):
    """What one output says of one example, best first."""

    output: str
    # The path of the first input's file, or empty.
    path: str
    # Which of several examples in one array it is.
    row: int | None
    guesses: tuple[Guess, ...]


class _Detector(NamedTuple):
    """The positions of a detector's results among the outputs."""

    boxes: int
    classes: int
    scores: int
    valid_count: int | None
    box_format: BoxFormat


class Predictor:
    def __init__(self, model: ModelFile, metadata: Sequence[EndMetadata], labels: list[str] | None, top: int) -> None:
        """`metadata` runs parallel to the outputs. The user's `labels` replace the file's."""
        self._names = [info.name for info in model.signature.outputs]
        self._top, self._has_users_labels = top, labels is not None
        self._detector = _detection_operator(model) or _described_detector(metadata)
        self.warnings: list[str] = []
        files = [(end.value_labels if self._detector else "") or end.axis_labels for end in metadata]
        self._labels = [labels or self._packed(model.path, name) for name in files]

    def predict(self, outputs: Sequence[Array], path: str) -> list[Prediction]:
        """`outputs` are joined from all the runs on the file or array at `path`."""
        found = self._detections(outputs, self._detector) if self._detector else None
        if found is None:
            found = [
                (name, [self._best(row, labels) for row in array.reshape(-1, len(labels))])
                for name, array, labels in zip(self._names, outputs, self._labels, strict=True)
                if labels and _holds_scores(array, len(labels))
            ]
        if not found and self._has_users_labels:
            shapes = ", ".join(f"{n!r} is {shape_text(x.shape)}" for n, x in zip(self._names, outputs, strict=True))
            raise ConverterError(
                f"there are {len(self._labels[0]) if self._labels else 0} labels, but no output has a score for each: "
                f"{shapes}; give one label for each class"
            )
        return [
            Prediction(name, path, number if len(rows) > 1 else None, guesses)
            for name, rows in found
            for number, guesses in enumerate(rows)
        ]

    def _packed(self, path: str, name: str) -> list[str]:
        try:
            return read_packed_labels(path, name) if name else []
        except ConverterError as error:
            self.warnings.append(f"{error}; give them with --labels")
            return []

    def _best(self, scores: Array, labels: Sequence[str]) -> tuple[Guess, ...]:
        order = np.argsort(-scores.astype(np.float64), kind="stable")[: self._top]
        return tuple(Guess(_label(labels, index), index, float(scores[index])) for index in order.tolist())

    def _detections(
        self, outputs: Sequence[Array], detector: _Detector
    ) -> list[tuple[str, list[tuple[Guess, ...]]]] | None:
        """None if the outputs are not a list of boxes after all."""
        boxes, classes, scores = (outputs[place] for place in detector[:3])
        if scores.ndim != 2 or classes.shape != scores.shape or boxes.shape != (*scores.shape, 4):
            return None
        labels = self._labels[detector.classes]
        valid = (scores > 0) & np.isfinite(classes)
        if detector.valid_count is not None and outputs[detector.valid_count].size == len(scores):
            valid &= np.arange(scores.shape[1]) < outputs[detector.valid_count].reshape(-1, 1)
        rows = []
        for row in range(len(scores)):
            best = sorted(np.flatnonzero(valid[row]), key=lambda n: -float(scores[row, n]))[: self._top]
            kept = zip(map(int, classes[row, best]), scores[row, best].tolist(), boxes[row, best].tolist(), strict=True)
            rows.append(tuple(Guess(_label(labels, n), n, s, _edges(box, detector.box_format)) for n, s, box in kept))
        return [(self._names[detector.boxes], rows)]


def _label(labels: Sequence[str], index: int) -> str:
    return (labels[index] if 0 <= index < len(labels) else "") or f"class {index}"


def _holds_scores(array: Array, classes: int) -> bool:
    """Whether it has one score for each class and example. Scores for each pixel are too many to list."""
    return array.dtype.kind in "iuf" and array.shape[-1:] == (classes,) and math.prod(array.shape[1:-1]) == 1


def _edges(box: Sequence[float], box_format: BoxFormat) -> tuple[float, float, float, float]:
    x, y, third, fourth = (float(box[column]) for column in box_format.order)
    if box_format.form == CENTER:
        return x - third / 2, y - fourth / 2, x + third / 2, y + fourth / 2
    return (x, y, x + third, y + fourth) if box_format.form == UPPER_LEFT else (x, y, third, fourth)


def _detection_operator(model: ModelFile) -> _Detector | None:
    """The detection operator's outputs. Its count is not needed, because the runner zeroes the rows past it."""
    if all(key.name != DETECTION for key in model.description.operators):
        return None
    places = {info.tensor: place for place, info in enumerate(model.signature.outputs)}
    for operator in parse_file(model.path, read_wiring)[model.signature.subgraph].operators:
        if operator.name == DETECTION and len(operator.outputs) == 4 and places.keys() >= set(operator.outputs[:3]):
            boxes, classes, scores = (places[tensor] for tensor in operator.outputs[:3])
            return _Detector(boxes, classes, scores, None, OPERATOR_BOXES)
    return None


def _described_detector(metadata: Sequence[EndMetadata]) -> _Detector | None:
    places = {end.name: place for place, end in enumerate(metadata)}
    _, classes, scores, count = map(places.get, DETECTOR_OUTPUTS)
    for place, end in enumerate(metadata):
        if end.boxes and sorted(end.boxes.order) == [0, 1, 2, 3] and classes is not None and scores is not None:
            return _Detector(place, classes, scores, count, end.boxes)
    return None
