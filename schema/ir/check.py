"""The invariants that every graph has, in any dialect and at any stage."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_exporter.schema.ir.graph import Graph, Node, Value


def structural_faults(graph: Graph) -> Iterator[str]:
    nodes = {*graph, graph.end}
    defined = set(graph.inputs)
    if len(defined) != len(graph.inputs) or any(value.producer or value.constant for value in defined):
        yield "an input of the graph is repeated, computed or constant"
    for node in (*graph, graph.end):
        for index, value in enumerate(node.inputs):
            if value not in defined and value.constant is None and value.role is None:
                yield f"{node} reads {value}, which nothing before it in this graph computes"
            if (node, index) not in value.uses:
                yield f"{node} is missing from the uses of {value}"
        for value in node.outputs:
            if value in defined or value.producer is not node or value.constant is not None:
                yield f"{node} is not the one source of its output {value}"
            defined.add(value)
    for value in graph.values():
        yield from _value_faults(value, nodes)


def _value_faults(value: Value, nodes: set[Node]) -> Iterator[str]:
    if value.constant is None:
        for user, index in value.uses:
            if user not in nodes or user.inputs[index : index + 1] != [value]:
                yield f"{value} lists a use by {user}, which does not read it in this graph"
    elif (value.constant.dtype, value.constant.shape) != (value.dtype, value.shape):
        yield f"{value} holds {value.constant}"
    if value.quantization is not None:
        scales, zero_points, axis = value.quantization
        channels = value.shape[axis] if value.shape and axis < len(value.shape) else 1
        if value.dtype.is_float or len(scales) != len(zero_points) or len(scales) not in (1, channels):
            yield f"{value} cannot have {len(scales)} scales and {len(zero_points)} zero points"
