"""Compares the inner tensors of the quantized model with the float model's, to find the layers that add most noise."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.affine import span_of
from tflite_exporter.quantize.calibration.probe import Probe, ProbeFile, probe_without_copy, write_probe
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.evaluation.folds import by_signature
from tflite_exporter.quantize.evaluation.measure import Tally, decibels, tally
from tflite_exporter.quantize.modes import Candidate
from tflite_exporter.quantize.report import LayerError
from tflite_exporter.runtime.isolation import DEFAULT_SECONDS, Isolated
from tflite_exporter.runtime.runner import threads_for, to_stored
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Node, Quantization, Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.detection import is_detection
from tflite_exporter.schema.tflite.int4 import is_blockwise

# So many samples of each signature are compared.
_SAMPLES = 3


class LayerComparison(ExitStack):
    """It works in another process while the caller goes on. Use it in a `with` block."""

    def __init__(self, model: Model, path: str, xnnpack: bool) -> None:
        """The names of its scratch files start with `path`."""
        super().__init__()
        self._model, self._path, self._xnnpack = model, path, xnnpack
        made = (value for node in model.nodes() if not is_detection(node) for value in node.outputs)
        real = (value for value in made if value.dtype is FLOAT32 and value.role is None)
        self._numbers = {value: number for number, value in enumerate(real)}
        self._comparer: Isolated[_Comparer] | None = None
        self._is_comparing = False

    def start_float_file(self, path: str, first: Sample) -> None:
        """For a model with one graph: use the file that holds it, and run it on the first sample already."""
        probe = probe_without_copy(self._model, self._numbers, path, self._xnnpack)
        self._comparer = self.enter_context(Isolated(_Comparer, probe, first))

    def start(self, candidate: Candidate, samples: Sequence[Sample], wants_outputs: bool = False) -> None:
        """This runs the interpreter's own integer kernels, which `compare_outputs` leaves to XNNPACK.

        `wants_outputs` is for a model with one graph. The float model then runs on all samples, and not on a few.
        """
        if self._is_comparing or not samples:
            return
        comparer = self._started()
        pairs = [
            (old, new)
            for node, clone in candidate.rewriter.nodes.items()
            for old, new in zip(node.outputs, clone.outputs, strict=True)
            if old in self._numbers and clone.in_graph
        ]
        # A float16 model uses none of them. The kernel for int4 in blocks is a hundred times slower than XNNPACK's.
        operands = [value for node in candidate.model.nodes() for value in node.inputs]
        needs_xnnpack = any(map(is_blockwise, operands)) or not any(value.quantization for value in operands)
        watched = {new: self._numbers[old] for old, new in pairs}
        probe = write_probe(candidate.model, watched, self._path, self._xnnpack and needs_xnnpack)
        forms = {
            self._numbers[old]: _Form(new.quantization, candidate.gains.get(old), old in candidate.saturating)
            for old, new in pairs
        }
        few = [sample for group in by_signature(samples) for sample in group[:_SAMPLES]]
        comparer.send(_Comparer.compare, (probe, forms, few, samples[len(few) :] if wants_outputs else None), {})
        comparer.seconds = DEFAULT_SECONDS * len(few)
        self._is_comparing = True

    def results(self, candidate: Candidate) -> tuple[list[LayerError], list[list[Array]]]:
        """After `start`: the layers, and for each sample the float model's outputs as stored, if they were wanted."""
        if not self._is_comparing:
            return [], []
        tallies, outputs = self._started().receive()
        found = {value: tallies[number] for value, number in self._numbers.items() if number in tallies}
        noise = {value: total.relative_noise for value, total in found.items() if total.signal}
        return _layer_errors(self._model, candidate, noise), outputs

    def _started(self) -> Isolated[_Comparer]:
        if self._comparer is None:
            probe = write_probe(self._model, self._numbers, f"{self._path}.float", self._xnnpack)
            self._comparer = self.enter_context(Isolated(_Comparer, probe))
        return self._comparer


def _layer_errors(model: Model, candidate: Candidate, noise: dict[Value, float]) -> list[LayerError]:
    """`noise` is relative to the signal."""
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
            got = self.quantization.dequantize(got)
            if self.gain is not None:
                got /= self.gain
        return tally(exact, np.asarray(got), is_output=False)


class _Comparer:
    """Lives in the interpreter's process."""

    def __init__(self, exact: ProbeFile, first: Sample | None = None) -> None:
        self._threads = threads_for(exact.path)
        self._exact = Probe(exact, self._threads)
        self._first = first and list(self._exact.tensors(first.signature, first.load()))

    def compare(
        self, file: ProbeFile, forms: Mapping[int, _Form], samples: Sequence[Sample], others: Sequence[Sample] | None
    ) -> tuple[dict[int, Tally], list[list[Array]]]:
        """Unless `others` is None, the float model's outputs are returned too: for the samples, and then for those."""
        probe, tallies, outputs = Probe(file, self._threads), dict.fromkeys(forms, Tally()), []
        for sample in samples:
            entry, inputs = sample.signature, sample.load()
            tensors = self._exact.tensors(entry, inputs) if self._first is None else self._first
            self._first = None
            wanted = (numbered for numbered in tensors if numbered[0] in forms)
            pairs = zip(wanted, probe.tensors(entry, to_stored(file.entries[entry].info, inputs)), strict=False)
            # Once the two take different branches, or leave a loop at different times, nothing is comparable.
            for (number, exact), (_, got) in itertools.takewhile(lambda pair: pair[0][0] == pair[1][0], pairs):
                tallies[number] = tallies[number].plus(forms[number].compare(exact, got))
            if others is not None:
                outputs.append(self._exact.outputs())
        for sample in others or ():
            list(self._exact.tensors(sample.signature, sample.load()))
            outputs.append(self._exact.outputs())
        return tallies, outputs
