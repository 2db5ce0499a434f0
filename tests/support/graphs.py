"""Looks at GraphDefs and runs them."""

from tflite_exporter.evaluator import Evaluator
from tflite_exporter.readers.frozen import read_frozen
from tflite_exporter.readers.selection import Selection


def outline(graph_def):
    return {node.name: f"{node.op}({', '.join(node.input)})" for node in graph_def.node}


def node_named(graph_def, name):
    return next(node for node in graph_def.node if node.name == name)


def evaluate(graph_def, feeds, *outputs):
    graph = read_frozen(graph_def, Selection(list(feeds), outputs)).signatures[0].graph
    return Evaluator().run(graph, list(feeds.values()))
