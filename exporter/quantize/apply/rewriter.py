"""Builds a quantized copy of a model. The float model stays as it is."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from tflite_exporter.graph.specialise import remove_dead_nodes
from tflite_exporter.quantize.affine import to_integers
from tflite_exporter.quantize.calibration.probe import twin_of
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import FLOAT32, DType
from tflite_exporter.schema.ir.graph import Graph, Node, Quantization, Value
from tflite_exporter.schema.ir.model import Model


def constant_value(constant: Constant, quantization: Quantization | None, name: str = "") -> Value:
    value = Value.of(constant, name)
    value.quantization = quantization
    return value


def stored_like(value: Value, dtype: DType, quantization: Quantization | None, name: str = "") -> Value:
    stored = Value(dtype, value.shape, name)
    stored.quantization = quantization
    return stored


class Rewriter:
    """As it is, it copies. Subclasses override the three `build_` methods."""

    def __init__(self, source: Model) -> None:
        self._source = source
        self._graphs = {graph: Graph(graph.name) for graph in source.graphs()}
        self._graph = Graph()
        self._forms: dict[object, Value] = {}
        # For each tensor that the source computes, the one that takes its place, which may be quantized.
        self.made: dict[Value, Value] = {}
        # The node that takes each node's place.
        self.nodes: dict[Node, Node] = {}

    def rewrite(self) -> Model:
        for graph, twin in self._graphs.items():
            self._graph, self._forms = twin, {}
            self._graph.inputs = [self.build_input(graph, value) for value in graph.inputs]
            for node in graph:
                self.build_node(node)
            self._graph.outputs = [self.build_output(graph, index) for index in range(len(graph.outputs))]
            remove_dead_nodes(self._graph)
        model = copy.copy(self._source)
        model.signatures = [signature._replace(graph=self._graphs[signature.graph]) for signature in model.signatures]
        model.initializer = model.initializer and self._graphs[model.initializer]
        model.warnings = list(model.warnings)
        return model

    def build_input(self, graph: Graph, value: Value) -> Value:
        return self.made.setdefault(value, twin_of(value))

    def build_node(self, node: Node) -> None:
        self.replace(node, [self.plain(value) for value in node.inputs])

    def build_output(self, graph: Graph, index: int) -> Value:
        return self.plain(graph.outputs[index])

    def replace(self, node: Node, inputs: Sequence[Value], outputs: Sequence[Value] = (), **options: Any) -> None:
        outputs = outputs or [twin_of(value) for value in node.outputs]
        attrs = {name: self._graphs[attr] if type(attr) is Graph else attr for name, attr in node.attrs.items()}
        self.nodes[node] = self._graph.append(Node(node.op, inputs, outputs, {**attrs, **options}, node.name))
        self.made.update(zip(node.outputs, outputs, strict=True))

    def plain(self, value: Value) -> Value:
        """The value in the type that it has in the source."""
        if value.constant is not None:
            return self._forms.setdefault(value, twin_of(value))
        made = self.made[value]
        return made if made.dtype is value.dtype else self.converted(made, FLOAT32, None)

    def quantized(self, value: Value, dtype: DType, quantization: Quantization) -> Value:
        if value.constant is None:
            return self.converted(self.made[value], dtype, quantization)
        key = (value, dtype, quantization)
        if key not in self._forms:
            integers = to_integers(value.array, quantization.scales[0], quantization.zero_points[0], dtype)
            self._forms[key] = constant_value(Constant.of(integers, dtype), quantization, value.name)
        return self._forms[key]

    def converted(self, made: Value, dtype: DType, quantization: Quantization | None) -> Value:
        """A tensor of the copy in another type or scale. Each conversion is built once."""
        if made.dtype is dtype and made.quantization == quantization:
            return made
        key = (made, dtype, quantization)
        if key not in self._forms:
            self._forms[key] = stored_like(made, dtype, quantization)
            self._graph.append(
                Node("tfl.QUANTIZE" if quantization else "tfl.DEQUANTIZE", [made], [self._forms[key]], {})
            )
        return self._forms[key]
