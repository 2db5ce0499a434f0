"""Looks at GraphDefs and runs them."""

from tflite_exporter.base.selection import Selection
from tflite_exporter.graph.evaluate import Evaluator
from tflite_exporter.readers.tensorflow.frozen import read_frozen


def outline(graph_def):
    return {node.name: f"{node.op}({', '.join(node.input)})" for node in graph_def.node}


def node_named(graph_def, name):
    return next(node for node in graph_def.node if node.name == name)


def evaluate(graph_def, feeds, *outputs):
    graph = read_frozen(graph_def, Selection(list(feeds), outputs)).signatures[0].graph
    return Evaluator().run(graph, list(feeds.values()))
