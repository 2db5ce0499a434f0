"""The transform `fuse_remote_graph`, and its four ways to choose nodes."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.readers.tensorflow.node_index import NodeIndex
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.transforms.context import TransformContext
from tflite_exporter.transforms.fusing.clusters import cluster_within_border, clusters_of_nodes
from tflite_exporter.transforms.fusing.executors import executor_names, find_executor
from tflite_exporter.transforms.fusing.records import record_types
from tflite_exporter.transforms.fusing.splice import fuse_clusters
from tflite_exporter.transforms.registry import register_transform
from tflite_exporter.transforms.runner import apply_in_place

_DEFAULT_NODE_NAME = "fused"


@register_transform
def fuse_remote_graph(
    graph: GraphDef,
    context: TransformContext,
    *,
    remote_fused_graph_executor_name: str,
    remote_fused_graph_node_name: str = "",
    input_types: str = "",
    input_shapes: str | None = None,
    fused_nodes: str = "",
    border_inputs: str = "",
    border_outputs: str = "",
    fused_op_types: str = "",
    fuse_by_executor: bool = False,
) -> None:
    executor, name = remote_fused_graph_executor_name, remote_fused_graph_node_name
    selects = bool(fused_nodes or border_inputs or border_outputs or fused_op_types)
    if not selects and not fuse_by_executor:
        raise ConverterError("nothing is selected; give fused_nodes, both borders, fused_op_types or fuse_by_executor")
    check_labels(executor, name if selects else _DEFAULT_NODE_NAME)
    if not selects and not _is_enabled(executor):
        return
    record_types(graph, context, input_types, input_shapes)
    if fused_nodes:
        fuse_nodes(graph, context, executor, name, split_list(fused_nodes))
    elif border_inputs or border_outputs:
        fuse_border(graph, context, executor, name, split_list(border_inputs), split_list(border_outputs))
    elif fused_op_types:
        fuse_nodes(graph, context, executor, name, nodes_of_types(graph, split_list(fused_op_types)))
    elif chosen := find_executor(executor):
        if chosen.rewrite:
            apply_in_place(chosen.rewrite, graph, context)
        if chosen.op_types:
            fuse_nodes(graph, context, executor, name or _DEFAULT_NODE_NAME, nodes_of_types(graph, chosen.op_types))


def _is_enabled(name: str) -> bool:
    executor = find_executor(name)
    if executor is None:
        raise ConverterError(
            f"no executor is named {name!r} (registered: {', '.join(executor_names()) or 'none'}); "
            "call tflite_exporter.transforms.register_executor first, or use fused_op_types"
        )
    return executor.enabled


def check_labels(executor: str, name: str) -> None:
    if not executor:
        raise ConverterError("remote_fused_graph_executor_name is empty; name the executor")
    if not name or ":" in name or name.startswith("^"):
        raise ConverterError("give remote_fused_graph_node_name, a node name for the result")


def split_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def nodes_of_types(graph: GraphDef, op_types: Sequence[str]) -> list[str]:
    return [node.name for node in graph.node if node.op in op_types]


def fuse_nodes(graph: GraphDef, context: TransformContext, executor: str, name: str, nodes: Sequence[str]) -> None:
    clusters = clusters_of_nodes(NodeIndex(graph.node), context, name, nodes)
    if clusters:
        fuse_clusters(graph, context, clusters, executor)
    else:
        context.warnings.append("no node that can be fused is selected, so nothing is fused")


def fuse_border(
    graph: GraphDef, context: TransformContext, executor: str, name: str, inputs: Sequence[str], outputs: Sequence[str]
) -> None:
    if not inputs or not outputs:
        raise ConverterError("a border needs both border_inputs and border_outputs")
    fuse_clusters(
        graph, context, [cluster_within_border(NodeIndex(graph.node), context, name, inputs, outputs)], executor
    )
