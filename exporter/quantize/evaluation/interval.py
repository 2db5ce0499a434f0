"""How far a signal-to-noise ratio would move with other samples of the same kind."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflite_exporter.quantize.evaluation.measure import Tally, decibels
from tflite_exporter.schema.ir.dtypes import Array

_MIN_SAMPLES = 5
_RESAMPLINGS, _BATCH = 1000, 100
# The chances that the true figure is below and above the interval. Skewed noise raises the first and lowers the second.
_BELOW, _ABOVE = 0.025, 0.075


def snr_interval(tallies: Sequence[Tally]) -> tuple[float, float] | None:
    """A 90% confidence interval by the bootstrap, from one tally for each sample.

    A few samples often hold most of the noise, and rarer ones may hold more still. Resampling alone cannot exceed
    what it was given, so the lower end is studentized, which can.
    """
    signals, noises = np.array([(tally.signal, tally.noise) for tally in tallies]).T
    if len(tallies) < _MIN_SAMPLES or not signals.sum() or not noises.sum():
        return None
    ratio, error = _ratio_and_error(signals, noises)
    rng, count = np.random.default_rng(0), len(tallies)
    # In batches, to bound the memory that many samples take.
    draws = (rng.integers(count, size=(_BATCH, count)) for _ in range(_RESAMPLINGS // _BATCH))
    ratios, errors = np.hstack([_ratio_and_error(signals[draw], noises[draw]) for draw in draws])
    shortfalls = (ratio - ratios) / np.maximum(errors, error * 1e-3 + 1e-300)
    most = max(ratio + error * np.quantile(shortfalls, 1 - _BELOW), np.quantile(ratios, 1 - _BELOW))
    return decibels(max(most, ratio)), decibels(min(np.quantile(ratios, _ABOVE), ratio))


def _ratio_and_error(signals: Array, noises: Array) -> Array:
    """Along the last axis, the noise relative to the signal, and the standard error of that."""
    signal = np.maximum(signals.sum(-1), 1e-50)
    ratio = np.asarray(noises.sum(-1) / signal)
    return np.stack([ratio, np.linalg.norm(noises - ratio[..., None] * signals, axis=-1) / signal])
