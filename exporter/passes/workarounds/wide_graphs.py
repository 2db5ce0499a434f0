"""Keeps very wide graphs within what the runtime can count, and what it can plan memory for in linear time."""

from __future__ import annotations

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model

_RULES = Rules(Lowerer)
# The kernels count their inputs in 16 bits, and give a wrong result beyond that.
_MAX_JOINED = 2048


def narrow_wide_graphs(model: Model) -> None:
    for graph in model.graphs():
        nodes = list(graph)
        if any(len(node.inputs) > _MAX_JOINED for node in nodes):
            _RULES.apply_to_graph(graph)
        if len(nodes) > _MAX_JOINED and all(map(_may_move, nodes)):
            _order_by_demand(graph)


@_RULES.on("tfl.PACK", "tfl.CONCATENATION", "tfl.ADD_N")
def join_in_groups(b: Lowerer, node: Node) -> Value | None:
    if len(node.inputs) <= _MAX_JOINED:
        return None
    groups = [node.inputs[start : start + _MAX_JOINED] for start in range(0, len(node.inputs), _MAX_JOINED)]
    if node.op == "tfl.ADD_N":
        return b.tf.AddN(*(b.tf.AddN(*group) for group in groups))
    axis = node.attrs.get("axis", 0)
    parts = [b.tf.Pack(*group, axis=axis) if node.op == "tfl.PACK" else b.tf.ConcatV2(*group, axis) for group in groups]
    return b.tf.ConcatV2(*parts, axis)


def _may_move(node: Node) -> bool:
    builtin = traits(node)
    return bool(builtin.name) and not (builtin.stateful or builtin.effect)


def _order_by_demand(graph: Graph) -> None:
    """Run each node just before it is needed. The runtime's planner is quadratic in the tensors alive at once."""
    placed: set[Node] = set()
    stack = [(graph.end, iter(graph.outputs))]
    while stack:
        node, inputs = stack[-1]
        source = next((v.producer for v in inputs if v.producer is not None and v.producer not in placed), None)
        if source is not None:
            placed.add(source)
            stack.append((source, iter(source.inputs)))
        elif stack.pop()[0] is not graph.end:
            node.unlink()
            graph.append(node)
