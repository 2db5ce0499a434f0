"""Finds the sizes that the graph itself may make 0, as when a detector has found no boxes.

The model's own inputs are taken not to be empty.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tflite_exporter.schema.ir.dims import Size, free_sizes, is_free, lower_bound
from tflite_exporter.schema.ir.graph import Graph, Value
from tflite_exporter.schema.ir.model import Model

SEARCHES = ("tfl.WHERE", "tfl.UNIQUE")
# These can give an empty result although none of their inputs is empty.
MAY_GIVE_NOTHING = (
    *SEARCHES,
    "tfl.RANGE",
    "tfl.FILL",
    "tfl.TILE",
    "tfl.SLICE",
    "tfl.STRIDED_SLICE",
    "tfl.SPLIT_V",
    "tfl.TOPK_V2",
)
# Comparisons that tell 0 from every other size, by their right operand. The value is their result for 0.
_TESTS_FOR_ZERO = {
    ("tfl.GREATER", 0): False,
    ("tfl.GREATER_EQUAL", 1): False,
    ("tfl.NOT_EQUAL", 0): False,
    ("tfl.EQUAL", 0): True,
    ("tfl.LESS", 1): True,
    ("tfl.LESS_EQUAL", 0): True,
}


class EmptySizes:
    """The unknown sizes of one graph that first occur in a tensor that may be empty."""

    def __init__(self) -> None:
        self.unknowns: set[Size] = set()

    def may_be_zero(self, size: Size) -> bool:
        return not self.unknowns.isdisjoint(free_sizes(size)) and lower_bound(size, least=0) < 1

    def may_be_empty(self, values: Iterable[Value]) -> bool:
        """Whether any of them may."""
        return bool(self.unknowns) and any(map(self.may_be_zero, sizes_of(values)))

    def receive(self, receivers: Sequence[Value], givers: Sequence[Value], of_givers: EmptySizes) -> None:
        """The `receivers` are in this graph, and get the contents of the `givers`."""
        for receiver, giver in zip(receivers, givers, strict=True):
            for size, given in zip(receiver.shape or (), giver.shape or (), strict=False):
                if size == given:
                    self.unknowns |= of_givers.unknowns.intersection(free_sizes(size))
                elif is_free(size) and (given == 0 or of_givers.may_be_zero(given)):
                    self.unknowns.add(size)


def find_empty_sizes(model: Model) -> dict[Graph, EmptySizes]:
    found = {graph: EmptySizes() for graph in model.graphs()}
    count = -1
    # Empty tensors travel both into subgraphs and out of them, and from one iteration of a loop to the next.
    while count < (latest := sum(len(empty.unknowns) for empty in found.values())):
        count = latest
        for graph in found:
            _follow(graph, found)
    return found


def _follow(graph: Graph, found: Mapping[Graph, EmptySizes]) -> None:
    empty, met = found[graph], sizes_of(graph.inputs)
    for node in graph:
        new = sizes_of(node.outputs) - met
        met |= new
        if new and (node.op in MAY_GIVE_NOTHING or empty.may_be_empty(node.inputs)):
            empty.unknowns.update(filter(is_free, new))
        if node.op == "tfl.IF":
            for branch, condition in zip(node.subgraphs(), (True, False), strict=True):
                if not _rules_out_zero(node.inputs[0], condition, empty):
                    found[branch].receive(branch.inputs, node.inputs[1:], empty)
                empty.receive(node.outputs, branch.outputs, found[branch])
        elif node.op == "tfl.WHILE":
            cond, body = node.subgraphs()
            for receivers, place in ((cond.inputs, cond), (body.inputs, body), (node.outputs, graph)):
                found[place].receive(receivers, node.inputs, empty)
                found[place].receive(receivers, body.outputs, found[body])


def _rules_out_zero(test: Value, result: bool, empty: EmptySizes) -> bool:
    """As `if len(boxes) > 0` does. A model that takes such care is trusted to test the right tensor."""
    if test.producer is None:
        return False
    match [value.known_elements() for value in test.producer.inputs]:
        case [[size], [int(bound)]] if empty.may_be_zero(size):
            return _TESTS_FOR_ZERO.get((test.producer.op, bound)) == (not result)
    return False


def sizes_of(values: Iterable[Value]) -> set[Size]:
    return {size for value in values for size in value.shape or ()}
