"""The pass that tries the rules of this folder on each node that a target cannot run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tflite_exporter.graph.rewrite import Replacement, Rules
from tflite_exporter.operators.composites.lstm import starts_state
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.expansions import formulas, movements, products, ranks
from tflite_exporter.passes.matching import reshaped
from tflite_exporter.passes.simplify.layout import merge_reshapes
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir.dtypes import BOOL
from tflite_exporter.schema.ir.graph import Graph, Node, Value, as_values
from tflite_exporter.schema.ir.model import Model

# Why the target cannot run a node, if it cannot.
Obstacle: TypeAlias = Callable[[Node], "str | None"]

_EXPANSIONS = Rules(Lowerer, ranks.RULES, movements.RULES, formulas.RULES, products.RULES)


def expand(model: Model, obstacle: Obstacle) -> None:
    """A node is replaced only if the target can run all of its replacement. Any other stays as it is."""

    class Restricted(_Expander):
        def __init__(self, graph: Graph) -> None:
            super().__init__(graph, obstacle)

    rules = Rules(Restricted)
    rules.on(lambda builtin: True)(lambda b, node: b.replace(node) if b.must_replace(node) else None)
    rules.on("tfl.RESHAPE")(merge_reshapes)
    rules.on("tfl.CAST")(_cast_before_reshape)
    rules.apply(model)


def _cast_before_reshape(b: Lowerer, node: Node) -> Replacement:
    """An expansion may put a reshape after a comparison, which the GPU delegate takes only right before its cast."""
    reshape = node.inputs[0].only_from("tfl.RESHAPE")
    if reshape is None or node.inputs[0].dtype is not BOOL:
        return None
    return reshaped(b, b.cast(reshape.inputs[0], node.output.dtype), node.output)


class _Expander(Lowerer):
    """Builds only builtins that the target has. Any other is expanded in turn, or else raises `Unsupported`."""

    def __init__(self, graph: Graph, obstacle: Obstacle) -> None:
        super().__init__(graph)
        self._obstacle = obstacle
        self._active: tuple[object, ...] = ()

    def must_replace(self, node: Node) -> bool:
        # Reshapes to a high rank are let through, because most of them merge with their neighbours.
        # The node that sets an LSTM's state stays too: no other builtin is known to do that in every runtime.
        return node.op != "tfl.RESHAPE" and not starts_state(node) and self._obstacle(node) is not None

    def emit(
        self, op: str, inputs: Sequence[Value], outputs: Sequence[Value], attrs: dict[str, Any], *, pure: bool
    ) -> list[Value]:
        results = super().emit(op, inputs, outputs, attrs, pure=pure)
        node = results[0].producer
        return self.replace(node) if node is not None and self.must_replace(node) else results

    def replace(self, node: Node) -> list[Value]:
        outer_expected, outer_active = self.expected, self._active
        for rule in _EXPANSIONS.candidates(node):
            # Expansions may lead back to each other, so none is used within itself at the same rank.
            attempt = (rule, [len(value.shape or ()) for value in node.outputs])
            if attempt in outer_active:
                continue
            self.expected, self._active = node.outputs, (*outer_active, attempt)
            try:
                results: Replacement = rule(self, node)
            except Unsupported:
                continue
            finally:
                self.expected, self._active = outer_expected, outer_active
            if results is not None:
                return as_values(results)
        raise Unsupported(f"the target has no way to do {node.kind}")
