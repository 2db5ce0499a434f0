"""Tries the refinements of a mode on samples that were set aside."""

from __future__ import annotations

from tflite_exporter.base.progress import report_progress
from tflite_exporter.quantize.evaluation.folds import Calibration, samples_of
from tflite_exporter.quantize.evaluation.outcome import is_clearly_better
from tflite_exporter.quantize.evaluation.trials import Trials
from tflite_exporter.quantize.modes import Recipe

_CHOOSING_FOLDS = 2


def choose_refinements(calibration: Calibration, trials: Trials) -> Recipe:
    """Start with every refinement, and drop each that does harm. Without samples to show that, use none."""
    folds, possible = calibration.folds[:_CHOOSING_FOLDS], calibration.quantizer.refinements
    best = Recipe(tuple(possible) if folds else ())
    # The first is cheap to leave out, because the weights stay as they were rounded.
    likely = [best.without(refinement) for refinement in best.refinements[1:] or best.refinements]
    with trials.measuring_beside(folds, likely):
        for done, refinement in enumerate(best.refinements):
            report_progress("Comparing methods", done, len(possible))
            tallies, fewer = trials.measure(folds, best), best.without(refinement)
            if is_clearly_better(samples_of(folds), trials.measure(folds, fewer), tallies):
                best = fewer
    return best
