"""Chooses --inputs and --outputs that cut unconvertible nodes off the ends of a graph, but keep all its layers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Signature

_SHAPE_QUERIES = ("tf.Rank", "tf.Shape", "tf.ShapeN", "tf.Size")
_FORWARDERS = ("tf.EnsureShape", "tf.Identity")


class Cut(NamedTuple):
    """Names for --inputs and --outputs. None leaves that end as it is."""

    inputs: list[str] | None
    outputs: list[str] | None


def plan_cut(signature: Signature, obstacles: Collection[Node], is_layer: Callable[[Node], bool]) -> Cut | None:
    """None if an obstacle has layers on both sides, or if no layer would be left."""
    graph = signature.graph
    nodes = list(graph)
    fed = _dependants(nodes, graph.inputs)
    layers = [node for node in nodes if node not in obstacles and is_layer(node) and not fed.isdisjoint(node.inputs)]
    after_layers = _dependants(nodes, (value for node in layers for value in node.outputs))
    before_layers = _ancestors(nodes, layers)
    leading = [node for node in obstacles if node in before_layers]
    trailing = [node for node in obstacles if node not in before_layers]
    if not layers or any(not after_layers.isdisjoint(node.inputs) for node in leading):
        return None
    outputs = dict(zip(signature.output_names, graph.outputs, strict=True))
    if trailing:
        lost = _dependants(nodes, (value for node in trailing for value in node.outputs))
        kept = {name: value for name, value in outputs.items() if value not in lost}
        from_data = _dependants([node for node in nodes if node.op not in _SHAPE_QUERIES], graph.inputs)
        removed = [node for node in nodes if node in trailing or not lost.isdisjoint(node.inputs)]
        needed = [x for node in removed for x in node.inputs if x in after_layers and x in from_data and x not in lost]
        outputs = kept | {x.name: x for x in needed if x not in kept.values() and _is_tensor(x)}
        if not outputs:
            return None
    inputs = _inputs_after(signature, leading, list(outputs.values())) if leading else None
    return Cut(inputs, list(outputs) if trailing else None)


def _inputs_after(signature: Signature, obstacles: Sequence[Node], outputs: Sequence[Value]) -> list[str]:
    """The new --inputs: the old ones that are still needed, and the tensors read from the part that is cut off."""
    graph = signature.graph
    nodes = list(graph)
    front = _ancestors(nodes, obstacles)
    varying = _dependants(nodes, [*graph.inputs, *(value for node in obstacles for value in node.outputs)])
    names = dict(zip(graph.inputs, signature.input_names, strict=True))
    needed = set(outputs)
    found: list[Value] = []
    for node in reversed(nodes):
        wanted = [value for value in node.outputs if value in needed]
        if node in front and all(value in varying and _is_tensor(value) for value in wanted):
            found += reversed(wanted)
        elif wanted:
            needed.update(node.inputs)
    return [*(names[x] for x in graph.inputs if x in needed), *(_after_forwarders(x).name for x in reversed(found))]


def _after_forwarders(value: Value) -> Value:
    """The same tensor after any Identity or EnsureShape nodes, where more of its shape may be known."""
    while len(value.uses) == 1 and (reader := next(iter(value.uses))[0]).op in _FORWARDERS:
        value = reader.output
    return value


def _is_tensor(value: Value) -> bool:
    return value.dtype not in dtypes.HANDLE_TYPES


def _dependants(nodes: Sequence[Node], starts: Iterable[Value]) -> set[Value]:
    reached = set(starts)
    for node in nodes:
        if not reached.isdisjoint(node.inputs):
            reached.update(node.outputs)
    return reached


def _ancestors(nodes: Sequence[Node], ends: Iterable[Node]) -> set[Node]:
    reached = set(ends)
    for node in reversed(nodes):
        if node in reached:
            reached.update(value.producer for value in node.inputs if value.producer is not None)
    return reached
