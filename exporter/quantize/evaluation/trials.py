"""Writes quantized models and measures them, each only once."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.evaluation.float_outputs import FloatOutputs
from tflite_exporter.quantize.evaluation.folds import Fold
from tflite_exporter.quantize.evaluation.measure import Tally, compare_outputs
from tflite_exporter.quantize.modes import Candidate, Quantizer, Recipe
from tflite_exporter.quantize.written_weights import reading_weights_from
from tflite_exporter.runtime.background import Background, fits_twice
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.writer.flatbuffer import write_model

_Trial: TypeAlias = tuple[Quantizer, tuple[Sample, ...], Recipe]
# For each sample, a tally for each output.
_Tallies: TypeAlias = list[list[Tally]]


class Trials:
    def __init__(self, exact: FloatOutputs, path: str) -> None:
        """Each model is written to `path`."""
        self.exact, self.path = exact, path
        self._written: tuple[Quantizer, Recipe, Candidate] | None = None
        self._starts: Mapping[Constant, int] = {}
        self._tallies: dict[_Trial, _Tallies] = {}
        self._beside: tuple[list[_Trial], Background[list[_Tallies]]] | None = None

    def write(self, quantizer: Quantizer, recipe: Recipe) -> Candidate:
        if self._written is None or self._written[:2] != (quantizer, recipe):
            # One model at a time is enough for memory to hold.
            self._written, self._starts = None, {}
            self._written = quantizer, recipe, quantizer.build(recipe)
            self._starts = write_model(self._written[2].model, self.path)
        return self._written[2]

    @contextlib.contextmanager
    def reading(self, quantizer: Quantizer, recipe: Recipe) -> Iterator[Candidate]:
        """As `write`. Inside the block, the model's weights come from its file, and are not rounded again."""
        candidate = self.write(quantizer, recipe)
        with reading_weights_from(self.path, self._starts):
            yield candidate

    def measure(self, folds: Sequence[Fold], recipe: Recipe) -> _Tallies:
        """For each sample of each fold, a tally for each output."""
        return [tallies for trial in _trials(folds, recipe) for tallies in self._measured(trial)]

    @contextlib.contextmanager
    def measuring_beside(self, folds: Sequence[Fold], recipes: Sequence[Recipe]) -> Iterator[None]:
        """Another process starts on recipes that `measure` will probably be asked for."""
        trials = [trial for recipe in recipes for trial in _trials(folds, recipe)]
        for _, samples, _ in trials:
            self.exact.of(samples)
        other = Trials(self.exact, f"{self.exact.path}.beside")
        is_worth_it = bool(trials) and fits_twice(self.exact.path)
        with Background(lambda: list(map(other._measured, trials)), is_worth_it) as work:
            self._beside = (trials, work) if work.has_started else None
            try:
                yield
            finally:
                self._beside = None

    def _measured(self, trial: _Trial) -> _Tallies:
        if self._beside and trial in self._beside[0]:
            (trials, work), self._beside = self._beside, None
            self._tallies.update(zip(trials, work.result(), strict=True))
        if trial not in self._tallies:
            quantizer, samples, recipe = trial
            self.write(quantizer, recipe)
            self._tallies[trial] = compare_outputs(self.exact, self.path, samples)
        return self._tallies[trial]


def _trials(folds: Sequence[Fold], recipe: Recipe) -> list[_Trial]:
    return [(quantizer, tuple(unseen), recipe) for quantizer, unseen in folds if unseen]
