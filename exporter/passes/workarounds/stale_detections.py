"""The detection operator leaves stale memory in the rows past its count, which must not reach another operator."""

from __future__ import annotations

from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.schema.ir.graph import Graph, Node
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.detection import detection_of_row, is_detection


def clear_stale_detections(model: Model) -> None:
    signatures = [signature.graph for signature in model.signatures]
    for graph in model.graphs():
        for node in graph:
            if is_detection(node):
                _clear(graph, node, app_has_count=graph in signatures and node.outputs[-1] in graph.outputs)


def _clear(graph: Graph, node: Node, app_has_count: bool) -> None:
    """An app that is given the count knows which rows to read, so outputs then stay as they are."""
    *results, count = node.outputs
    b = Lowerer(graph)
    b.move_before(node.next)
    b.scope = node.name
    for result in results:
        uses = [(reader, index) for reader, index in result.uses if not (app_has_count and reader is graph.end)]
        if uses:
            numbers = detection_of_row(node.attrs["options"]).reshape(1, -1, *[1] * (result.rank - 2))
            cleared = b.tf.SelectV2(b.tf.Less(numbers, count), result, 0.0)
            cleared.name, result.name = result.name, ""
            for reader, index in uses:
                reader.set_input(index, cleared)
