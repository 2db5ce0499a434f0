"""How tensors pass through loops and branches."""

from __future__ import annotations

from typing import NamedTuple

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model


class Slot(NamedTuple):
    """One tensor that a loop or branch passes on: where it comes from, and the names it has afterwards."""

    sources: list[Value]
    sinks: list[Value]


def slots_of(model: Model) -> list[Slot]:
    return [slot for node in model.nodes() if traits(node).subgraphs for slot in _slots(node)]


def _slots(node: Node) -> list[Slot]:
    first, second = node.subgraphs()
    if node.kind == "WHILE":
        columns = zip(node.inputs, second.outputs, node.outputs, first.inputs, second.inputs, strict=True)
        return [Slot(list(column[:2]), list(column[2:])) for column in columns]
    slots = [Slot([x], sinks) for x, *sinks in zip(node.inputs[1:], first.inputs, second.inputs, strict=True)]
    return slots + [Slot(ends, [y]) for y, *ends in zip(node.outputs, first.outputs, second.outputs, strict=True)]


def ending_loops(model: Model) -> set[Node]:
    """The nodes in each loop that its condition depends on, back to the layers with weights.

    On integers, a value that shrinks or adds up by less than half a step stands still, and its loop may never end.
    """
    sources = {sink: slot.sources for slot in slots_of(model) for sink in slot.sinks}
    found: set[Node] = set()
    for loop in (node for node in model.nodes() if node.kind == "WHILE"):
        pending = list(loop.subgraphs()[0].outputs)
        seen = {*pending, *loop.inputs}
        for value in pending:
            node, before = value.producer, list(sources.get(value, ()))
            if node is not None and node.kind == "IF":
                before.append(node.inputs[0])
            elif node is not None and not (before or node.kind == "SHAPE" or traits(node).weights):
                found.add(node)
                before = list(node.inputs)
            pending += [other for other in dict.fromkeys(before) if other not in seen]
            seen.update(before)
    return found
