"""Copies a model through a builder. The original stays as it is."""

from __future__ import annotations

from tflite_exporter.graph.prune import prune
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.schema.ir.graph import Graph
from tflite_exporter.schema.ir.model import Model


def rebuild(graph: Graph, kind: type[Builder]) -> Graph:
    """A `Builder` inlines, infers, folds and decomposes; a `Lowerer` also lowers."""
    result = Graph(graph.name, [value.type.new(value.name) for value in graph.inputs])
    builder = kind(result)
    builder.trusts_sizes = isinstance(builder, Lowerer)
    result.outputs = builder.inline(graph, result.inputs)
    prune(result)
    return result


def rebuild_model(model: Model, kind: type[Builder]) -> Model:
    return model.with_graphs(lambda graph: rebuild(graph, kind))
