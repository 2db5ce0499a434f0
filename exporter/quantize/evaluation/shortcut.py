"""Measures a quantization that has no data in one pass, in which the float model gives layers and outputs at once.

It tries only the likeliest seeded inputs. If anything goes wrong, the caller measures in the general way, which
searches for other inputs or explains the failure.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from tflite_exporter.quantize.calibration.probe import entries_of, real_outputs
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.calibration.seeded import has_nan
from tflite_exporter.quantize.evaluation.layers import LayerComparison
from tflite_exporter.quantize.evaluation.measure import Tally, tally
from tflite_exporter.quantize.modes import Candidate
from tflite_exporter.quantize.report import LayerError
from tflite_exporter.runtime.background import PARALLEL_FROM_BYTES, fits_twice
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.detection import is_detection


class Measured(NamedTuple):
    # For each sample, a tally for each output.
    tallies: list[list[Tally]]
    layers: list[LayerError]


def suits_shortcut(model: Model, float_path: str) -> bool:
    """The model must be one graph that is written as it is, and of a size at which two processes pay off."""
    return (
        os.path.getsize(float_path) >= PARALLEL_FROM_BYTES
        and fits_twice(float_path)
        and len(list(model.graphs())) == 1
        and not model.sparse_weights
        and not any(map(is_detection, model.nodes()))
    )


class Shortcut(ExitStack):
    """It starts the float model in the background at once. Use it in a `with` block."""

    def __init__(
        self, model: Model, samples: Sequence[Sample], float_path: str, probe_path: str, xnnpack: bool
    ) -> None:
        """The file at `float_path` must hold the model as it is now."""
        super().__init__()
        self._samples, self._float_path, self._xnnpack = samples, float_path, xnnpack
        self._layers = self.enter_context(LayerComparison(model, probe_path, xnnpack))
        self._layers.start_float_file(float_path, samples[0])

    def measure(self, candidate: Candidate, path: str) -> Measured | None:
        """The candidate has been written to `path`."""
        try:
            self._layers.start(candidate, self._samples, wants_outputs=True)
            with Isolated(Runner, path, self._xnnpack) as runner:
                (entry,) = entries_of(path)
                got = [runner.call(Runner.run_real, entry, sample.load()) for sample in self._samples]
            layers, stored = self._layers.results(candidate)
        except InterpreterError:
            return None
        exact = real_outputs(self._float_path, self._samples, stored)
        if any(map(has_nan, exact)):
            return None
        return Measured([list(map(tally, *pair)) for pair in zip(exact, got, strict=True)], layers)
