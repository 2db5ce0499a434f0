"""The transform that makes TensorFlow print tensors."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.readers.tensorflow.node_index import Endpoint, NodeIndex
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.transforms import editing
from tflite_exporter.transforms.context import TransformContext
from tflite_exporter.transforms.registry import register_transform
from tflite_exporter.transforms.tensor_types import type_of

# Readers of these operators may need a reference, which a Print does not pass on.
_REFERENCES = ("Variable", "VariableV2", "TemporaryVariable")


@register_transform
def insert_logging(
    graph: GraphDef,
    context: TransformContext,
    *,
    op: Sequence[str] = (),
    prefix: Sequence[str] = (),
    show_op: bool = False,
    show_name: bool = False,
    message: str = "",
    first_n: int = -1,
    summarize: int = 1024,
) -> None:
    index = NodeIndex(graph.node)
    readers, names = index.readers(), editing.Names(index.nodes)
    printed = {}
    for name, node in index.nodes.items():
        ports = sorted({port for _, port in readers[name] if port >= 0})
        selected = (not op or node.op in op) and (not prefix or name.startswith(tuple(prefix)))
        if not selected or not ports or editing.is_control_flow(node) or node.op in _REFERENCES:
            continue
        logger = graph.node.add(name=names.new(f"{name}__print__"), op="Print")
        logger.input.extend(f"{name}:{port}" for port in (0, *ports))
        types = {"T": type_of(node, 0), "U": [type_of(node, port) for port in ports]}
        text = message + f";{node.op};" * show_op + f";{logger.name};" * show_name
        editing.set_attrs(logger, {**types, "message": text, "first_n": first_n, "summarize": summarize})
        printed[Endpoint(name)] = Endpoint(logger.name)
    editing.redirect(index.nodes.values(), printed.get)
