"""Transforms that change names, attributes, devices and order, and leave the edges as they are."""

from __future__ import annotations

import itertools
import string
from collections.abc import Mapping

from tflite_exporter.readers.tensorflow.node_index import NodeIndex
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef, NodeDef
from tflite_exporter.transforms import editing
from tflite_exporter.transforms.context import TransformContext, end_nodes
from tflite_exporter.transforms.registry import register_transform

_DIGITS = string.digits + string.ascii_letters
_ALL_OPS = "*"


@register_transform
def rename_node(graph: GraphDef, context: TransformContext, *, old_node_name: str, new_node_name: str) -> None:
    names = [node.name for node in graph.node]
    if new_node_name in names:
        raise ConverterError(f"a node is named {new_node_name!r} already; choose another new_node_name")
    if old_node_name not in names:
        context.warnings.append(
            f"no node is named {old_node_name!r}, so nothing is renamed.{suggestion(old_node_name, names)}"
        )
        return
    _rename(graph, context, {old_node_name: new_node_name})


@register_transform
def obfuscate_names(graph: GraphDef, context: TransformContext) -> None:
    kept = end_nodes(context)
    short_names = (name for name in map(_short_name, itertools.count()) if name not in kept)
    _rename(graph, context, {node.name: next(short_names) for node in graph.node if node.name not in kept})


def _short_name(number: int) -> str:
    name = ""
    while number or not name:
        number, digit = divmod(number, len(_DIGITS))
        name = _DIGITS[digit] + name
    return name


def _rename(graph: GraphDef, context: TransformContext, names: Mapping[str, str]) -> None:
    for node in graph.node:
        node.name = names.get(node.name, node.name)
    editing.rename_references(graph, names)
    context.inputs = [editing.renamed(name, names) for name in context.inputs]
    context.outputs = [editing.renamed(name, names) for name in context.outputs]


@register_transform
def rename_op(graph: GraphDef, context: TransformContext, *, old_op_name: str, new_op_name: str) -> None:
    for node in graph.node:
        if node.op == old_op_name:
            node.op = new_op_name


@register_transform
def rename_attribute(
    graph: GraphDef,
    context: TransformContext,
    *,
    old_attribute_name: str,
    new_attribute_name: str,
    op_name: str = _ALL_OPS,
) -> None:
    if old_attribute_name != new_attribute_name:
        for node in _nodes_with(graph, old_attribute_name, op_name):
            node.attr[new_attribute_name].CopyFrom(node.attr[old_attribute_name])
            del node.attr[old_attribute_name]


@register_transform
def remove_attribute(
    graph: GraphDef, context: TransformContext, *, attribute_name: str, op_name: str = _ALL_OPS
) -> None:
    for node in _nodes_with(graph, attribute_name, op_name):
        del node.attr[attribute_name]


def _nodes_with(graph: GraphDef, attribute: str, op: str) -> list[NodeDef]:
    return [node for node in graph.node if op in (_ALL_OPS, node.op) and attribute in node.attr]


@register_transform
def remove_device(graph: GraphDef, context: TransformContext) -> None:
    set_device(graph, context, device="")


@register_transform
def set_device(graph: GraphDef, context: TransformContext, *, device: str, if_default: bool = False) -> None:
    for node in graph.node:
        if not (if_default and node.device):
            node.device = device


@register_transform
def sort_by_execution_order(graph: GraphDef, context: TransformContext) -> None:
    editing.keep_nodes(graph, editing.execution_order(NodeIndex(graph.node)))


@register_transform
def backport_concatv2(graph: GraphDef, context: TransformContext) -> None:
    for node in graph.node:
        if node.op != "ConcatV2":
            continue
        inputs = editing.data_inputs(node)
        if editing.attr_of(node, "Tidx", dtypes.INT32) is not dtypes.INT32:
            raise ConverterError(f"node {node.name!r}: Concat takes only an int32 axis; make its axis one")
        node.op = "Concat"
        node.input[:] = [*inputs[-1:], *inputs[:-1], *editing.control_inputs(node)]
        if "Tidx" in node.attr:
            del node.attr["Tidx"]
