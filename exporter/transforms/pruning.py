"""Transforms that take nodes and edges away."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence

from tflite_exporter.readers.tensorflow.node_index import CONTROL, PLACEHOLDERS, Endpoint, NodeIndex, parse_endpoint
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef, NodeDef
from tflite_exporter.transforms import editing
from tflite_exporter.transforms.context import TransformContext, end_nodes, feeds_of, fetches_of, input_nodes
from tflite_exporter.transforms.registry import register_transform
from tflite_exporter.transforms.tensor_types import TensorSpec, parse_shape, parse_type, type_of


@register_transform
def strip_unused_nodes(
    graph: GraphDef,
    context: TransformContext,
    *,
    type: str | None = None,
    shape: str = "",
    name: Sequence[str] = (),
    type_for_name: Sequence[str] = (),
    shape_for_name: Sequence[str] = (),
) -> None:
    if any(listed and len(listed) != len(name) for listed in (type_for_name, shape_for_name)):
        raise ConverterError("give one type_for_name and one shape_for_name for each name")
    index = NodeIndex(graph.node)
    feeds = feeds_of(context, index)
    named = [parse_endpoint(text) for text in name]
    for endpoint in named:
        if endpoint not in feeds:
            raise ConverterError(f"{str(endpoint)!r} is not an input.{suggestion(str(endpoint), context.inputs)}")
    types, shapes = dict(zip(named, type_for_name, strict=False)), dict(zip(named, shape_for_name, strict=False))
    specs = {}
    for feed in feeds:
        type_text = types.get(feed, type)
        dtype = type_of(index.nodes[feed.node], feed.port) if type_text is None else parse_type(type_text)
        specs[feed] = TensorSpec(dtype, parse_shape(shapes.get(feed, shape)))
    cut_at_inputs(graph, context, specs)


def cut_at_inputs(graph: GraphDef, context: TransformContext, specs: Mapping[Endpoint, TensorSpec]) -> None:
    """Keep the inputs, as placeholders, and what the outputs need after them."""
    index = NodeIndex(graph.node)
    feeds, fetches = feeds_of(context, index), fetches_of(context, index)
    needed = set(index.needed(fetches, set(feeds)))
    names = editing.Names(index.nodes)
    moved: dict[Endpoint, Endpoint] = {}
    for feed in dict.fromkeys(feeds):
        node = index.nodes[feed.node]
        # A placeholder has one output, so it can take the name only of a node that nothing else needs.
        if feed.port or feed.node in needed:
            node = graph.node.add(name=names.new(f"{feed.node}/output_{feed.port}"))
            moved[feed] = Endpoint(node.name)
        if node.op in PLACEHOLDERS:
            node.ClearField("input")
        else:
            editing.become(node, "Placeholder", (), specs[feed]._asdict())
            node.ClearField("device")
    placeholders = [moved.get(feed, feed).node for feed in feeds]
    kept = needed.union(placeholders)
    gone = {
        Endpoint(feed.node, CONTROL): Endpoint(new.node, CONTROL)
        for feed, new in moved.items()
        if feed.node not in kept
    }
    editing.keep_nodes(graph, [node.name for node in graph.node if node.name in kept])
    editing.redirect(graph.node, {**moved, **gone}.get)
    for listed, endpoints in ((context.inputs, feeds), (context.outputs, fetches)):
        listed[:] = [str(moved.get(endpoint, text)) for text, endpoint in zip(listed, endpoints, strict=True)]
    context.warnings += [f"input {str(feed)!r} is now the placeholder {new.node!r}" for feed, new in moved.items()]


@register_transform
def remove_control_dependencies(graph: GraphDef, context: TransformContext) -> None:
    for node in graph.node:
        node.input[:] = editing.data_inputs(node)


@register_transform
def remove_nodes(graph: GraphDef, context: TransformContext, *, op: Sequence[str], max_inputs: int = 1) -> None:
    index = NodeIndex(graph.node)
    readers, kept = index.readers(), end_nodes(context)
    # For each removed node: its first input, and then its control inputs.
    bypasses: dict[str, list[str]] = {}
    order = editing.execution_order(index)
    for name in order:
        node = index.nodes[name]
        if node.op in op and name not in kept and 1 <= len(editing.data_inputs(node)) <= max_inputs:
            _bypass(node, bypasses)
            if _may_bypass(index, node, readers[name]):
                bypasses[name] = [editing.data_inputs(node)[0], *editing.control_inputs(node)]
    editing.drop_nodes(graph, bypasses)
    for node in graph.node:
        _bypass(node, bypasses)


def _may_bypass(index: NodeIndex, node: NodeDef, readers: list[tuple[str, int]]) -> bool:
    source = index.nodes.get(parse_endpoint(node.input[0]).node)
    # A control edge cannot name one output of a Switch, and one into a Merge no longer belongs to its branch.
    marks_branch = source is not None and source.op.endswith("Switch") and any(port == CONTROL for _, port in readers)
    guards_branch = editing.control_inputs(node) and any(index.nodes[name].op.endswith("Merge") for name, _ in readers)
    return not (marks_branch or guards_branch or any(port > 0 for _, port in readers))


def _bypass(node: NodeDef, bypasses: Mapping[str, list[str]]) -> None:
    data, controls = [], []
    for text in node.input:
        edge = parse_endpoint(text)
        source, *inherited = bypasses.get(edge.node, [text])
        if edge.port == CONTROL:
            controls.append("^" + parse_endpoint(source).node)
        else:
            data.append(source)
        controls += inherited
    node.input[:] = [*data, *dict.fromkeys(controls)]


@register_transform
def merge_duplicate_nodes(graph: GraphDef, context: TransformContext) -> None:
    index = NodeIndex(graph.node)
    fed, kept = input_nodes(context), end_nodes(context)
    first: dict[object, str] = {}
    merged: dict[str, str] = {}
    for name in editing.execution_order(index):
        node = index.nodes[name]
        if name in fed or not editing.is_pure(node):
            continue
        edges = tuple(edge._replace(node=merged.get(edge.node, edge.node)) for edge in index.edges(name))
        original = first.setdefault((edges, _digest(node)), name)
        if original != name and name not in kept:
            merged[name] = original
    editing.drop_nodes(graph, merged)
    editing.rename_references(graph, merged)


def _digest(node: NodeDef) -> bytes:
    content = NodeDef(op=node.op, device=node.device, attr=node.attr)
    return hashlib.sha256(content.SerializeToString(deterministic=True)).digest()
