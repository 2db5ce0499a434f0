"""Keeps the XNNPACK of old releases out of the loops and conditionals whose inputs may be resized."""

from tflite_exporter.passes.workarounds.subgraph_results import add_run_time_size
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.writer.minimum_runtime import resizes_delegated_subgraph


def keep_subgraphs_resizable(model: Model) -> None:
    """The GPU delegate would refuse the result, so this is done only where such a release is asked for."""
    for node in list(filter(resizes_delegated_subgraph, model.nodes())):
        graph = node.subgraphs()[0]
        add_run_time_size(graph, graph.end)
