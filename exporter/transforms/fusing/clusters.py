"""Chooses the nodes and the border of each fused node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.operators.core.registry import signature_of
from tflite_exporter.readers.tensorflow.node_index import CONTROL, PLACEHOLDERS, Endpoint, NodeIndex
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.transforms import editing
from tflite_exporter.transforms.context import TransformContext, feeds_of, fetches_of, input_nodes
from tflite_exporter.transforms.tensor_types import output_types


class Cluster(NamedTuple):
    """`members` are in the graph's order. `inputs` and `outputs` are the border's tensors, as they will be listed."""

    name: str
    members: list[str]
    inputs: list[str]
    outputs: list[str]


def with_port(endpoint: Endpoint) -> str:
    return f"{endpoint.node}:{endpoint.port}"


def check_names(index: NodeIndex, names: Sequence[str]) -> None:
    for name in names:
        if name not in index.nodes:
            raise ConverterError(f"the graph has no node {name!r}.{suggestion(name, index.nodes)}")


def clusters_of_nodes(index: NodeIndex, context: TransformContext, name: str, nodes: Sequence[str]) -> list[Cluster]:
    """One for each connected part. A part is split if a path leaves it and comes back, which would make a cycle."""
    check_names(index, nodes)
    feeds, fetches = set(feeds_of(context, index)), fetches_of(context, index)
    fed, needed = input_nodes(context), set(index.needed(fetches, feeds))
    # A member that needs a placeholder which no output needs would give the graph another input.
    unfed = editing.downstream(index, lambda n: n.op in PLACEHOLDERS and not (n.name in needed or n.name in fed), feeds)
    chosen = {
        node
        for node in nodes
        if index.nodes[node].op == "Const" or not (node in fed or node in unfed or index.nodes[node].op in PLACEHOLDERS)
    }
    _check_members(index, context, chosen)
    readers = index.readers()
    parts = _connected(index, chosen, lambda source, reader: True)
    near_cycles = _near_cycles(index, parts)
    if not near_cycles.isdisjoint(chosen):
        levels = _levels(index, chosen, readers)
        parts = _connected(index, chosen, lambda a, b: parts[a] not in near_cycles or levels[a] == levels[b])
    groups: dict[str, list[str]] = {}
    for node in index.nodes:
        if node in chosen:
            groups.setdefault(parts[node], []).append(node)
    clusters = []
    for number, members in enumerate(groups.values()):
        inside = set(members)
        inputs = [edge for node in members for edge in index.data_edges(node) if edge.node not in inside]
        outputs = []
        for node in members:
            ports = {port for reader, port in readers[node] if reader not in inside and port != CONTROL}
            ports.update(edge.port for edge in fetches if edge.node == node and node not in fed)
            if not ports and not readers[node] and output_types(index.nodes[node]):
                ports = {0}
            outputs += [with_port(Endpoint(node, port)) for port in sorted(ports)]
        clusters.append(Cluster(f"{name}/{number}", members, list(dict.fromkeys(map(with_port, inputs))), outputs))
    return clusters


def cluster_within_border(
    index: NodeIndex, context: TransformContext, name: str, inputs: Sequence[str], outputs: Sequence[str]
) -> Cluster:
    sources = [index.lookup(text, "border input") for text in inputs]
    results = [index.lookup(text, "border output") for text in outputs]
    for text, count in Counter(map(str, [*sources, *results])).items():
        if count > 1:
            raise ConverterError(f"the border names {text!r} twice; name each tensor once")
    border, fed = set(sources), input_nodes(context)
    reached: set[str] = set()
    pending = list(results)
    while pending:
        edge = pending.pop()
        if edge in border or edge.port == CONTROL or edge.node in reached:
            continue
        check_names(index, [edge.node])
        op = index.nodes[edge.node].op
        if op in PLACEHOLDERS or (edge.node in fed and op != "Const"):
            raise ConverterError(f"the border outputs need the input {str(edge)!r}; add it to border_inputs")
        reached.add(edge.node)
        pending += index.edges(edge.node)
    _check_members(index, context, reached)
    return Cluster(name, [node for node in index.nodes if node in reached], list(inputs), list(outputs))


def has_state(index: NodeIndex, name: str) -> bool:
    signature = signature_of(index.nodes[name].op)
    return signature is not None and signature.stateful


def _check_members(index: NodeIndex, context: TransformContext, members: Collection[str]) -> None:
    conditional = editing.downstream(index, editing.is_control_flow, set(feeds_of(context, index)))
    fed = input_nodes(context)
    for name in index.nodes:
        if name in members and name in conditional:
            raise ConverterError(
                f"node {name!r} is in or after a TensorFlow 1 branch or loop, where fusing could change what runs; "
                "leave it out"
            )
        if name in members and name in fed:
            context.warnings.append(f"the constant input {name!r} is fused, so feeding it no longer has an effect")


def _connected(index: NodeIndex, chosen: Collection[str], joins: Callable[[str, str], bool]) -> dict[str, str]:
    """For each chosen node, the one node that stands for its part."""
    neighbours: dict[str, list[str]] = {name: [] for name in index.nodes if name in chosen}
    for name in neighbours:
        for edge in index.edges(name):
            if edge.node in chosen and joins(edge.node, name):
                neighbours[name].append(edge.node)
                neighbours[edge.node].append(name)
    parts: dict[str, str] = {}
    for first in neighbours:
        pending = [first]
        while pending:
            name = pending.pop()
            if name not in parts:
                parts[name] = first
                pending += neighbours[name]
    return parts


def _near_cycles(index: NodeIndex, parts: Mapping[str, str]) -> set[str]:
    """The nodes that would lie both after a cycle and before one, if each part were contracted to one node."""
    pairs = [
        (parts.get(edge.node, edge.node), parts.get(name, name))
        for name in index.nodes
        for edge in index.edges(name)
        if not index.nodes[name].op.endswith("NextIteration")
    ]
    edges = [(source, reader) for source, reader in pairs if source != reader]
    return _after_cycles(edges) & _after_cycles([(reader, source) for source, reader in edges])


def _after_cycles(edges: list[tuple[str, str]]) -> set[str]:
    waiting = Counter(reader for _, reader in edges)
    following: dict[str, list[str]] = {}
    for source, reader in edges:
        following.setdefault(source, []).append(reader)
    ready = [name for name in following if name not in waiting]
    for name in ready:
        for reader in following.get(name, ()):
            waiting[reader] -= 1
            if not waiting[reader]:
                ready.append(reader)
    return set(+waiting)


def _levels(index: NodeIndex, chosen: Collection[str], readers: Mapping[str, list[tuple[str, int]]]) -> dict[str, int]:
    """The most times that a path to each node leaves the chosen nodes. Nodes of one level fuse without a cycle."""
    levels: dict[str, int] = {}
    for name in editing.execution_order(index):
        steps = (levels.get(edge.node, 0) + (edge.node in chosen and name not in chosen) for edge in index.edges(name))
        levels[name] = max(steps, default=0)
    # A constant joins its earliest reader.
    for name in chosen:
        if not index.edges(name):
            levels[name] = min((levels[reader] - (reader not in chosen) for reader, _ in readers[name]), default=0)
    return levels
