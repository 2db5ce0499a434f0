"""Compares the inner tensors of the quantized model with the float model's, to find the layers that add most noise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from tflite_exporter.base.garbage import collect_while_waiting
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.calibration.probe import write_probe
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.evaluation.comparer import Comparer, Form, Probes
from tflite_exporter.quantize.evaluation.folds import by_signature
from tflite_exporter.quantize.evaluation.measure import decibels
from tflite_exporter.quantize.evaluation.sections import has_integer_kernel, section_ends, sections
from tflite_exporter.quantize.modes import Candidate
from tflite_exporter.quantize.report import LayerError
from tflite_exporter.runtime.isolation import DEFAULT_SECONDS, InterpreterError
from tflite_exporter.runtime.pool import Pooled
from tflite_exporter.runtime.runner import threads_for
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.detection import is_detection
from tflite_exporter.schema.tflite.int4 import is_blockwise

# So many samples of each signature are compared.
_SAMPLES = 3


class Compared(NamedTuple):
    layers: list[LayerError]
    # If they were asked for: the float model's outputs for each sample, as they are stored.
    float_outputs: list[list[Array]]


class LayerComparison:
    def __init__(self, model: Model, float_path: str, path: str, xnnpack: bool) -> None:
        """The model was written to `float_path`. The names of the scratch files start with `path`."""
        self._model, self._float_path, self._path, self._xnnpack = model, float_path, path, xnnpack
        made = (value for node in model.nodes() if not is_detection(node) for value in node.outputs)
        real = (value for value in made if value.dtype is FLOAT32 and value.role is None)
        self._numbers = {value: number for number, value in enumerate(real)}

    def run(self, candidate: Candidate, samples: Sequence[Sample], wants_outputs: bool = False) -> Compared:
        """This runs the interpreter's own integer kernels, which `compare_outputs` leaves to XNNPACK.

        `wants_outputs` is for a model with one graph. The float model then runs on all samples, and not on a few.
        """
        if not samples:
            return Compared([], [])
        if ends := section_ends(self._model, _clones(candidate)):
            # Not every tensor can be handed from one interpreter to the next.
            with suppress(InterpreterError):
                return self._run_sections(candidate, samples, wants_outputs, ends)
        return self._run_sections(candidate, samples, wants_outputs, [])

    def _run_sections(
        self, candidate: Candidate, samples: Sequence[Sample], wants_outputs: bool, ends: Sequence[Node]
    ) -> Compared:
        few = [sample for group in by_signature(samples) for sample in group[:_SAMPLES]]
        others = samples[len(few) :] if wants_outputs else ()
        with Pooled(Comparer, few, others, threads_for(self._float_path), is_cut=bool(ends)) as comparer:
            comparer.seconds = DEFAULT_SECONDS * len(few)
            for probes in self._probes(candidate, ends):
                comparer.send(Comparer.compare, (probes,), {})
            collect_while_waiting()
            tallies = comparer.call(Comparer.tallies)
            outputs = comparer.call(Comparer.float_outputs) if wants_outputs else []
        found = {value: tallies[number] for value, number in self._numbers.items() if number in tallies}
        noise = {value: total.relative_noise for value, total in found.items() if total.signal}
        return Compared(_layer_errors(self._model, candidate, noise), outputs)

    def _probes(self, candidate: Candidate, ends: Sequence[Node]) -> Iterator[Probes]:
        """One section is written while the one before it runs, so two sets of files take turns."""
        clones = _clones(candidate)
        pairs = (pair for node, clone in clones.items() for pair in zip(node.outputs, clone.outputs, strict=True))
        counterparts = {old: new for old, new in pairs if old in self._numbers}
        # The interpreter's own kernel for int4 in blocks is a hundred times slower than XNNPACK's.
        has_blocks = any(is_blockwise(value) for node in candidate.model.nodes() for value in node.inputs)
        both = sections(self._model, set(ends)), sections(candidate.model, {clones[node] for node in ends})
        for index, (exact, quantized) in enumerate(zip(*both, strict=True)):
            numbers = {old: self._numbers[old] for old in exact.values if old in counterparts}
            watched = {exact.values[old]: number for old, number in numbers.items()}
            compared = {quantized.values[counterparts[old]]: number for old, number in numbers.items()}
            forms = {
                number: Form(counterparts[old].quantization, candidate.gains.get(old), old in candidate.saturating)
                for old, number in numbers.items()
            }
            path = f"{self._path}.{index % 2}"
            needs_xnnpack = has_blocks or not any(map(has_integer_kernel, quantized.model.nodes()))
            yield Probes(
                write_probe(exact.model, watched, f"{path}.float", self._xnnpack),
                write_probe(quantized.model, compared, path, self._xnnpack and needs_xnnpack),
                forms,
            )


def _clones(candidate: Candidate) -> dict[Node, Node]:
    return {node: clone for node, clone in candidate.rewriter.nodes.items() if clone.in_graph}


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
