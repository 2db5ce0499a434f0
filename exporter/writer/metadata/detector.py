"""Finds the results of the detection operator among a model's outputs, and describes them."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.readers.tflite.end_metadata import DETECTOR_OUTPUTS, OPERATOR_BOXES
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.tflite.detection import is_detection
from tflite_exporter.writer.metadata.encoding import TensorMetadata
from tflite_exporter.writer.metadata.labels import PACKED_NAME

_BOXES, _CLASSES = 0, 1


class Detector:
    def __init__(self, node: Node, graph: Graph) -> None:
        self.options = node.attrs["options"]
        # For each output of the graph that is a result of the operator, which one it is.
        self.ports = {
            position: node.outputs.index(result)
            for position, result in enumerate(map(_before_clearing, graph.outputs))
            if result.producer is node
        }

    @property
    def gives_classes(self) -> bool:
        return _CLASSES in self.ports.values()

    def check_labels(self, labels: Sequence[str]) -> None:
        classes = self.options["num_classes"]
        if len(labels) != classes:
            raise ConverterError(
                f"there are {len(labels)} labels, but the detection operator has {classes} classes; give one for each"
                + (", and leave out the background, which has no number" if len(labels) == classes + 1 else "")
            )

    def output(self, position: int, has_labels: bool) -> TensorMetadata:
        port = self.ports[position]
        return TensorMetadata(
            DETECTOR_OUTPUTS[port],
            value_labels=PACKED_NAME if has_labels and port == _CLASSES else None,
            boxes=OPERATOR_BOXES if port == _BOXES else None,
        )


def find_detector(graph: Graph) -> Detector | None:
    """None unless the graph has exactly one detection operator."""
    nodes = list(filter(is_detection, graph))
    return Detector(nodes[0], graph) if len(nodes) == 1 else None


def _before_clearing(value: Value) -> Value:
    """Look through the SELECT_V2 that `clear-stale-detections` adds to zero the rows past the count."""
    selection = value.made_by("tfl.SELECT_V2")
    return selection.inputs[1] if selection else value
