"""How many labelled samples the float model and the quantized one get right."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tflite_exporter.quantize.calibration.samples import Data
from tflite_exporter.quantize.evaluation.measure import Choices, Tally
from tflite_exporter.quantize.evaluation.outcome import origin_of
from tflite_exporter.quantize.report import Accuracy
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.verifier.verdict import output_labels

# A float model that is no further above chance probably gets other data than it was trained on.
_NEAR_CHANCE = 0.1


def accuracies(model: Model, data: Data, tallies: Sequence[Sequence[Tally]]) -> tuple[list[Accuracy], list[str]]:
    """One for each signature that has labelled samples, and warnings."""
    found, warnings = [], []
    for index, signature in enumerate(model.signatures):
        pairs = zip(data.samples, tallies, strict=True)
        labelled = [(sample.labels, parts) for sample, parts in pairs if sample.signature == index and sample.labels]
        if not labelled:
            continue
        labels, outputs = np.concatenate([labels for labels, _ in labelled]), signature.graph.outputs
        chosen = {at: _joined([parts[at].choices for _, parts in labelled]) for at in range(len(outputs))}
        fitting = {at: x for at, x in chosen.items() if x is not None and _fits(x, labels, data.class_count)}
        if not fitting:
            warnings.append(_misfit(labels, data.class_count))
            continue
        # Features beside the scores are wider than those.
        position = min(fitting, key=lambda at: (not _is_decision(outputs[at]), fitting[at].width))
        choices, width = fitting[position]
        if width == 1:
            choices = choices > (0.5 if _is_decision(outputs[position]) else 0)
        before, after = (choices == labels).mean(1).tolist()
        found.append(Accuracy(output_labels(model, signature)[position], before, after, len(labels)))
        warnings += _doubts(found[-1], fitting[position].class_count)
    return found, warnings


def _joined(parts: Sequence[Choices | None]) -> Choices | None:
    made = [part for part in parts if part is not None]
    if len(made) < len(parts):
        return None
    return Choices(np.concatenate([part.values for part in made], axis=1), min(part.width for part in made))


def _is_decision(value: Value) -> bool:
    return origin_of(value).made_by("tfl.SOFTMAX", "tfl.LOG_SOFTMAX", "tfl.LOGISTIC", "tfl.ARG_MAX") is not None


def _fits(choices: Choices, labels: Array, wanted: int | None) -> bool:
    count = choices.class_count
    return bool(labels.min() >= 0 and (not count or (labels.max() < count and wanted in (None, count))))


def _misfit(labels: Array, folders: int | None) -> str:
    if folders is not None:
        return (
            f"there is no accuracy, because no output has scores for {folders} classes, one for each folder of the "
            "evaluation data; name the model's classes with --labels, or call each folder by the number of its class"
        )
    return (
        f"there is no accuracy, because no output has a score for each of the labels {labels.min()} to "
        f"{labels.max()}; give one label for each sample, and number the classes from 0"
    )


def _doubts(accuracy: Accuracy, count: int) -> Iterator[str]:
    if count and accuracy.before < 1 / count + _NEAR_CHANCE:
        yield (
            f"even in float, {accuracy.output!r} is right for only {accuracy.before:.1%} of the evaluation data; "
            "check the order of the classes (--labels) and the scaling of the inputs (--mean, --std)"
        )
