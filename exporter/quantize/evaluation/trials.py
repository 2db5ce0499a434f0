"""Writes quantized models and measures them, each only once."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.evaluation.folds import Fold
from tflite_exporter.quantize.evaluation.measure import Tally, compare_outputs
from tflite_exporter.quantize.modes import Candidate, Quantizer, Recipe
from tflite_exporter.writer.flatbuffer import write_model


class Trials:
    def __init__(self, float_path: str, path: str, xnnpack: bool) -> None:
        """Each model is written to `path`."""
        self._float_path, self._path, self._xnnpack = float_path, path, xnnpack
        self._written: tuple[Quantizer, Recipe, Candidate] | None = None
        self._tallies: dict[object, list[list[Tally]]] = {}

    def write(self, quantizer: Quantizer, recipe: Recipe) -> Candidate:
        if self._written is None or self._written[:2] != (quantizer, recipe):
            # One model at a time is enough for memory to hold.
            self._written = None
            self._written = quantizer, recipe, quantizer.build(recipe)
            write_model(self._written[2].model, self._path)
        return self._written[2]

    def measure(self, folds: Sequence[Fold], recipe: Recipe) -> list[list[Tally]]:
        """For each sample of each fold, a tally for each output."""
        return [tallies for fold in folds if fold.unseen for tallies in self._measured(*fold, recipe)]

    def _measured(self, quantizer: Quantizer, samples: Sequence[Sample], recipe: Recipe) -> list[list[Tally]]:
        key = (quantizer, recipe, tuple(samples))
        if key not in self._tallies:
            self.write(quantizer, recipe)
            self._tallies[key] = compare_outputs(self._float_path, self._path, samples, self._xnnpack)
        return self._tallies[key]
