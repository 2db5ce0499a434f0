"""The driver of rewrite rules.

A rule is a function `(b, node)`, registered by its root operator or by a trait of that. It builds replacements for the
root's outputs with `b` and returns them, or returns None to decline. It changes no existing node, so shared weights are
safe. Nodes that are left unused are removed. A rule that raises `Unsupported` has declined.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from tflite_exporter.graph import check
from tflite_exporter.graph.prune import remove_unused
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Trait, traits
from tflite_exporter.operators.core.inference import refine
from tflite_exporter.operators.core.registry import check_operators
from tflite_exporter.schema.errors import InternalError, Unsupported
from tflite_exporter.schema.ir.graph import Graph, Node, Value, as_values
from tflite_exporter.schema.ir.model import Model

Kind = TypeVar("Kind", bound=Builder)
Replacement: TypeAlias = "Value | Sequence[Value] | None"
Rule: TypeAlias = Callable[[Kind, Node], Replacement]
_REWRITES_PER_NODE = 50
# Checking the whole graph after each rewrite takes quadratic time. Larger graphs are checked after the pass.
_MAX_CHECKED_NODES = 100
_MAX_SWEEPS = 8


def matches(node: Node, root: str | Trait) -> bool:
    return node.op == root if isinstance(root, str) else bool(traits(node).name and root(traits(node)))


class _Entry(NamedTuple):
    root: str | Trait
    rule: Callable[[Any, Node], Replacement]
    on_quantized: bool


class Rules(Generic[Kind]):
    def __init__(self, builder: type[Kind], *included: Rules[Any], on_quantized: bool = False) -> None:
        """Rules build with a `builder`. Earlier rules are tried first, starting with those of `included`.

        Rules see quantized nodes only with `on_quantized`, which suits those that never look at numbers.
        """
        self._builder, self._on_quantized = builder, on_quantized
        self._entries: list[_Entry] = [entry for other in included for entry in other._entries]
        self._by_op: dict[str, list[_Entry]] = {}

    def on(self, *roots: str | Trait) -> Callable[[Rule[Kind]], Rule[Kind]]:
        """A root is an operator's full name, or a test of a builtin's traits."""
        check_operators(root for root in roots if isinstance(root, str))

        def register(rule: Rule[Kind]) -> Rule[Kind]:
            self._entries += [_Entry(root, rule, self._on_quantized) for root in roots]
            self._by_op.clear()
            return rule

        return register

    def candidates(self, node: Node) -> list[Rule[Kind]]:
        if node.op not in self._by_op:
            self._by_op[node.op] = [entry for entry in self._entries if matches(node, entry.root)]
        entries = self._by_op[node.op]
        if node.unsupported or not entries:
            return []
        quantized = [value for value in node.inputs + node.outputs if value.quantization]
        return [entry.rule for entry in entries if entry.on_quantized or not quantized]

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
        size = sum(1 for _ in graph)
        allowed = budget = _REWRITES_PER_NODE * (size + 10)
        b = self._builder(graph)
        # The sweep goes on from this marker, which no rewrite can remove, so new nodes are visited too.
        marker = Node("marker", (), (), {})
        node = graph.end.next
        while node is not graph.end:
            rules = self.candidates(node)
            if not rules:
                node = node.next
                continue
            marker.insert_before(node)
            applied = next((rule for rule in rules if rewrite_node(b, node, rule)), None)
            following = marker.next if applied else node.next
            marker.remove()
            if applied:
                if check.ENABLED and size <= _MAX_CHECKED_NODES:
                    check.check([graph], f"the rule {applied.__name__}")
                budget -= 1
                if not budget:
                    raise InternalError(f"{node}: the rewrite {applied.__name__} does not end")
            node = following
        return budget != allowed


def rewrite_node(b: Kind, node: Node, rule: Rule[Kind]) -> bool:
    """Try one rule on one node. Returns whether it applied."""
    b.move_before(node)
    previous = node.previous
    try:
        results = rule(b, node)
    except Unsupported:
        results = None
    unused: list[Node] = []
    built = previous.next
    while built is not node:
        unused.append(built)
        built = built.next
    if results is None:
        remove_unused(unused)
        return False
    pairs = list(zip(node.outputs, as_values(results), strict=True))
    # Folding drops the scale of a constant.
    applies = all(old.quantization == new.quantization for old, new in pairs)
    if applies:
        for old, new in pairs:
            if check.ENABLED:
                check.check_replacement(old, new, f"{node}: the rule {rule.__name__}")
            refine(new, old)
            old.replace_with(new)
        unused += [value.producer for value in node.inputs if value.producer is not None]
        node.remove()
    remove_unused(unused)
    return applies
