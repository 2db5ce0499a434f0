"""Builds graphs directly, with a builder, for the tests of passes."""

from collections import Counter

from support import as_array
from tflite_exporter.graph.prune import prune
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Graph, Value, as_values
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE, Model, Signature


def model_of(build, *inputs, builder=Lowerer):
    """`build(b, *values)` returns the outputs. An input is an example or a value."""
    values = [
        x if isinstance(x, Value) else Value(dtypes.from_numpy(as_array(x).dtype), as_array(x).shape) for x in inputs
    ]
    graph = Graph("main", values)
    graph.outputs = as_values(build(builder(graph), *values))
    prune(graph)
    names = [[f"{end}{index}" for index in range(len(ends))] for end, ends in (("x", values), ("y", graph.outputs))]
    return Model([Signature(DEFAULT_SIGNATURE, graph, *names)])


def kinds(model):
    return Counter(node.kind for node in model.nodes())
