"""Edits of a GraphDef that several transforms need. They work in place, so unknown fields stay."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from tflite_exporter.operators.core.registry import signature_of
from tflite_exporter.readers.tensorflow.node_index import CONTROL, Endpoint, NodeIndex, node_label, parse_endpoint
from tflite_exporter.schema.errors import InvalidNode, at_node
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.tensorflow.attributes import decode_attr, encode_attr, encode_attrs
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef, NodeDef

_CONTROL_FLOW = ("Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond", "ControlTrigger")
_COLOCATION, _LOCATION = "_class", "loc:@"


def is_control_flow(node: NodeDef) -> bool:
    """Whether it is one of TensorFlow 1's operators whose outputs may be absent."""
    return node.op.removeprefix("Ref") in _CONTROL_FLOW


def is_pure(node: NodeDef) -> bool:
    """Whether its outputs are known to depend on nothing but its inputs and attributes."""
    signature = signature_of(node.op)
    fed = node.op.startswith("Placeholder")
    return signature is not None and not (signature.stateful or fed or is_control_flow(node))


def attr_of(node: NodeDef, name: str, default: Any = None) -> Any:
    try:
        attr = decode_attr(node.attr[name]) if name in node.attr else default
        if signature := signature_of(node.op):
            signature.check_kinds({name: attr})
    except InvalidNode as error:
        raise at_node(node_label(node), error) from error
    return attr


def set_attrs(node: NodeDef, attrs: Mapping[str, Any]) -> None:
    for name, attr in attrs.items():
        node.attr[name].CopyFrom(encode_attr(attr))


def constant_of(node: NodeDef) -> Constant | None:
    value = attr_of(node, "value") if node.op == "Const" else None
    return value if isinstance(value, Constant) else None


def add_constant(graph: GraphDef, name: str, value: Constant, device: str = "") -> NodeDef:
    return graph.node.add(
        name=name, op="Const", device=device, attr=encode_attrs({"dtype": value.dtype, "value": value})
    )


def become(node: NodeDef, op: str, inputs: Iterable[str], attrs: Mapping[str, Any]) -> None:
    """Turn `node` into another operator, under the same name."""
    node.input[:] = list(inputs)
    node.op = op
    node.ClearField("attr")
    node.ClearField("experimental_type")
    set_attrs(node, attrs)


def data_inputs(node: NodeDef) -> list[str]:
    return [text for text in node.input if not text.startswith("^")]


def control_inputs(node: NodeDef) -> list[str]:
    return [text for text in node.input if text.startswith("^")]


def _edge_text(edge: Endpoint) -> str:
    return f"^{edge.node}" if edge.port == CONTROL else str(edge)


def redirect(nodes: Iterable[NodeDef], replacement: Callable[[Endpoint], Endpoint | None]) -> None:
    """Change each input for which `replacement` gives another."""
    for node in nodes:
        for position, text in enumerate(node.input):
            edge = replacement(parse_endpoint(text))
            if edge is not None:
                node.input[position] = _edge_text(edge)


def renamed(text: str, names: Mapping[str, str]) -> str:
    """An input with its node's new name, and with `^` and the port as they were written."""
    old = parse_endpoint(text).node
    return text.replace(old, names[old], 1) if old in names else text


def rename_references(graph: GraphDef, names: Mapping[str, str]) -> None:
    for node in graph.node:
        node.input[:] = [renamed(text, names) for text in node.input]
    edit_colocations(graph, lambda name: names.get(name, name))


def edit_colocations(graph: GraphDef, new_name: Callable[[str], str | None]) -> None:
    """Rename, or for None forget, the nodes that other nodes ask to be placed with."""
    for node in graph.node:
        if _COLOCATION not in node.attr or not node.attr[_COLOCATION].list.s:
            continue
        entries = []
        for entry in attr_of(node, _COLOCATION):
            if not entry.startswith(_LOCATION):
                entries.append(entry)
            elif (name := new_name(entry.removeprefix(_LOCATION))) is not None:
                entries.append(_LOCATION + name)
        if entries:
            set_attrs(node, {_COLOCATION: entries})
        else:
            del node.attr[_COLOCATION]


def keep_nodes(graph: GraphDef, names: Sequence[str]) -> None:
    """Keep only these, in this order. No tensor is copied."""
    rank = {name: position for position, name in enumerate(names)}
    graph.node.sort(key=lambda node: rank.get(node.name, len(names)))
    del graph.node[len(rank) :]


def drop_nodes(graph: GraphDef, names: Collection[str]) -> None:
    keep_nodes(graph, [node.name for node in graph.node if node.name not in names])


def execution_order(index: NodeIndex) -> list[str]:
    """Every node after its inputs, apart from the edges that close a loop."""
    back_edges = {Endpoint(name) for name, node in index.nodes.items() if node.op.endswith("NextIteration")}
    return index.execution_order(list(index.nodes), back_edges)


def downstream(index: NodeIndex, start: Callable[[NodeDef], bool], cut: Collection[Endpoint] = ()) -> set[str]:
    """The nodes that `start` accepts, and all that depend on them other than through `cut`."""
    found: set[str] = set()
    for name in execution_order(index):
        if start(index.nodes[name]) or any(edge.node in found and edge not in cut for edge in index.edges(name)):
            found.add(name)
    return found


class Names:
    """Hands out node names that are not in use."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def new(self, wanted: str) -> str:
        name, count = wanted, 0
        while name in self._taken:
            count += 1
            name = f"{wanted}_{count}"
        self._taken.add(name)
        return name
