"""Calibrates so that the result can be measured on samples that had no part in it.

A small job is cross-validated: each fifth of the samples measures a quantizer that has learnt from the other four, and
the file learns from all. A large job measures only one fifth, and keeps the weights that were rounded without it.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from tflite_exporter.base.quantization import Settings
from tflite_exporter.quantize.calibration.merging import merge_statistics
from tflite_exporter.quantize.calibration.probe import real_outputs
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.calibration.statistics import Observed, Statistics, observe
from tflite_exporter.quantize.evaluation.float_outputs import FloatOutputs
from tflite_exporter.quantize.kernels import ACTIVATION_TYPES
from tflite_exporter.quantize.modes import Quantizer
from tflite_exporter.schema.ir.model import Model

FOLDS = 5
# For one signature in one fold.
_MAX_MEASURED = 100
# What int4 learns from the data is too large to keep for each fold.
_CROSS_VALIDATED = ("dynamic", *ACTIVATION_TYPES)


class Fold(NamedTuple):
    quantizer: Quantizer
    # Samples that the quantizer has not learnt from.
    unseen: Sequence[Sample]


class Calibration(NamedTuple):
    # That of the file.
    quantizer: Quantizer
    # There are none without data, or with too little.
    folds: Sequence[Fold] = ()
    # What the folds measure, in words.
    measured_on: str = ""


def calibrate(
    model: Model, samples: Sequence[Sample], settings: Settings, path: str, exact: FloatOutputs, is_small: bool
) -> Calibration:
    """The names of its scratch files start with `path`. `exact` is given the outputs that come for free."""
    groups = by_signature(_shuffled(model, samples))
    samples = _joined(groups)

    def observed(*parts: Sequence[Sample], held_out: Sequence[Sample] = ()) -> list[Observed]:
        return observe(model, parts, held_out, settings, path, len(samples))

    if not samples:
        return Calibration(Quantizer(model, settings, Statistics()))
    if settings.mode == "float16":
        quantizer, unseen = Quantizer(model, settings, Statistics()), _few(samples)
        return Calibration(quantizer, [Fold(quantizer, unseen)], _share_text(unseen, samples))
    if any(len(group) < FOLDS for group in groups):
        return Calibration(Quantizer(model, settings, *merge_statistics(observed(samples))))
    if is_small and settings.mode in _CROSS_VALIDATED:
        parts = [
            _joined([group[len(group) * at // FOLDS : len(group) * (at + 1) // FOLDS] for group in groups])
            for at in range(FOLDS)
        ]
        whole, *others = merge_statistics(observed(*parts), left_out=range(FOLDS))
        folds = [Fold(Quantizer(model, settings, x), _few(part)) for x, part in zip(others, parts, strict=True)]
        text = _share_text(samples_of(folds), samples)
        return Calibration(Quantizer(model, settings, whole), folds, f"{text}, cross-validated")
    cuts = [len(group) - min(len(group) // FOLDS, _MAX_MEASURED) for group in groups]
    unseen = _joined([group[cut:] for group, cut in zip(groups, cuts, strict=True)])
    seen = _joined([group[:cut] for group, cut in zip(groups, cuts, strict=True)])
    text = f"{_share_text(unseen, samples)}, set aside"
    if settings.mode not in ACTIVATION_TYPES:
        quantizer = Quantizer(model, settings, *merge_statistics(observed(seen)))
        return Calibration(quantizer, [Fold(quantizer, unseen)], text)
    # The samples that are seen come in two parts, so that two processes each get half of all samples.
    first = _joined([group[: len(group) // 2] for group in groups])
    second = _joined([group[len(group) // 2 : cut] for group, cut in zip(groups, cuts, strict=True)])
    found = observed(first, second, unseen, held_out=unseen)
    if outputs := found[-1].outputs:
        exact.keep(unseen, real_outputs(exact.path, unseen, outputs))
    whole, most = merge_statistics(found, left_out=[len(found) - 1])
    quantizer = Quantizer(model, settings, most)
    return Calibration(quantizer.with_ranges(whole.spreads), [Fold(quantizer, unseen)], text)


def samples_of(folds: Sequence[Fold]) -> list[Sample]:
    return _joined([fold.unseen for fold in folds])


def by_signature(samples: Sequence[Sample]) -> list[list[Sample]]:
    ordered = sorted(samples, key=lambda sample: sample.signature)
    return [list(group) for _, group in itertools.groupby(ordered, lambda sample: sample.signature)]


def _shuffled(model: Model, samples: Sequence[Sample]) -> Sequence[Sample]:
    """By content, so that the given order does not matter, and copies of a sample fall into the same fold."""
    keeps_state = any(node.kind == "ASSIGN_VARIABLE" for node in model.nodes())
    return samples if keeps_state else sorted(samples, key=lambda sample: sample.digest)


def _joined(groups: Sequence[Sequence[Sample]]) -> list[Sample]:
    return [sample for group in groups for sample in group]


def _few(samples: Sequence[Sample]) -> list[Sample]:
    return _joined([group[:_MAX_MEASURED] for group in by_signature(samples)])


def _share_text(part: Sequence[Sample], samples: Sequence[Sample]) -> str:
    return f"{'' if len(part) == len(samples) else f'{len(part)} of '}the {len(samples)} calibration samples"
