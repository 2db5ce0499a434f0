"""A list of NodeDefs, with its names and edges checked."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import FunctionDef, NodeDef

CONTROL = -1
PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_REFERENCE_FORWARDERS = {f"Ref{op}": op for op in ("Enter", "Exit", "Identity", "Merge", "NextIteration", "Switch")}


class Endpoint(NamedTuple):
    """A tensor `node:port`, or `^node` with port CONTROL. In a function body the port counts within `argument`."""

    node: str
    port: int = 0
    argument: str = ""

    def __str__(self) -> str:
        return f"{self.node}:{self.port}" if self.port > 0 else self.node


def parse_endpoint(text: str) -> Endpoint:
    if text.startswith("^"):
        return Endpoint(text[1:], CONTROL)
    if ":" not in text:
        return Endpoint(text)
    name, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 10):
        return Endpoint(name, 0, port)
    node, colon, argument = name.rpartition(":")
    return Endpoint(node, int(port), argument) if colon else Endpoint(name, int(port))


def node_label(node: NodeDef) -> str:
    return f"node {node.name!r} ({node.op})"


def function_ends(function: FunctionDef) -> tuple[list[Endpoint], list[str]]:
    """The tensors that a function returns, and the nodes that must run too."""
    results = [parse_endpoint(function.ret.get(result.name, result.name)) for result in function.signature.output_arg]
    return results, sorted(function.control_ret.values())


class NodeIndex:
    def __init__(self, nodes: Iterable[NodeDef]) -> None:
        self.nodes: dict[str, NodeDef] = {}
        # The tensor_content of large constants, where it was left in the file.
        self.contents: dict[str, memoryview] = {}
        self._edges: dict[str, list[Endpoint]] = {}
        for node in nodes:
            name = node.name
            if name in self.nodes:
                raise ConverterError(f"two nodes are named {name!r}; rename one of them")
            self.nodes[name] = node

    def with_nodes(self, nodes: Iterable[NodeDef]) -> NodeIndex:
        """An index of these nodes, which are this one's with some changes."""
        index = NodeIndex(nodes)
        index.contents = self.contents
        return index

    def edges(self, name: str) -> list[Endpoint]:
        """The data and control inputs of a node."""
        if name not in self._edges:
            self._edges[name] = list(map(parse_endpoint, self.nodes[name].input[:]))
        return self._edges[name]

    def data_edges(self, name: str) -> list[Endpoint]:
        return [edge for edge in self.edges(name) if edge.port != CONTROL]

    def readers(self) -> dict[str, list[tuple[str, int]]]:
        """For each node, the nodes that read it, each with the port."""
        readers: dict[str, list[tuple[str, int]]] = {name: [] for name in self.nodes}
        for name in self.nodes:
            for edge in self.edges(name):
                readers.setdefault(edge.node, []).append((name, edge.port))
        return readers

    def op(self, name: str) -> str:
        """A node's operator, with RefSwitch as Switch and so on. It is empty for a name that is not a node's."""
        op = self.nodes[name].op if name in self.nodes else ""
        return _REFERENCE_FORWARDERS.get(op, op)

    def source(self, name: str, position: int) -> Endpoint:
        """One data input of a node."""
        edges = self.edges(name)
        if not 0 <= position < len(edges) or edges[position].port == CONTROL:
            raise ConverterError(f"node {name!r} ({self.nodes[name].op}) has too few inputs; export the graph again")
        return edges[position]

    def through(self, edge: Endpoint, ops: Collection[str], fed: Collection[Endpoint] = ()) -> Endpoint:
        """The tensor that reaches `edge` through the first inputs of nodes with these operators."""
        seen = set()
        while edge not in fed and edge not in seen and self.op(edge.node) in ops:
            seen.add(edge)
            edge = self.source(edge.node, 0)
        return edge

    def lookup(self, text: str, role: str) -> Endpoint:
        """A tensor that the user named."""
        endpoint = parse_endpoint(text)
        if endpoint.node not in self.nodes or endpoint.port == CONTROL or endpoint.argument:
            raise ConverterError(f"the graph has no {role} {text!r}.{suggestion(endpoint.node, self.nodes)}")
        return endpoint

    def needed(self, wanted: Iterable[Endpoint], fed: Collection[Endpoint]) -> list[str]:
        """The nodes that `wanted` depends on, stopping at `fed`, in the order of the file."""
        fed_nodes = {endpoint.node for endpoint in fed}
        found: set[str] = set()
        pending: list[tuple[str | None, Iterable[Endpoint]]] = [(None, wanted)]
        for reader, edges in pending:
            for edge in edges:
                name = edge.node
                if name in found or (name in fed_nodes and (edge.port == CONTROL or edge in fed)):
                    continue
                if name not in self.nodes:
                    who = "an output" if reader is None else f"node {reader!r}"
                    raise ConverterError(
                        f"{who} reads {name!r}, which is not in the graph; export the whole graph again."
                        + suggestion(name, self.nodes)
                    )
                found.add(name)
                pending.append((name, self.edges(name)))
        return [name for name in self.nodes if name in found]

    def execution_order(self, names: list[str], fed: Collection[Endpoint]) -> list[str]:
        """`names` with every node after its inputs, and otherwise in the given order."""
        waiting = set(names)
        open_path: set[str] = set()
        order: list[str] = []
        for root in names:
            if root not in waiting:
                continue
            stack: list[tuple[str, Iterator[Endpoint]]] = [(root, iter(self.edges(root)))]
            open_path.add(root)
            while stack:
                name, edges = stack[-1]
                for edge in edges:
                    if edge.node in waiting and edge not in fed:
                        if edge.node in open_path:
                            raise ConverterError(
                                f"node {edge.node!r} depends on itself, through {name!r}: the graph has a cycle. "
                                "Remove one edge of it"
                            )
                        open_path.add(edge.node)
                        stack.append((edge.node, iter(self.edges(edge.node))))
                        break
                else:
                    stack.pop()
                    open_path.remove(name)
                    waiting.remove(name)
                    order.append(name)
        return order
