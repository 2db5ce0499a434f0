"""Finds the floats that a graph turns into whole numbers, where an error in the last digit may grow to 1."""

from __future__ import annotations

from collections.abc import Collection

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.schema.ir.graph import Graph, Node, Value

TRUNCATIONS = ("tfl.FLOOR", "tfl.CEIL", "tfl.CAST")


def made_whole(graph: Graph, op: str, by: Collection[str]) -> list[Node]:
    """The nodes of type `op` whose results reach one of the operators `by`, at most moved, clamped or shifted."""
    candidates = [node for node in graph if node.op == op]
    reaching: set[Value] = set()
    for node in reversed(list(graph) if candidates else []):
        is_float_cast = node.op == "tfl.CAST" and not node.output.dtype.is_integer
        if (node.op in by and not is_float_cast) or (_passes_on(node) and reaching.intersection(node.outputs)):
            reaching.update(value for value in node.inputs if value.dtype.is_float)
    return [node for node in candidates if node.output in reaching]


def _passes_on(node: Node) -> bool:
    if node.op == "tfl.ADD":
        return any(value.constant is not None for value in node.inputs)
    return traits(node).selects or traits(node).reshapes or traits(node).clamp is not None
