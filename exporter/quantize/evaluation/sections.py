"""Cuts a model into sections that run one after another, so that an interpreter holds only one section's tensors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.registry import has_effect
from tflite_exporter.schema.ir.clone import Cloner, clone_value
from tflite_exporter.schema.ir.dims import initial_sizes
from tflite_exporter.schema.ir.dtypes import HANDLE_TYPES
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE, Model, Signature

_SECTION_BYTES = 2**24
# The tensors that cross a cut are kept for each sample, which must not take more memory than the cut saves.
_COPIES_AT_A_CUT = 4
_LARGE_PRODUCT_BYTES = 2**20


class Section(NamedTuple):
    """Its inputs are the outputs of the section before it. Those of the first and the last are the whole model's."""

    model: Model
    # Its copy of each tensor that its own nodes compute.
    values: Mapping[Value, Value]


def section_ends(model: Model, clones: Mapping[Node, Node]) -> list[Node]:
    """The nodes after which to cut, among those with `clones` in the quantized model.

    There are none if the model has subgraphs or state.
    """
    graph, *others = model.graphs()
    if others or any(map(has_effect, graph)) or any(map(_holds_state, graph.values())):
        return []
    ends, size, live, wanted = [], 0, _LiveValues(graph), _around_float_products(graph, clones)
    for node in graph:
        live.step_past(node)
        size += _byte_count((*(value for value in node.inputs if value.constant), *node.outputs))
        is_large = size >= _SECTION_BYTES and size >= _COPIES_AT_A_CUT * live.byte_count
        if (is_large or node in wanted) and node in clones and node.next is not graph.end:
            ends.append(node)
            size = 0
    return ends


def has_integer_kernel(node: Node) -> bool:
    """Whether it reads quantized weights or activations."""
    return any(value.quantization for value in node.inputs)


def sections(model: Model, ends: Collection[Node]) -> Iterator[Section]:
    """A model that is not cut is its own section."""
    if not ends:
        yield Section(model, {value: value for node in model.nodes() for value in node.outputs})
        return
    (graph,) = model.graphs()
    inputs, nodes, live = graph.inputs, [], _LiveValues(graph)
    for node in graph:
        live.step_past(node)
        nodes.append(node)
        if node in ends:
            yield _SectionCloner().section(inputs, nodes, list(live.values))
            inputs, nodes = list(live.values), []
    yield _SectionCloner().section(inputs, nodes, graph.outputs)


def _around_float_products(graph: Graph, clones: Mapping[Node, Node]) -> set[Node]:
    """Ends that part large products of two activations, as in attention, from the integer kernels around them.

    Such a section can run with XNNPACK, which is many times faster at them than the interpreter's own kernel.
    """
    ends = set()
    for is_integer, group in itertools.groupby(graph, lambda node: node in clones and has_integer_kernel(clones[node])):
        nodes = list(group)
        products = (node for node in nodes if traits(node).weights and node.inputs[1].constant is None)
        if not is_integer and any(_byte_count(node.outputs) >= _LARGE_PRODUCT_BYTES for node in products):
            ends |= {nodes[0].previous, nodes[-1]}
    return ends


class _LiveValues:
    """The tensors, but for weights, that exist and are still needed as a graph runs."""

    def __init__(self, graph: Graph) -> None:
        self._last_readers = {value: node for node in (*graph, graph.end) for value in node.inputs}
        # Each with its bytes.
        self.values: dict[Value, int] = {}
        self.byte_count = 0
        self._add(graph.inputs)

    def step_past(self, node: Node) -> None:
        self.byte_count -= sum(self.values.pop(x, 0) for x in node.inputs if self._last_readers[x] is node)
        if not _unpacks_weights(node):
            self._add(node.outputs)

    def _add(self, values: Iterable[Value]) -> None:
        added = {value: _byte_count([value]) for value in values if value in self._last_readers}
        self.values |= added
        self.byte_count += sum(added.values())


class _SectionCloner(Cloner):
    def section(self, inputs: Sequence[Value], nodes: Sequence[Node], outputs: Sequence[Value]) -> Section:
        self.values = {value: clone_value(value) for value in inputs}
        self.graph.inputs = [self.values[value] for value in inputs]
        for node in nodes:
            self.build_node(node)
        self.graph.outputs = [self.operand(value) for value in outputs]
        names = ([str(index) for index in range(len(ends))] for ends in (inputs, outputs))
        own = {value: self.values[value] for node in nodes for value in node.outputs}
        return Section(Model([Signature(DEFAULT_SIGNATURE, self.graph, *names)]), own)

    def operand(self, value: Value) -> Value:
        """Weights that an earlier section has unpacked are unpacked again, because XNNPACK needs them constant."""
        if value.producer is not None and value not in self.values:
            self.build_node(value.producer)
        return super().operand(value)


def _holds_state(value: Value) -> bool:
    return value.dtype in HANDLE_TYPES or value.role == "variable"


def _unpacks_weights(node: Node) -> bool:
    return node.op == "tfl.DEQUANTIZE" and node.inputs[0].constant is not None


def _byte_count(values: Iterable[Value]) -> int:
    return sum(math.prod(initial_sizes(value.shape or ())) * value.dtype.itemsize for value in values)
