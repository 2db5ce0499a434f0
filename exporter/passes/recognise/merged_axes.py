"""Recognises arithmetic that merges axes only to reduce over them, as an exported group normalization does.

Merging channels with pixels pins a tensor to one layout. The same arithmetic on the separate axes runs in any.
"""

from __future__ import annotations

from graphlib import TopologicalSorter
from itertools import accumulate
from operator import mul

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.support.axes import with_rank
from tflite_exporter.operators.support.movement import MAX_DELEGATED_RANK
from tflite_exporter.operators.support.permuting import is_elementwise, is_reduction
from tflite_exporter.schema.ir.dims import Shape, exact_quotient, product
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Builder)
_MAX_NODES = 24


@RULES.on("tf.Reshape")
def reduce_over_separate_axes(b: Builder, node: Node) -> Value | None:
    """Rebuild the nodes between a reshape that merges the last axes and `node`, which undoes that reshape."""
    merged, shape = node.inputs[0], node.output.dims
    separate = _separated(merged.dims, shape)
    region = None if separate is None else _region(node)
    if separate is None or region is None:
        return None
    last = merged.rank - 1
    built: dict[Value, Value] = {}

    def operand(value: Value) -> Value:
        if value in built or not value.rank:
            return built.get(value, value)
        *leading, size = with_rank(value, merged.rank)
        return b.tf.Reshape(value, [*leading, *([1] * len(separate[last:]) if size == 1 else separate[last:])])

    for inner in region:
        inputs = [operand(inner.inputs[0]), list(range(last, len(separate)))] if is_reduction(inner) else None
        (built[inner.output],) = b.op(inner.op, *(inputs or map(operand, inner.inputs)), **inner.attrs)
    return b.tf.Reshape(built[merged], shape)


def _separated(merged: Shape, shape: Shape) -> Shape | None:
    """`merged`, with its last axis taken apart into the last axes of `shape`."""
    for count, tail in enumerate(accumulate(reversed(shape), mul), 1):
        rest = exact_quotient(tail, merged[-1]) if merged else None
        if rest is not None:
            first = exact_quotient(merged[-1], product(shape[len(shape) - count + 1 :]))
            if count == 1 or first is None or len(merged) + count - 1 > MAX_DELEGATED_RANK:
                return None
            return (*merged[:-1], *([] if first == 1 else [first]), *shape[len(shape) - count + 1 :])
    return None


def _region(end: Node) -> list[Node] | None:
    """The nodes between the two reshapes, in order, if they reduce the last axis and nothing else reads them."""
    rank = end.inputs[0].rank
    sources: dict[Node, list[Node]] = {}
    pending = [end]
    for user in pending:
        producers = [value.producer for value in user.inputs[: 1 if user is end else None] if value.constant is None]
        if None in producers or len(pending) > _MAX_NODES:
            return None
        sources[user] = [node for node in producers if node and not _is_undone_by(node, end)]
        pending += [node for node in dict.fromkeys(sources[user]) if node not in pending]
    for node in pending[1:]:
        reduces = is_reduction(node) and node.attrs.get("keep_dims") and node.inputs[1].ints() in ([-1], [rank - 1])
        inside = all(user in sources for user, _ in node.output.uses)
        if not (reduces or is_elementwise(node)) or not inside or node.output.rank != rank:
            return None
    return list(TopologicalSorter(sources).static_order())[:-1] if any(map(is_reduction, pending)) else None


def _is_undone_by(node: Node, end: Node) -> bool:
    is_reshape = node.op == "tf.Reshape"
    return is_reshape and node.inputs[0].shape == end.output.shape and node.output.shape == end.inputs[0].shape
