"""Runs the samples in the interpreter's process, and keeps a random choice of what the tensors hold."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tflite_exporter.base.scratch import writing_scratch_files
from tflite_exporter.quantize.calibration.lstm_insides import Lstm, LstmInsides
from tflite_exporter.quantize.calibration.probe import Probe, ProbeFile, are_few_enough
from tflite_exporter.quantize.calibration.row_files import StoredRows, store_rows
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.calibration.summaries import extremes_in
from tflite_exporter.quantize.patches import PatchShape
from tflite_exporter.schema.ir.dtypes import Array

# The elements that are kept: (for the whole model, for one tensor or layer). They also bound the time of rounding.
_VALUE_BUDGET = (2**23, 2**17)
_PATCH_BUDGET = (2**24, 2**21)
_MAX_PATCHES = 2**13
# Small tensors, as in loops, are gathered up to this size before they are looked at.
_BATCH_ELEMENTS = 2**14


class Extremes(NamedTuple):
    """The fields of a `Spread`, without its rows."""

    lows: Array
    highs: Array
    seen: int
    least_peak: float


class _Reservoir:
    """Keeps every row with the same chance, which it halves whenever the rows no longer fit."""

    def __init__(self, window: PatchShape, capacity: int, rng: np.random.Generator) -> None:
        self._window = window
        self._capacity = max(capacity, 4)
        self._rng = rng
        self._chance = 1.0
        self.parts = [np.zeros((0, window.width), np.float32)]
        self._kept = self.seen = 0

    def add(self, x: Array, progress: float) -> None:
        """`progress` is the share of all samples that has been run, from which the rows to come are guessed."""
        count = self._window.count(x)
        if not self.seen:
            self._chance = min(0.9 * self._capacity * progress / max(count, 1), 1.0)
        self.seen += count
        while self._kept + count * self._chance > self._capacity:
            rows = np.concatenate(self.parts)
            self.parts = [rows[self._rng.permutation(len(rows))[: len(rows) // 2]]]
            self._kept, self._chance = len(rows) // 2, self._chance / 2
        chosen = np.flatnonzero(self._rng.random(count, np.float32) < self._chance)
        if chosen.size:
            self.parts.append(self._window.patches(x, chosen))
            self._kept += chosen.size


class _Tensor:
    def __init__(self, channels: int, peaks: bool, elements: int, rng: np.random.Generator) -> None:
        self._channels = channels
        self._peaks = peaks
        self.reservoir = _Reservoir(PatchShape(channels), elements // channels, rng)
        self._lows, self._highs = np.full(channels, np.inf, np.float32), np.full(channels, -np.inf, np.float32)
        self._least_peak = np.inf
        self._waiting: list[Array] = []
        self._waiting_size = 0
        # Whether `add_summary` follows each `add`, and what is waiting for it.
        self.has_summary = False
        self._unsummarized: Array | None = None

    def add(self, x: Array, progress: float) -> None:
        self._unsummarized = x if self.has_summary else None
        if self._peaks:
            self._least_peak = min(self._least_peak, float(x.max(-1).min()))
        # The next run overwrites `x`.
        self._waiting.append((x if x.size >= _BATCH_ELEMENTS else x.copy()).reshape(-1, self._channels))
        self._waiting_size += x.size
        if self._waiting_size >= _BATCH_ELEMENTS:
            self._flush(progress)

    def add_summary(self, summary: Array) -> None:
        x, self._unsummarized = self._unsummarized, None
        if x is not None:
            self._widen(*extremes_in(summary) or _extremes_of(x.reshape(-1, self._channels)))

    def extremes(self) -> Extremes | None:
        if self._waiting:
            self._flush(1.0)
        if not self.reservoir.seen:
            return None
        return Extremes(self._lows, self._highs, self.reservoir.seen, self._least_peak)

    def _flush(self, progress: float) -> None:
        rows = np.concatenate(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        self._waiting, self._waiting_size = [], 0
        self.reservoir.add(rows, progress)
        if not self.has_summary:
            self._widen(*_extremes_of(rows))

    def _widen(self, lows: Array, highs: Array) -> None:
        self._lows, self._highs = np.minimum(self._lows, lows), np.maximum(self._highs, highs)


def _extremes_of(rows: Array) -> tuple[Array, Array]:
    """For each column. NumPy reduces long rows much faster than short ones."""
    channels = rows.shape[1]
    wide = rows.reshape(-1, channels * math.gcd(len(rows), 64))
    return wide.min(0).reshape(-1, channels).min(0), wide.max(0).reshape(-1, channels).max(0)


class Gathered(NamedTuple):
    """As `Observed`, by the numbers of tensors and layers."""

    path: str
    extremes: dict[int, Extremes]
    rows: dict[int, StoredRows]
    patches: dict[int, StoredRows]
    outputs: list[list[Array]] | None


class Observer:
    def __init__(
        self,
        file: ProbeFile,
        tensors: list[tuple[int, bool]],
        summaries: dict[int, int],
        windows: list[tuple[int, PatchShape]],
        lstms: list[Lstm],
        share: float,
        keeps_outputs: bool,
    ) -> None:
        """`summaries` has, for the number of each summary, that of its tensor."""
        self._summaries = summaries
        self._outputs: list[list[Array]] | None = [] if keeps_outputs else None
        self._lstms = LstmInsides(lstms)
        self._probe = Probe(file)
        rng = np.random.default_rng(0)
        self._tensors = [_Tensor(*tensor, int(share * _share(_VALUE_BUDGET, len(tensors))), rng) for tensor in tensors]
        for number in summaries.values():
            self._tensors[number].has_summary = True
        elements = _share(_PATCH_BUDGET, len(windows))
        self._layers = [
            _Reservoir(window, int(share * min(elements // window.width, _MAX_PATCHES)), rng) for _, window in windows
        ]
        self._readers: dict[int, list[_Reservoir]] = {}
        for (number, _), layer in zip(windows, self._layers, strict=True):
            self._readers.setdefault(number, []).append(layer)

    def observe(self, sample: Sample, with_patches: bool, progress: float) -> None:
        for number, x in self._lstms.among(self._probe.tensors(sample.signature, sample.load())):
            if x.size and number < len(self._tensors):
                self._tensors[number].add(x, progress)
            if number in self._summaries:
                self._tensors[self._summaries[number]].add_summary(x)
            for layer in self._readers.get(number, ()) if with_patches and x.size else ():
                layer.add(x, progress)
        if self._outputs is not None:
            self._outputs.append(self._probe.outputs())
            self._outputs = self._outputs if are_few_enough(self._outputs) else None

    def results(self, path: str) -> Gathered:
        extremes = {number: found for number, tensor in enumerate(self._tensors) if (found := tensor.extremes())}
        with writing_scratch_files(), open(path, "wb") as file:
            rows = {number: store_rows(file, self._tensors[number].reservoir.parts) for number in extremes}
            patches = {
                number: store_rows(file, layer.parts)
                for number, layer in enumerate(self._layers)
                if any(map(len, layer.parts)) and all(np.isfinite(part).all() for part in layer.parts)
            }
        return Gathered(path, extremes, rows, patches, self._outputs)


def _share(budget: tuple[int, int], count: int) -> int:
    return min(budget[0] // max(count, 1), budget[1])
