"""Copies graphs and models. Constants are shared with the original, which stays as it is."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model


def clone_value(value: Value) -> Value:
    clone = value.type.new(value.name)
    clone.constant, clone.partial, clone.role = value.constant, value.partial, value.role
    return clone


class Cloner:
    """A subclass changes the copy by overriding the `build_` methods."""

    def __init__(self) -> None:
        # What takes the place of each graph, tensor and node, and the graph under construction.
        self.graphs: dict[Graph, Graph] = {}
        self.values: dict[Value, Value] = {}
        self.nodes: dict[Node, Node] = {}
        self.graph = Graph()

    def clone_model(self, model: Model) -> Model:
        self.graphs = {graph: Graph(graph.name) for graph in model.graphs()}
        for graph in self.graphs:
            self.clone_graph(graph)
        return model.with_graphs(self.graphs.__getitem__)

    def clone_graph(self, graph: Graph) -> Graph:
        """Outside `clone_model`, the copy shares the original's subgraphs."""
        self.graph = self.graphs.get(graph) or Graph(graph.name)
        self.graph.inputs = [self.values.setdefault(value, self.build_input(graph, value)) for value in graph.inputs]
        for node in graph:
            self.build_node(node)
        self.graph.outputs = [self.build_output(graph, index) for index in range(len(graph.outputs))]
        return self.graph

    def build_input(self, graph: Graph, value: Value) -> Value:
        return clone_value(value)

    def build_node(self, node: Node) -> None:
        self.replace(node, [self.operand(value) for value in node.inputs])

    def build_output(self, graph: Graph, index: int) -> Value:
        return self.operand(graph.outputs[index])

    def operand(self, value: Value) -> Value:
        if value not in self.values:
            self.values[value] = clone_value(value)
        return self.values[value]

    def replace(self, node: Node, inputs: Sequence[Value], outputs: Sequence[Value] = (), **changes: Any) -> None:
        """Append a copy of `node` on these inputs, perhaps with other outputs or attributes."""
        attrs = {name: self._attr(attr) for name, attr in node.attrs.items()} | changes
        clone = self.nodes[node] = copy.copy(node)
        Node.__init__(clone, node.op, inputs, outputs or map(clone_value, node.outputs), attrs, node.name)
        self.values.update(zip(node.outputs, self.graph.append(clone).outputs, strict=True))

    def _attr(self, attr: Any) -> Any:
        if type(attr) is Graph:
            return self.graphs.get(attr, attr)
        return tuple(map(self._attr, attr)) if type(attr) is tuple else attr
