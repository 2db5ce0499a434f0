"""The driver of rewrite rules.

A rule is a function `(b, node)`, registered by its root operator. It builds replacements for the root's outputs with
`b` and returns them, or returns None to decline. It changes no existing node, so shared weights are safe. Nodes that
are left unused are removed. A rule that raises `Unsupported` has declined.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.inference import refine
from tflite_exporter.operators.core.registry import has_effect
from tflite_exporter.schema.errors import ConverterError, Unsupported
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model

Kind = TypeVar("Kind", bound=Builder)
Replacement: TypeAlias = "Value | Sequence[Value] | None"
_REWRITES_PER_NODE = 50
_MAX_SWEEPS = 8


class Rules(Generic[Kind]):
    def __init__(self, builder: type[Kind], *included: Rules[Any]) -> None:
        """Rules build with a `builder`. Earlier rules are tried first, starting with those of `included`."""
        self._builder = builder
        self._by_root: dict[str, list[Callable[[Kind, Node], Replacement]]] = {}
        for other in included:
            for op, rules in other._by_root.items():
                self._by_root.setdefault(op, []).extend(rules)

    def on(self, *ops: str) -> Callable[[Callable[[Kind, Node], Replacement]], Callable[[Kind, Node], Replacement]]:
        def register(rule: Callable[[Kind, Node], Replacement]) -> Callable[[Kind, Node], Replacement]:
            for op in ops:
                self._by_root.setdefault(op, []).append(rule)
            return rule

        return register

    def apply(self, model: Model) -> None:
        for graph in model.graphs():
            self.apply_to_graph(graph)

    def apply_to_graph(self, graph: Graph) -> None:
        # One sweep does nearly everything. Another is needed where a rewrite frees a value that lies before it.
        for _ in range(_MAX_SWEEPS):
            if not self._sweep(graph):
                break

    def _sweep(self, graph: Graph) -> bool:
        """Visit producers first, which keeps long chains linear. Returns whether anything changed."""
        allowed = budget = _REWRITES_PER_NODE * (sum(1 for _ in graph) + 10)
        b = self._builder(graph)
        # The sweep goes on from this marker, which no rewrite can remove, so new nodes are visited too.
        marker = Node("marker", (), (), {})
        node = graph.end.next
        while node is not graph.end:
            rules = self._by_root.get(node.op)
            if rules is None or "_unsupported" in node.attrs:
                node = node.next
                continue
            marker.insert_before(node)
            applied = next((rule for rule in rules if self._try(rule, b, node, marker)), None)
            following = marker.next if applied else node.next
            marker.remove()
            if applied:
                budget -= 1
                if not budget:
                    raise ConverterError(f"{node}: the rewrite {applied.__name__} does not end; please report this")
            node = following
        return budget != allowed

    @staticmethod
    def _try(rule: Callable[[Kind, Node], Replacement], b: Kind, node: Node, marker: Node) -> bool:
        b.move_before(node)
        try:
            results = rule(b, node)
        except Unsupported:
            results = None
        unused: list[Node] = []
        built = marker.next
        while built is not node:
            unused.append(built)
            built = built.next
        if results is not None:
            for old, new in zip(node.outputs, [results] if isinstance(results, Value) else results, strict=True):
                refine(new, old)
                new.name = new.name or old.name
                old.replace_uses(new)
            unused += [value.producer for value in node.inputs if value.producer is not None]
            node.remove()
        _remove_if_unused(unused)
        return results is not None


def _remove_if_unused(pending: list[Node]) -> None:
    while pending:
        node = pending.pop()
        if node.in_graph and not any(value.uses for value in node.outputs) and not has_effect(node):
            pending += [value.producer for value in node.inputs if value.producer is not None]
            node.remove()
