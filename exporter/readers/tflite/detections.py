"""Finds the results of detection operators in a file."""

from __future__ import annotations

from typing import NamedTuple

from tflite_exporter.readers.tflite.description import Parser
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.tflite.detection import DETECTION, detection_of_row

_COUNTS = ("max_detections", "max_classes_per_detection", "num_classes", "use_regular_nms")


class Rows(NamedTuple):
    """A row of the result means something only if its number is below what `count_tensor` holds."""

    numbers: Array
    count_tensor: int


def detection_options(payload: bytes) -> dict[str, int]:
    """The options that decide the sizes of the detection operator's results.

    As in the kernel, a missing one is 0. A damaged payload raises `ValueError`.
    """
    from flatbuffers import flexbuffers

    try:
        options = flexbuffers.GetRoot(payload).AsMap
        return {name: options[name].AsInt if name in options.Keys.Value else 0 for name in _COUNTS}
    except (AssertionError, KeyError, NotImplementedError) as error:
        raise ValueError(f"the options of {DETECTION} are not a map") from error


def detection_results(parser: Parser) -> dict[tuple[int, int], Rows]:
    """The valid rows of each result of a detection operator, by the indices of its subgraph and tensor."""
    if all(key.name != DETECTION for key in parser.keys if key.custom_code):
        return {}
    found: dict[tuple[int, int], Rows] = {}
    for index, subgraph in enumerate(parser.subgraphs):
        for operator in parser.items(subgraph, "Operators"):
            if parser.keys[operator.OpcodeIndex()].custom_code == DETECTION:
                *results, count = parser.items(operator, "Outputs")
                options = detection_options(parser.custom_options(operator))
                found |= {(index, tensor): Rows(detection_of_row(options), count) for tensor in results}
    return found
