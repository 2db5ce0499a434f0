"""Runs the quantized model beside the float one, and sums up how they differ."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from tflite_exporter.quantize.calibration.probe import entries_of
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.detections import DetectionPairing
from tflite_exporter.quantize.evaluation.float_outputs import FloatOutputs
from tflite_exporter.quantize.report import MAX_SNR
from tflite_exporter.runtime.pool import Pooled
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.ir.dtypes import Array

# So many squares are summed in float32, which is much faster, if their sum lies this far from underflow and overflow.
_SUMMED_IN_FLOAT32 = 2**15
_SAFE_POWERS = (1e-20, 1e30)


class Choices(NamedTuple):
    """For each label of a sample, the class that the float model and the quantized one choose, or their lone score."""

    values: Array
    # The scores for one label. It is 0 where the output is the number of a class itself.
    width: int

    @property
    def class_count(self) -> int:
        return 2 if self.width == 1 else self.width


class Tally(NamedTuple):
    """Sums of squares, and the rows whose largest element is the same. For integers, equal elements count instead."""

    signal: float = 0.0
    noise: float = 0.0
    agreeing: int = 0
    rows: int = 0
    # The largest difference, and the largest exact magnitude.
    max_error: float = 0.0
    max_size: float = 0.0
    # For one sample with labels, if the output has the shape to be compared with them.
    choices: Choices | None = None

    def plus(self, other: Tally) -> Tally:
        sums = self.signal + other.signal, self.noise + other.noise, self.agreeing + other.agreeing
        return Tally(
            *sums, self.rows + other.rows, max(self.max_error, other.max_error), max(self.max_size, other.max_size)
        )

    @property
    def relative_noise(self) -> float:
        return self.noise / max(self.signal, 1e-300)


def decibels(relative_noise: float) -> float:
    return round(-10 * math.log10(min(max(relative_noise, 10 ** (-MAX_SNR / 10)), 10 ** (MAX_SNR / 10))), 2) + 0.0


@np.errstate(invalid="ignore", over="ignore")
def tally(exact: Array, got: Array, is_output: bool = True) -> Tally:
    """An inner tensor gets only the sums of squares."""
    if exact.dtype.kind not in "fc":
        return Tally(0, 0, int(np.sum(exact == got)) if exact.shape == got.shape else 0, exact.size)
    # A result of another shape, or a NaN, has lost its signal.
    got = got if got.shape == exact.shape else np.zeros_like(exact)
    signal, noise = _signal_and_noise(exact, got)
    if not math.isfinite(signal + noise):
        finite = np.isfinite(exact)
        signal, noise = _power(exact[finite]), _power((np.nan_to_num(got, posinf=0, neginf=0) - exact)[finite])
    if not is_output or not exact.size:
        return Tally(signal, noise)
    same = exact.argmax(-1) == got.argmax(-1) if exact.ndim else np.zeros(0, bool)
    return Tally(signal, noise, int(same.sum()), same.size, _largest(got - exact), _largest(exact))


def _choices(exact: Array, got: Array, count: int) -> Choices | None:
    if not count or not exact.size or exact.shape != got.shape or exact.dtype.kind not in "biuf":
        return None
    both = np.stack([exact, got])
    if exact.size == count:
        return Choices(both.reshape(2, count), 1 if exact.dtype.kind == "f" else 0)
    width = max(exact.shape[1:], default=exact.size)
    return Choices(both.reshape(2, count, width).argmax(-1), width) if exact.size == count * width else None


def _largest(x: Array) -> float:
    return float(np.max(np.abs(x), where=np.isfinite(x), initial=0))


def _signal_and_noise(exact: Array, got: Array) -> tuple[float, float]:
    """A piece at a time, which stays in the cache."""
    exact, got, signal, noise = exact.reshape(-1), got.reshape(-1), 0.0, 0.0
    for start in range(0, exact.size, _SUMMED_IN_FLOAT32):
        piece = exact[start : start + _SUMMED_IN_FLOAT32]
        signal += _power(piece)
        noise += _power(got[start : start + _SUMMED_IN_FLOAT32] - piece)
    return signal, noise


def _power(x: Array) -> float:
    flat = np.reshape(np.abs(x) if x.dtype.kind == "c" else x, -1)
    if flat.dtype == np.float32 and flat.size == _SUMMED_IN_FLOAT32:
        power = float(flat @ flat)
        if _SAFE_POWERS[0] < power < _SAFE_POWERS[1]:
            return power
    return float(np.einsum("i,i->", flat, flat, dtype=np.float64))


def compare_outputs(exact: FloatOutputs, path: str, samples: Sequence[Sample]) -> list[list[Tally]]:
    """For each sample, a tally for each output of its signature."""
    pairs = itertools.zip_longest(samples, exact.of(samples) or ())
    with Pooled(_OutputComparer, exact.path, path, exact.xnnpack) as comparer:
        return [comparer.call(_OutputComparer.compare, *pair) for pair in pairs]


class _OutputComparer:
    def __init__(self, float_path: str, path: str, xnnpack: bool) -> None:
        self._exact, self._exact_entries = cache(partial(Runner, float_path, xnnpack)), entries_of(float_path)
        self._quantized, self._entries = Runner(path, xnnpack), entries_of(path)
        self._detections = DetectionPairing(float_path)

    def compare(self, sample: Sample, exact: list[Array] | None) -> list[Tally]:
        """`exact` are the float model's outputs, if they are known."""
        inputs, entry = sample.load(), self._entries[sample.signature]
        exact_entry = self._exact_entries[sample.signature]
        exact = exact or self._exact().run_real(exact_entry, inputs)
        got = self._detections.reordered(exact_entry, exact, self._quantized.run_real(entry, inputs))
        pairs = zip(exact, got, strict=True)
        return [tally(*pair)._replace(choices=_choices(*pair, len(sample.labels))) for pair in pairs]
