"""Measures a quantization that has no data in one pass, in which the float model gives layers and outputs at once.

It tries only the likeliest seeded inputs. If anything goes wrong, the caller measures in the general way, which
searches for other inputs or explains the failure.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from tflite_exporter.quantize.calibration.probe import entries_of, real_outputs
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.calibration.seeded import has_nan
from tflite_exporter.quantize.evaluation.layers import LayerComparison
from tflite_exporter.quantize.evaluation.measure import Tally, tally
from tflite_exporter.quantize.evaluation.trials import Trials
from tflite_exporter.quantize.modes import Candidate
from tflite_exporter.quantize.report import LayerError
from tflite_exporter.runtime.background import PARALLEL_FROM_BYTES
from tflite_exporter.runtime.isolation import InterpreterError
from tflite_exporter.runtime.pool import Pooled
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.detection import is_detection


class Measured(NamedTuple):
    # For each sample, a tally for each output.
    tallies: list[list[Tally]]
    layers: list[LayerError]


def suits_shortcut(model: Model, float_path: str) -> bool:
    """The model must be one graph, and of a size at which two processes pay off."""
    return (
        os.path.getsize(float_path) >= PARALLEL_FROM_BYTES
        and len(list(model.graphs())) == 1
        and not any(map(is_detection, model.nodes()))
    )


def measure_in_one_pass(
    by_layer: LayerComparison, candidate: Candidate, samples: Sequence[Sample], trials: Trials, xnnpack: bool
) -> Measured | None:
    """The candidate must be the one that `trials` has written last."""
    (entry,) = entries_of(trials.path)
    try:
        with Pooled(Runner, trials.path, xnnpack) as runner:
            runner.seconds *= len(samples)
            runner.send(Runner.run_each, (entry, [sample.load() for sample in samples]), {})
            layers, stored = by_layer.run(candidate, samples, wants_outputs=True)
            got = runner.receive()
    except InterpreterError:
        return None
    exact = real_outputs(trials.exact.path, samples, stored)
    if any(map(has_nan, exact)):
        return None
    return Measured([list(map(tally, *pair)) for pair in zip(exact, got, strict=True)], layers)
