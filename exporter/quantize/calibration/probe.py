"""A copy of a model that shows its inner tensors, those in loops and branches too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.base.scratch import writing_scratch_files
from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.readers.tflite.description import Parser, SignatureInfo, TensorInfo, parse_file
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.ir.clone import Cloner
from tflite_exporter.schema.ir.dtypes import HANDLE_TYPES, Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.writer.flatbuffer import overwrite_model

# A loop that ends by a change of state may not end when it is run a second time.
_MAX_ITERATIONS = 2000
_MAX_KEPT_BYTES = 2**25


class _ControlFlow(NamedTuple):
    """A WHILE with its condition and body, or an IF with its branches. An input is a tensor's position, or constant."""

    loop: bool
    graphs: tuple[int, int]
    inputs: list[int | Array]


class _Entry(NamedTuple):
    """Positions count through the inputs, and then the outputs, of the graph's copy."""

    info: SignatureInfo
    watched: list[tuple[int, int]]
    results: list[int | Array]
    calls: list[_ControlFlow]


class ProbeFile(NamedTuple):
    path: str
    entries: list[_Entry]
    xnnpack: bool


def entries_of(path: str) -> list[SignatureInfo]:
    """One for each signature of the model that was written there, in its order, without the aliases."""
    by_subgraph = {entry.subgraph: entry for entry in parse_file(path, Parser.signatures)}
    return [by_subgraph[subgraph] for subgraph in sorted(by_subgraph)]


def gives_outputs(model: Model) -> bool:
    """Whether its probe's outputs are its own. A probe runs loops and branches twice, which may change a state."""
    return not any(node.subgraphs() for node in model.nodes())


def real_outputs(path: str, samples: Sequence[Sample], stored: Sequence[Sequence[Array]]) -> list[list[Array]]:
    """A probe's outputs for each sample, dequantized as those of the model's file at `path` are."""
    entries = entries_of(path)
    infos = (entries[sample.signature].outputs for sample in samples)
    return [list(map(TensorInfo.real, *pair)) for pair in zip(infos, stored, strict=True)]


def are_few_enough(outputs: Iterable[Iterable[Array]]) -> bool:
    """Whether the outputs for a list of samples may stay in memory. Larger ones are computed for each comparison."""
    return sum(array.nbytes for arrays in outputs for array in arrays) <= _MAX_KEPT_BYTES


def write_probe(model: Model, watched: Mapping[Value, int], path: str, xnnpack: bool) -> ProbeFile:
    """Every graph becomes a signature whose outputs include its `watched` tensors, which are known by number.

    No interpreter may still be using an earlier probe at `path`.
    """
    graphs = [graph for graph in model.graphs() if graph is not model.initializer]
    numbers = {graph: number for number, graph in enumerate(graphs)}
    signatures, parts = [], []
    for graph in graphs:
        # Python cannot hand a resource to a subgraph.
        callers = [
            (node, node.subgraphs()) for node in graph if traits(node).subgraphs and not _has_handles(node.inputs)
        ]
        made = [*graph.inputs, *(value for node in graph for value in node.outputs)]
        needed = {*graph.outputs, *(value for node, _ in callers for value in node.inputs)}
        shown = [value for value in made[len(graph.inputs) :] if value in watched or value in needed]
        places = {value: place for place, value in enumerate((*graph.inputs, *shown))}
        calls = [
            _ControlFlow(node.kind == "WHILE", (numbers[pair[0]], numbers[pair[1]]), _places(node.inputs, places))
            for node, pair in callers
        ]
        parts.append(([(watched[v], places[v]) for v in made if v in watched], _places(graph.outputs, places), calls))
        labels = [f"{place:06}" for place in places.values()]
        count = len(graph.inputs)
        cloner = Cloner()
        clone = cloner.clone_graph(graph)
        clone.outputs = [cloner.values[value] for value in shown]
        signatures.append(Signature(f"{numbers[graph]:06}", clone, labels[:count], labels[count:]))
    with writing_scratch_files():
        overwrite_model(Model(signatures, model.initializer), path)
    infos = entries_of(path)
    return ProbeFile(path, [_Entry(info, *part) for info, part in zip(infos, parts, strict=True)], xnnpack)


def _has_handles(values: Iterable[Value]) -> bool:
    return any(value.dtype in HANDLE_TYPES for value in values)


def _places(values: Iterable[Value], places: Mapping[Value, int]) -> list[int | Array]:
    return [value.array if value.constant is not None else places[value] for value in values]


class Probe:
    """Runs a `ProbeFile`, inside an `Isolated`.

    The interpreter keeps nothing of a loop's iterations, so each loop is run again from here, step by step.
    """

    def __init__(self, file: ProbeFile, threads: int = 1) -> None:
        self._entries = file.entries
        self._runner = Runner(file.path, file.xnnpack, threads=threads)
        self._results: list[Array] = []
        # Replaying a loop runs the interpreter again while earlier results are still needed.
        self._copies = any(entry.calls for entry in file.entries)

    def tensors(self, signature: int, inputs: Sequence[Array]) -> Iterator[tuple[int, Array]]:
        """Run it. Each watched tensor's number and content, as often as it is computed, valid until the next run."""
        return self._watched(self._run(signature, inputs))

    def outputs(self) -> list[Array]:
        """Those of the last call, as they are stored, for a model that `gives_outputs`."""
        return [array.copy() for array in self._results]

    def _watched(self, first: tuple[_Entry, list[Array]]) -> Iterator[tuple[int, Array]]:
        pending = [iter([first])]
        while pending:
            step = next(pending[-1], None)
            if step is None:
                pending.pop()
                continue
            entry, arrays = step
            yield from ((number, arrays[place]) for number, place in entry.watched)
            pending += [self._replay(call, _picked(call.inputs, arrays)) for call in reversed(entry.calls)]

    def _run(self, graph: int, inputs: Sequence[Array]) -> tuple[_Entry, list[Array]]:
        entry = self._entries[graph]
        arrays = [*inputs, *self._runner.run(entry.info, inputs, self._copies)]
        self._results = _picked(entry.results, arrays)
        return entry, arrays

    def _replay(self, call: _ControlFlow, inputs: list[Array]) -> Iterator[tuple[_Entry, list[Array]]]:
        if not call.loop:
            yield self._run(call.graphs[0 if inputs[0].all() else 1], inputs[1:])
            return
        for _ in range(_MAX_ITERATIONS):
            entry, arrays = self._run(call.graphs[0], inputs)
            yield entry, arrays
            if not _picked(entry.results, arrays)[0].all():
                return
            entry, arrays = self._run(call.graphs[1], inputs)
            yield entry, arrays
            inputs = _picked(entry.results, arrays)


def _picked(places: Iterable[int | Array], arrays: Sequence[Array]) -> list[Array]:
    return [arrays[place] if isinstance(place, int) else place for place in places]
