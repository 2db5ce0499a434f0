"""What a transform knows besides the graph."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.readers.tensorflow.node_index import Endpoint, NodeIndex, parse_endpoint
from tflite_exporter.schema.errors import ConverterError


class TransformContext:
    """The names of the graph's input and output tensors. A transform that renames one updates the list."""

    def __init__(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self.inputs = list(inputs)
        self.outputs = list(outputs)
        self.warnings: list[str] = []


def feeds_of(context: TransformContext, index: NodeIndex) -> list[Endpoint]:
    return [index.lookup(name, "input") for name in context.inputs]


def fetches_of(context: TransformContext, index: NodeIndex) -> list[Endpoint]:
    if not context.outputs:
        raise ConverterError("no node looks like an output of the graph; name the outputs with --outputs")
    return [index.lookup(name, "output") for name in context.outputs]


def input_nodes(context: TransformContext) -> set[str]:
    return {parse_endpoint(name).node for name in context.inputs}


def end_nodes(context: TransformContext) -> set[str]:
    """The nodes that the user feeds or fetches, which must keep their names and their meaning."""
    return {parse_endpoint(name).node for name in (*context.inputs, *context.outputs)}
