"""Runs the quantized model beside the float one, and sums up how they differ."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from tflite_exporter.operators.support.precision import CACHED_ELEMENTS
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.affine import span_of
from tflite_exporter.quantize.calibration.probe import Probe, ProbeFile, entries_of, write_probe
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.detections import DetectionPairing
from tflite_exporter.quantize.evaluation.float_outputs import FloatOutputs
from tflite_exporter.quantize.modes import Candidate
from tflite_exporter.quantize.report import MAX_SNR, LayerError
from tflite_exporter.runtime.isolation import Isolated
from tflite_exporter.runtime.runner import Runner, threads_for, to_stored
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Node, Quantization
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.detection import is_detection
from tflite_exporter.schema.tflite.int4 import is_blockwise

# A piece's sum of squares is taken in float32, which is much faster, if it lies this far from underflow and overflow.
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
    for start in range(0, exact.size, CACHED_ELEMENTS):
        piece = exact[start : start + CACHED_ELEMENTS]
        signal += _power(piece)
        noise += _power(got[start : start + CACHED_ELEMENTS] - piece)
    return signal, noise


def _power(x: Array) -> float:
    flat = np.reshape(np.abs(x) if x.dtype.kind == "c" else x, -1)
    if flat.dtype == np.float32 and flat.size == CACHED_ELEMENTS:
        power = float(np.einsum("i,i->", flat, flat))
        if _SAFE_POWERS[0] < power < _SAFE_POWERS[1]:
            return power
    return float(np.einsum("i,i->", flat, flat, dtype=np.float64))


def compare_outputs(exact: FloatOutputs, path: str, samples: Sequence[Sample]) -> list[list[Tally]]:
    """For each sample, a tally for each output of its signature."""
    pairs = itertools.zip_longest(samples, exact.of(samples) or ())
    with Isolated(_OutputComparer, exact.path, path, exact.xnnpack) as comparer:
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


def compare_layers(
    model: Model, candidate: Candidate, samples: Sequence[Sample], path: str, xnnpack: bool
) -> list[LayerError]:
    """This runs the interpreter's own integer kernels, which `compare_outputs` leaves to XNNPACK."""
    pairs = [
        (old, new)
        for node, clone in candidate.rewriter.nodes.items()
        for old, new in zip(node.outputs, clone.outputs, strict=True)
        if old.dtype is FLOAT32 and old.role is None and clone.in_graph and not is_detection(node)
    ]
    exact = write_probe(model, {old: number for number, (old, _) in enumerate(pairs)}, f"{path}.float", xnnpack)
    # A float16 model uses none of them. The kernel for int4 in blocks is a hundred times slower than XNNPACK's.
    operands = [value for node in candidate.model.nodes() for value in node.inputs]
    delegated = xnnpack and (any(map(is_blockwise, operands)) or not any(value.quantization for value in operands))
    probe = write_probe(candidate.model, {new: number for number, (_, new) in enumerate(pairs)}, path, delegated)
    forms = [_Form(new.quantization, candidate.gains.get(old), old in candidate.saturating) for old, new in pairs]
    with Isolated(_LayerComparer, exact, probe, forms) as comparer:
        for sample in samples:
            comparer.call(_LayerComparer.compare, sample)
        tallies = comparer.call(_LayerComparer.results)
    noise = {old: found.relative_noise for (old, _), found in zip(pairs, tallies, strict=True) if found.signal}
    layers = []
    for node in model.nodes():
        inherited = max((noise.get(value, 0.0) for value in node.inputs), default=0.0)
        measured = [noise[value] for value in node.outputs if value in noise]
        clone = candidate.rewriter.nodes.get(node)
        if clone is None:
            noise.update(dict.fromkeys(node.outputs, inherited))
        elif measured and not node.subgraphs() and (not kernels.shares_scale(node) or _constant_bytes(node)):
            figures = decibels(max(measured)), decibels(max(measured) - inherited)
            layers.append(LayerError(node.name, node.kind, *figures, _constant_bytes(node), _constant_bytes(clone)))
    return layers


def _constant_bytes(node: Node) -> int:
    """Those of real numbers, in whatever form they are stored."""
    stored = [made.inputs[0] if (made := value.made_by("tfl.DEQUANTIZE")) else value for value in node.inputs]
    constants = [x.constant for x in stored if x.dtype.is_float or x.quantization or is_blockwise(x)]
    return sum(constant.byte_count for constant in constants if constant is not None)


class _Form(NamedTuple):
    quantization: Quantization | None
    gain: Array | None
    saturates: bool

    def compare(self, exact: Array, got: Array) -> Tally:
        gain = 1 if self.gain is None else self.gain
        if self.quantization is not None:
            if self.saturates:
                low, high = span_of(self.quantization, dtypes.from_numpy(got.dtype))
                exact = exact.clip(low / gain, high / gain)
            got = self.quantization.dequantize(got) / gain
        return tally(exact, np.asarray(got), is_output=False)


class _LayerComparer:
    def __init__(self, exact: ProbeFile, probe: ProbeFile, forms: list[_Form]) -> None:
        threads = threads_for(exact.path)
        self._exact, self._quantized, self._entries = Probe(exact, threads), Probe(probe, threads), probe.entries
        self._forms = forms
        self._tallies = [Tally()] * len(forms)

    def compare(self, sample: Sample) -> None:
        entry, inputs = sample.signature, sample.load()
        stored = to_stored(self._entries[entry].info, inputs)
        pairs = zip(self._exact.tensors(entry, inputs), self._quantized.tensors(entry, stored), strict=False)
        # Once the two take different branches, or leave a loop at different times, nothing is comparable.
        for (number, exact), (_, got) in itertools.takewhile(lambda pair: pair[0][0] == pair[1][0], pairs):
            self._tallies[number] = self._tallies[number].plus(self._forms[number].compare(exact, got))

    def results(self) -> list[Tally]:
        return self._tallies
