"""Puts a fused node in the place of each cluster."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.readers.tensorflow.node_index import CONTROL, PLACEHOLDERS, Endpoint, NodeIndex, parse_endpoint
from tflite_exporter.readers.tensorflow.remote_graph import FUSED_OP, INFO_ATTR
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import DataType, GraphDef, NodeDef
from tflite_exporter.schema.tensorflow.protos.remote_graph_pb2 import RemoteFusedGraphExecuteInfo
from tflite_exporter.schema.tensorflow.tensors import encode_shape
from tflite_exporter.transforms import editing
from tflite_exporter.transforms.context import TransformContext, feeds_of, fetches_of, input_nodes
from tflite_exporter.transforms.fusing.clusters import Cluster, has_state, with_port
from tflite_exporter.transforms.fusing.records import default_spec, record, recorded_spec
from tflite_exporter.transforms.pruning import cut_at_inputs
from tflite_exporter.transforms.tensor_types import TensorSpec, output_types, type_of


def fuse_clusters(graph: GraphDef, context: TransformContext, clusters: Sequence[Cluster], executor: str) -> None:
    index = NodeIndex(graph.node)
    feeds, fed = feeds_of(context, index), input_nodes(context)
    specs = {feed: default_spec(index.nodes[feed.node], feed.port) for feed in feeds}
    fetched = {edge.node for edge in fetches_of(context, index)} - fed
    clusters = [_with_whole_outputs(index, cluster, fetched) for cluster in clusters]
    moved: dict[Endpoint, Endpoint] = {}
    order = {name: position for position, name in enumerate(index.nodes)}
    for cluster in clusters:
        if cluster.name in index.nodes:
            raise ConverterError(
                f"a node is named {cluster.name!r} already; choose another remote_fused_graph_node_name"
            )
        graph.node.append(_fused_node(graph, index, order, cluster, executor))
        moved.update({parse_endpoint(text): Endpoint(cluster.name, port) for port, text in enumerate(cluster.outputs)})
    # A graph input that is fused as a constant is still an input for its readers outside.
    moved = {old: new for old, new in moved.items() if old not in specs}
    replaced = {old.node: None for old in moved if old.node in fetched}
    editing.redirect(graph.node, moved.get)
    _redirect_control_inputs(graph, clusters)
    for name in replaced:
        _pass_through(index.nodes[name], moved)
    editing.keep_nodes(graph, [*(node.name for node in graph.node if node.name not in replaced), *replaced])
    became_placeholders = [feed for feed in feeds if index.nodes[feed.node].op not in PLACEHOLDERS]
    stateful = [
        name for cluster in clusters for name in cluster.members if has_state(index, name) and name not in replaced
    ]
    cut_at_inputs(graph, context, specs)
    result = NodeIndex(graph.node)
    for feed, name in zip(feeds, context.inputs, strict=True):
        if feed in became_placeholders:
            record(result.nodes[parse_endpoint(name).node], [specs[feed]])
    _check(result, stateful)


def _redirect_control_inputs(graph: GraphDef, clusters: Sequence[Cluster]) -> None:
    """Move control edges from each member to its fused node. Members that also stay in the graph keep their own."""
    moved = {
        Endpoint(name, CONTROL): Endpoint(cluster.name, CONTROL) for cluster in clusters for name in cluster.members
    }
    outsiders = [node for node in graph.node if Endpoint(node.name, CONTROL) not in moved]
    editing.redirect(outsiders, moved.get)
    for node in outsiders:
        node.input[:] = [*editing.data_inputs(node), *dict.fromkeys(editing.control_inputs(node))]


def _with_whole_outputs(index: NodeIndex, cluster: Cluster, fetched: set[str]) -> Cluster:
    """A graph output keeps its name and its port, so all the outputs of its node cross the border."""
    outputs = {parse_endpoint(text): text for text in cluster.outputs}
    for name in dict.fromkeys(edge.node for edge in outputs if edge.node in fetched):
        count = max(edge.port for edge in outputs if edge.node == name) + 1
        for port in range(len(output_types(index.nodes[name], count))):
            outputs.setdefault(Endpoint(name, port), with_port(Endpoint(name, port)))
    return cluster._replace(outputs=list(outputs.values()))


def _pass_through(node: NodeDef, moved: dict[Endpoint, Endpoint]) -> None:
    sources = [moved[old] for old in sorted(moved) if old.node == node.name]
    types = output_types(node, len(sources))
    op, attrs = ("Identity", {"T": types[0]}) if len(sources) == 1 else ("IdentityN", {"T": types})
    editing.become(node, op, map(str, sources), attrs)


def _fused_node(graph: GraphDef, index: NodeIndex, order: dict[str, int], cluster: Cluster, executor: str) -> NodeDef:
    inputs, outputs = (list(map(parse_endpoint, texts)) for texts in (cluster.inputs, cluster.outputs))
    specs = [default_spec(index.nodes[edge.node], edge.port) for edge in inputs]
    recorded = [recorded_spec(index.nodes[edge.node], edge.port) for edge in outputs]
    info = RemoteFusedGraphExecuteInfo(executor_name=executor, graph_output_node_name=cluster.outputs)
    control_inputs = _fill_remote_graph(info, index, cluster, dict(zip(inputs, specs, strict=True)))
    info.remote_graph.node.sort(key=lambda node: order.get(node.name, -1))
    _copy_functions(graph, info.remote_graph)
    info.default_graph_input_tensor_shape.extend(map(_shape_type, specs))
    if all(recorded):
        info.default_graph_output_tensor_shape.extend(_shape_type(spec) for spec in recorded if spec)
    node = NodeDef(name=cluster.name, op=FUSED_OP, input=[*map(str, inputs), *control_inputs])
    attrs = {
        "Tinputs": [spec.dtype for spec in specs],
        "Toutputs": [type_of(index.nodes[edge.node], edge.port) for edge in outputs],
        INFO_ATTR: info.SerializeToString(deterministic=True),
    }
    editing.set_attrs(node, attrs)
    return node


def _fill_remote_graph(
    info: RemoteFusedGraphExecuteInfo, index: NodeIndex, cluster: Cluster, specs: dict[Endpoint, TensorSpec]
) -> list[str]:
    """Returns the members' control inputs from outside, which the fused node takes over."""
    remote, members = info.remote_graph, set(cluster.members)
    names = editing.Names([*members, *(edge.node for edge in specs)])
    moved = {}
    for text, (edge, spec) in zip(cluster.inputs, specs.items(), strict=True):
        node = remote.node.add(name=edge.node)
        # A placeholder has one output, and cannot share its name with a member.
        if edge.port or edge.node in members:
            node.name = names.new(f"{edge.node}/output_{edge.port}")
            moved[edge] = Endpoint(node.name)
        editing.become(node, "Placeholder", (), spec._asdict())
        record(node, [spec])
        info.graph_input_node_name.append(with_port(moved[edge]) if edge in moved else text)
    control_inputs: dict[str, None] = {}
    for name in cluster.members:
        node = remote.node.add()
        node.CopyFrom(index.nodes[name])
        outside = [text for text in editing.control_inputs(node) if text[1:] not in members]
        node.input[:] = [text for text in node.input if text not in outside]
        control_inputs.update(dict.fromkeys(outside))
    editing.redirect(remote.node, moved.get)
    editing.edit_colocations(remote, lambda name: name if name in members else None)
    remote.versions.SetInParent()
    return list(control_inputs)


