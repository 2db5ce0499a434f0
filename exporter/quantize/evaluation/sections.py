"""Cuts a model into sections that run one after another, so that an interpreter holds only one section's tensors."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.operators.core.registry import has_effect
from tflite_exporter.schema.ir.clone import Cloner, clone_value
from tflite_exporter.schema.ir.dims import initial_sizes
from tflite_exporter.schema.ir.dtypes import HANDLE_TYPES
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE, Model, Signature

_SECTION_BYTES = 2**24


class Section(NamedTuple):
    """Its inputs are the outputs of the section before it. Those of the first and the last are the whole model's."""

    model: Model
    # Its copy of each tensor that its own nodes compute.
    values: Mapping[Value, Value]


def section_ends(model: Model, allowed: Collection[Node]) -> list[Node]:
    """Those `allowed` nodes after which to cut. There are none if the model has subgraphs or state."""
    graph, *others = model.graphs()
    if others or any(map(has_effect, graph)) or any(map(_holds_state, graph.values())):
        return []
    ends, size = [], 0
    for node in list(graph)[:-1]:
        size += sum(map(_byte_count, (*(value for value in node.inputs if value.constant), *node.outputs)))
        if size >= _SECTION_BYTES and node in allowed:
            ends.append(node)
            size = 0
    return ends


def sections(model: Model, ends: Collection[Node]) -> Iterator[Section]:
    """A model that is not cut is its own section."""
    if not ends:
        yield Section(model, {value: value for node in model.nodes() for value in node.outputs})
        return
    (graph,) = model.graphs()
    nodes = [*graph, graph.end]
    last_read = {value: index for index, node in enumerate(nodes) for value in node.inputs}
    start, inputs = 0, graph.inputs
    for stop in (index + 1 for index, node in enumerate(nodes) if node in ends):
        made = (value for node in nodes[start:stop] if not _unpacks_weights(node) for value in node.outputs)
        outputs = [value for value in (*inputs, *made) if last_read.get(value, 0) >= stop]
        yield _SectionCloner().section(inputs, nodes[start:stop], outputs)
        start, inputs = stop, outputs
    yield _SectionCloner().section(inputs, nodes[start:-1], graph.outputs)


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


def _byte_count(value: Value) -> int:
    return math.prod(initial_sizes(value.shape or ())) * value.dtype.numpy.itemsize
