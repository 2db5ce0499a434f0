"""What the float model's tensors hold on the calibration data, gathered in bounded memory."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tflite_exporter.base.progress import report_progress
from tflite_exporter.base.quantization import Settings
from tflite_exporter.operators.composites.lstm import CELL_STATE, LSTM
from tflite_exporter.operators.core.builtin import Product, product_of
from tflite_exporter.quantize.calibration.lstm_insides import Lstm, LstmInsides
from tflite_exporter.quantize.calibration.moments import Moments, gather_moments
from tflite_exporter.quantize.calibration.probe import Probe, ProbeFile, write_probe
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.kernels import ACTIVATION_TYPES
from tflite_exporter.quantize.patches import PatchShape, patch_shape_of
from tflite_exporter.runtime.background import Background, fits_twice
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model

# The elements that are kept: (for the whole model, for one tensor or layer). They also bound the time of rounding.
_VALUE_BUDGET = (2**23, 2**17)
_PATCH_BUDGET = (2**24, 2**21)
_MAX_PATCHES = 2**13
# Small tensors, as in loops, are gathered up to this size before they are looked at.
_BATCH_ELEMENTS = 2**14


class Spread(NamedTuple):
    """A tensor's values. Its channels are the last axis, or are all one if the size of that is unknown."""

    lows: Array
    highs: Array
    # A random choice of the `seen` rows of channels that were seen.
    rows: Array
    seen: int
    # The least of the maxima along the last axis, for a tensor that a softmax reads.
    least_peak: float


class Statistics(NamedTuple):
    spreads: Mapping[Value, Spread] = {}
    # A random choice of what each layer multiplies by its weights.
    patches: Mapping[Node, Array] = {}
    # Of all that dense layers multiply by their weights. Rounding to int4 needs more than a random choice.
    moments: Mapping[Value, Moments] = {}


def observe(
    model: Model,
    parts: Sequence[Sequence[Sample]],
    held_out: Sequence[Sample],
    settings: Settings,
    path: str,
    total: int,
) -> list[Statistics]:
    """Those of each part of the samples. Each part gets its share of the memory that a `total` of samples have.

    Samples that are `held_out` give no patches. Only modes with integer activations gather ranges.
    """
    made = [v for graph in model.graphs() for v in (*graph.inputs, *(v for node in graph for v in node.outputs))]
    layers = [(node, window) for node in model.nodes() if (window := patch_shape_of(node))]
    layers = [(node, window) for node, window in layers if node.inputs[0].dtype is FLOAT32]
    made = [value for value in made if value.dtype is FLOAT32 and value.role is None]
    lstms = [node for node in model.nodes() if node.op == LSTM and settings.mode == "int8"]
    values = [*made, *(node.inputs[CELL_STATE] for node in lstms)] if settings.mode in ACTIVATION_TYPES else []
    watched = {v: number for number, v in enumerate(dict.fromkeys([*values, *(n.inputs[0] for n, _ in layers)]))}
    tensors = [(_channels(value), any(node.kind == "SOFTMAX" for node, _ in value.uses)) for value in values]
    windows = [(watched[node.inputs[0]], window) for node, window in layers]
    insides = [Lstm.of(node, watched, factors) for factors, node in enumerate(lstms, len(watched))]
    for node, lstm in zip(lstms, insides, strict=True):
        layers.append((node, PatchShape(lstm.weights.shape[1])))
        windows.append((lstm.factors, layers[-1][1]))
    probe = write_probe(model, {v: number for v, number in watched.items() if v.role is None}, path, settings.xnnpack)

    def gather(samples: Sequence[Sample]) -> tuple[list[Spread | None], list[Array]]:
        with Isolated(_Observer, probe, tensors, windows, insides, len(samples) / total) as observer:
            for done, sample in enumerate(samples):
                report_progress("Calibrating", done, len(samples))
                try:
                    observer.call(_Observer.observe, sample, sample not in held_out, (done + 1) / len(samples))
                except InterpreterError as error:
                    raise ConverterError(f"{sample.origin}: the float model cannot run on it: {error}") from error
            return observer.call(_Observer.results)

    # The two processes get about as many samples.
    totals = list(itertools.accumulate(map(len, parts)))
    half = 1 + min(range(len(parts)), key=lambda at: abs(2 * totals[at] - totals[-1]))
    with Background(lambda: list(map(gather, parts[half:])), half < len(parts) and fits_twice(path)) as second_half:
        gathered = [*map(gather, parts[:half]), *second_half.result()]
    dense = [node for node, _ in layers if settings.mode == "int4" and product_of(node) is Product.DENSE]
    return [
        Statistics(
            {value: spread for value, spread in zip(values, spreads, strict=True) if spread is not None},
            {node: x for (node, _), x in zip(layers, patches, strict=True) if len(x) and np.isfinite(x).all()},
            gather_moments(model, dense, [x for x in part if x not in held_out], path, settings.xnnpack),
        )
        for part, (spreads, patches) in zip(parts, gathered, strict=True)
    ]


