"""Finds the order in which each node could run, by following every transpose as far as it can go."""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

from tflite_exporter.graph.transposes import Roots, compose, permutation_of
from tflite_exporter.operators.core.registry import Order, Permuted
from tflite_exporter.operators.support.permuting import axes_of, inverse, permuted
from tflite_exporter.schema.ir.graph import Graph, Node, Value

_MAX_USES_SEARCHED = 8


class Candidate(NamedTuple):
    # The positions of the inputs that are transposed, and their order.
    data: range
    order: Order
    change: Permuted


class Candidates(dict[Node, Candidate]):
    def __init__(self, graph: Graph) -> None:
        self.roots = Roots()
        for node in graph:
            if (axes := axes_of(node)) and not permutation_of(node) and (candidate := self._find(node, axes[1])):
                self[node] = candidate

    def order_of(self, value: Value) -> Order:
        """The order in which a value would be stored if every candidate were taken."""
        root, permutation = self.roots[value]
        candidate = self.get(root.producer) if root.producer else None
        return compose(inverse(permutation), candidate.change.result) if candidate else inverse(permutation)

    def _find(self, node: Node, data: slice) -> Candidate | None:
        rank = max(len(value.shape or ()) for value in node.inputs[data])
        # The operand with the fewest axes of size 1 says most about the order.
        operands = [value for value in node.inputs[data] if value.shape and value.rank == rank and not value.constant]
        operands.sort(key=lambda value: value.dims.count(1))
        # Without a transpose before it, the node may share one that another reader of its operand needs.
        shared = (permutation_of(user) for x in operands for user, _ in islice(x.uses, _MAX_USES_SEARCHED))
        order = next((order for order in (*map(self.order_of, operands), *shared) if order and _moves(order)), None)
        change = order and permuted(node, order)
        return Candidate(range(len(node.inputs))[data], change.operands or order, change) if order and change else None


def _moves(order: Order) -> bool:
    return list(order) != sorted(order)
