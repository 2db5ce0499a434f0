"""Records on the nodes what is to be fused, and fuses it later."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tflite_exporter.readers.formats import open_source
from tflite_exporter.readers.source import errors_in
from tflite_exporter.readers.tensorflow.node_index import Endpoint, NodeIndex, parse_endpoint
from tflite_exporter.readers.tensorflow.protobuf import read_graph_def
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.transforms import editing
from tflite_exporter.transforms.context import TransformContext, feeds_of, fetches_of
from tflite_exporter.transforms.fusing import fuse
from tflite_exporter.transforms.fusing.clusters import check_names, with_port
from tflite_exporter.transforms.fusing.executors import find_executor
from tflite_exporter.transforms.fusing.records import record_types, recorded_spec
from tflite_exporter.transforms.registry import register_transform
from tflite_exporter.transforms.runner import hand_over, tidy
from tflite_exporter.transforms.tensor_types import parse_type, spec_of

_ROLES = "_remote_fused_graph_node_type"
_NONE, _GRAPH_INPUT, _GRAPH_OUTPUT, _SELECTED, _BORDER_INPUT, _BORDER_OUTPUT = "012345"
_ROLE = re.compile(r"[03]|[245](,[0-9]{1,9}){2}|1(,[0-9]{1,9}){2}(,[^,]+){2}")


class _Placed(NamedTuple):
    executor: str
    name: str
    selected: list[str]
    # By role, the tensors in the order of their list.
    tensors: dict[str, list[str]]


@register_transform
def place_remote_graph_arguments(
    graph: GraphDef,
    context: TransformContext,
    *,
    remote_fused_graph_executor_name: str,
    remote_fused_graph_node_name: str,
    input_types: str = "",
    input_shapes: str | None = None,
    fused_nodes: str = "",
    border_inputs: str = "",
    border_outputs: str = "",
    fused_op_types: str = "",
    fuse_by_executor: bool = False,
) -> None:
    executor, name = remote_fused_graph_executor_name, remote_fused_graph_node_name
    fuse.check_labels(executor, name)
    if {",", ":"} & set(executor + name):
        raise ConverterError("a name with ',' or ':' cannot be recorded; rename the executor or the fused node")
    if not context.inputs:
        raise ConverterError("the names are recorded on the graph's inputs, but it has none; name them with --inputs")
    if fuse_by_executor:
        context.warnings.append("fuse_by_executor cannot be recorded")
    record_types(graph, context, input_types, input_shapes)
    index = NodeIndex(graph.node)
    roles: dict[str, list[str]] = {name: [] for name in index.nodes}

    def place(role: str, tensors: Sequence[Endpoint], suffix: str = "") -> None:
        for position, tensor in enumerate(tensors):
            roles[tensor.node].append(f"{role},{tensor.port},{position}{suffix}")

    place(_GRAPH_INPUT, feeds_of(context, index), f",{executor},{name}")
    place(_GRAPH_OUTPUT, fetches_of(context, index))
    named = list(dict.fromkeys(fuse.split_list(fused_nodes)))
    check_names(index, named)
    for selected in (*named, *fuse.nodes_of_types(graph, fuse.split_list(fused_op_types))):
        roles[selected].append(_SELECTED)
    place(_BORDER_INPUT, [index.lookup(text, "border input") for text in fuse.split_list(border_inputs)])
    place(_BORDER_OUTPUT, [index.lookup(text, "border output") for text in fuse.split_list(border_outputs)])
    for node in graph.node:
        if _ROLES not in node.attr:
            editing.set_attrs(node, {_ROLES: ":".join(roles[node.name]) or _NONE})


def is_ready_to_fuse(graph: Any, inputs: Sequence[str]) -> bool:
    """Whether arguments have been placed on the nodes of all these tensors."""
    placed = {node.name for node in read_graph_def(open_source(graph)).node if editing.attr_of(node, _ROLES)}
    return all(parse_endpoint(name).node in placed for name in inputs)


def fuse_by_placed_arguments(graph: Any, feeds: Mapping[str, tuple[str, Sequence[int | None]]] | None = None) -> Any:
    """Fuse what `place_remote_graph_arguments` recorded, and return a new GraphDef.

    `feeds` has the type and shape that each input will get. The graph is unchanged if they differ from the record,
    if the executor is not registered, or if nothing is selected.
    """
    source = open_source(graph)
    result = read_graph_def(source)
    with errors_in(source.label):
        executor, name, selected, tensors = _read_placed(result)
        context = TransformContext(tensors[_GRAPH_INPUT], tensors[_GRAPH_OUTPUT])
        if find_executor(executor) and (not feeds or _feeds_match(NodeIndex(result.node), context, feeds)):
            if selected:
                fuse.fuse_nodes(result, context, executor, name, selected)
            elif tensors[_BORDER_INPUT] or tensors[_BORDER_OUTPUT]:
                fuse.fuse_border(result, context, executor, name, tensors[_BORDER_INPUT], tensors[_BORDER_OUTPUT])
            tidy(result)
    return hand_over(result, context, like=graph)


def _read_placed(graph: GraphDef) -> _Placed:
    executor = name = ""
    selected = []
    listed: dict[str, list[tuple[int, str]]] = {
        role: [] for role in (_GRAPH_INPUT, _GRAPH_OUTPUT, _BORDER_INPUT, _BORDER_OUTPUT)
    }
    for node in graph.node:
        for text in str(editing.attr_of(node, _ROLES, "")).split(":"):
            if not _ROLE.fullmatch(text):
                raise ConverterError(
                    f"node {node.name!r} has no valid attribute {_ROLES}; run place_remote_graph_arguments last"
                )
            role, *fields = text.split(",")
            if role == _SELECTED:
                selected.append(node.name)
            elif role != _NONE:
                listed[role].append((int(fields[1]), with_port(Endpoint(node.name, int(fields[0])))))
            if role == _GRAPH_INPUT:
                executor, name = fields[2:]
    tensors = {role: [text for _, text in sorted(entries)] for role, entries in listed.items()}
    return _Placed(executor, name, selected, tensors)


def _feeds_match(
    index: NodeIndex, context: TransformContext, feeds: Mapping[str, tuple[str, Sequence[int | None]]]
) -> bool:
    given = {parse_endpoint(name): spec_of(parse_type(dtype), sizes) for name, (dtype, sizes) in feeds.items()}
    return given.keys() == set(feeds_of(context, index)) and all(
        recorded_spec(index.nodes[feed.node], feed.port) in (None, spec) for feed, spec in given.items()
    )