def _channels(value: Value) -> int:
    return value.shape[-1] if value.shape and isinstance(value.shape[-1], int) and value.shape[-1] else 1


class _Reservoir:
    """Keeps every row with the same chance, which it halves whenever the rows no longer fit."""

    def __init__(self, window: PatchShape, capacity: int, rng: np.random.Generator) -> None:
        self._window = window
        self._capacity = max(capacity, 4)
        self._rng = rng
        self._chance = 1.0
        self._parts = [np.zeros((0, window.width), np.float32)]
        self._kept = self.seen = 0

    def add(self, x: Array, progress: float) -> None:
        """`progress` is the share of all samples that has been run, from which the rows to come are guessed."""
        count = self._window.count(x)
        if not self.seen:
            self._chance = min(0.9 * self._capacity * progress / max(count, 1), 1.0)
        self.seen += count
        while self._kept + count * self._chance > self._capacity:
            rows = self.rows()
            self._parts = [rows[self._rng.permutation(len(rows))[: len(rows) // 2]]]
            self._kept, self._chance = len(rows) // 2, self._chance / 2
        chosen = np.flatnonzero(self._rng.random(count, np.float32) < self._chance)
        if chosen.size:
            self._parts.append(self._window.patches(x, chosen))
            self._kept += chosen.size

    def rows(self) -> Array:
        self._parts = [np.concatenate(self._parts)]
        return self._parts[0]


class _Tensor:
    def __init__(self, channels: int, peaks: bool, elements: int, rng: np.random.Generator) -> None:
        self._channels = channels
        self._peaks = peaks
        self._reservoir = _Reservoir(PatchShape(channels), elements // channels, rng)
        self._lows, self._highs = np.full(channels, np.inf, np.float32), np.full(channels, -np.inf, np.float32)
        self._least_peak = np.inf
        self._waiting: list[Array] = []
        self._waiting_size = 0

    def add(self, x: Array, progress: float) -> None:
        if self._peaks:
            self._least_peak = min(self._least_peak, float(x.max(-1).min()))
        # The next run overwrites `x`.
        self._waiting.append((x if x.size >= _BATCH_ELEMENTS else x.copy()).reshape(-1, self._channels))
        self._waiting_size += x.size
        if self._waiting_size >= _BATCH_ELEMENTS:
            self._flush(progress)

    def spread(self) -> Spread | None:
        if self._waiting:
            self._flush(1.0)
        if not self._reservoir.seen:
            return None
        return Spread(self._lows, self._highs, self._reservoir.rows(), self._reservoir.seen, self._least_peak)

    def _flush(self, progress: float) -> None:
        rows = np.concatenate(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        self._waiting, self._waiting_size = [], 0
        self._reservoir.add(rows, progress)
        # NumPy reduces long rows much faster than short ones.
        wide = rows.reshape(-1, self._channels * np.gcd(len(rows), 16))
        self._lows = np.minimum(self._lows, wide.min(0).reshape(-1, self._channels).min(0))
        self._highs = np.maximum(self._highs, wide.max(0).reshape(-1, self._channels).max(0))


class _Observer:
    """Lives in the interpreter's process."""

    def __init__(
        self,
        file: ProbeFile,
        tensors: list[tuple[int, bool]],
        windows: list[tuple[int, PatchShape]],
        lstms: list[Lstm],
        share: float,
    ) -> None:
        self._lstms = LstmInsides(lstms)
        self._probe = Probe(file)
        rng = np.random.default_rng(0)
        self._tensors = [_Tensor(*tensor, int(share * _share(_VALUE_BUDGET, len(tensors))), rng) for tensor in tensors]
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
            for layer in self._readers.get(number, ()) if with_patches and x.size else ():
                layer.add(x, progress)

    def results(self) -> tuple[list[Spread | None], list[Array]]:
        return [tensor.spread() for tensor in self._tensors], [layer.rows() for layer in self._layers]


def _share(budget: tuple[int, int], count: int) -> int:
    return min(budget[0] // max(count, 1), budget[1])
