"""Copies a model through a builder. The original stays as it is."""

from __future__ import annotations

import copy

from tflite_exporter.graph.prune import prune
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import has_effect
from tflite_exporter.schema.ir.graph import Graph, Value
from tflite_exporter.schema.ir.model import Model


def rebuild(graph: Graph, kind: type[Builder]) -> Graph:
    """A `Builder` inlines, infers, folds and decomposes; a `Lowerer` also lowers."""
    result = Graph(graph.name, [Value(value.dtype, value.shape, value.name) for value in graph.inputs])
    builder = kind(result)
    builder.trusts_sizes = isinstance(builder, Lowerer)
    result.outputs = builder.inline(graph, result.inputs)
    prune(result)
    return result


def rebuild_model(model: Model, kind: type[Builder]) -> Model:
    result = copy.copy(model)
    result.signatures = [signature._replace(graph=rebuild(signature.graph, kind)) for signature in model.signatures]
    result.initializer = model.initializer and rebuild(model.initializer, kind)
    return result


def remove_dead_nodes(graph: Graph) -> None:
    """Unlike `prune`, it leaves subgraphs and loop variables alone."""
    for node in reversed(list(graph)):
        if not any(value.uses for value in node.outputs) and not has_effect(node):
            node.remove()
