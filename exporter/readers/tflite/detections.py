"""Finds the results of detection operators in a file."""

from __future__ import annotations

from typing import NamedTuple

from tflite_exporter.readers.tflite.description import Parser
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.tflite.detection import DETECTION, detection_of_row


class Rows(NamedTuple):
    """A row of the result means something only if its number is below what `count_tensor` holds."""

    numbers: Array
    count_tensor: int


def detection_results(parser: Parser) -> dict[tuple[int, int], Rows]:
    """By subgraph and tensor."""
    if all(key.name != DETECTION for key in parser.keys if key.custom_code):
        return {}
    from flatbuffers import flexbuffers

    found: dict[tuple[int, int], Rows] = {}
    for index, subgraph in enumerate(parser.subgraphs):
        for operator in parser.items(subgraph, "Operators"):
            if parser.keys[operator.OpcodeIndex()].custom_code == DETECTION:
                *results, count = parser.items(operator, "Outputs")
                options = flexbuffers.Loads(bytes(parser.items(operator, "CustomOptions")))
                found |= {(index, tensor): Rows(detection_of_row(options), count) for tensor in results}
    return found