def _copy_functions(graph: GraphDef, remote: GraphDef) -> None:
    """Copy the functions that the members call, and those that these call."""
    unused = {function.signature.name: function for function in graph.library.function}
    remote.library.SetInParent()
    nodes = list(remote.node) if unused else []
    for node in nodes:
        called = (function.name for attr in node.attr.values() for function in (attr.func, *attr.list.func))
        for name in sorted({node.op, *called}.intersection(unused)):
            remote.library.function.append(unused[name])
            nodes += unused.pop(name).node_def


def _shape_type(spec: TensorSpec) -> RemoteFusedGraphExecuteInfo.TensorShapeTypeProto:
    dtype, shape = DataType.Name(spec.dtype.tensorflow), encode_shape(spec.shape.sizes)
    return RemoteFusedGraphExecuteInfo.TensorShapeTypeProto(dtype=dtype, shape=shape)


def _check(result: NodeIndex, stateful_members: Sequence[str]) -> None:
    for name in stateful_members:
        if name in result.nodes:
            raise ConverterError(
                f"node {name!r} has state, and would run both inside and outside the fused node; "
                "add its outputs to border_outputs"
            )
    try:
        editing.execution_order(result)
    except ConverterError as error:
        raise ConverterError(
            "a path leaves the border and comes back, so fusing would make a cycle; "
            "move the border, or use fused_nodes, which splits such a cluster"
        ) from error
