"""Reads the subgraph that a RemoteFusedGraphExecute node carries."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from google.protobuf.message import DecodeError

from tflite_exporter.readers.tensorflow.node_index import PLACEHOLDERS, NodeIndex
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.graph import Graph, Value
from tflite_exporter.schema.limits import MAX_NESTING
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import NodeDef
from tflite_exporter.schema.tensorflow.protos.remote_graph_pb2 import RemoteFusedGraphExecuteInfo

FUSED_OP = "RemoteFusedGraphExecute"
INFO_ATTR = "serialized_remote_fused_graph_execute_info"


def read_info(node: NodeDef) -> RemoteFusedGraphExecuteInfo:
    if INFO_ATTR not in node.attr:
        raise InvalidNode(f"attribute {INFO_ATTR} is missing")
    try:
        return RemoteFusedGraphExecuteInfo.FromString(node.attr[INFO_ATTR].s)
    except DecodeError as error:
        raise InvalidNode("the subgraph that it carries is damaged; fuse the graph again") from error


def read_remote_graph(node: NodeDef, inputs: Sequence[Value], import_graph: Callable[..., Graph]) -> Graph:
    """`import_graph` takes the nodes, functions, feeds, fetches and targets. Declared shapes are only defaults."""
    info = read_info(node)
    _check_nesting(info)
    index = NodeIndex(info.remote_graph.node)
    names = info.graph_input_node_name
    feeds = {
        index.lookup(name, "input"): Value(value.dtype, None, name) for name, value in zip(names, inputs, strict=False)
    }
    fetches = [index.lookup(name, "output") for name in info.graph_output_node_name]
    types = node.attr["Toutputs"].list.type if "Toutputs" in node.attr else ()
    if not len(names) == len(feeds) == len(inputs):
        raise InvalidNode(f"it has {len(inputs)} inputs, but its subgraph takes {len(names)}; fuse the graph again")
    members = [name for name, member in index.nodes.items() if member.op not in PLACEHOLDERS]
    graph = import_graph(index, info.remote_graph.library, feeds, fetches, members)
    if [value.dtype.tensorflow for value in graph.outputs] != list(types):
        raise InvalidNode("attribute Toutputs does not list the types of its subgraph's outputs; fuse the graph again")
    return graph


def _check_nesting(info: RemoteFusedGraphExecuteInfo) -> None:
    level = [info]
    for _ in range(MAX_NESTING):
        level = [read_info(node) for outer in level for node in outer.remote_graph.node if node.op == FUSED_OP]
    if level:
        raise InvalidNode(f"fused nodes are nested more than {MAX_NESTING} levels deep in it")
