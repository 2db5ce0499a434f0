"""Parses a binary GraphDef around its large tensors. Protobuf would copy each of them three times."""

from __future__ import annotations

import contextlib

from google.protobuf.message import DecodeError

from tflite_exporter.readers.source import Source
from tflite_exporter.readers.tensorflow.protobuf import is_text, read_graph_def
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.schema.wire import DELIMITED, Field, fields

_LARGE_BYTES = 2**14
_NODE, _ATTR, _KEY, _VALUE, _TENSOR, _CONTENT = (number << 3 | DELIMITED for number in (1, 5, 1, 2, 8, 4))


def read_lean_graph(source: Source) -> tuple[GraphDef, dict[str, memoryview]]:
    """The graph without the `tensor_content` of its large constants, and those contents by node name."""
    data = source.writable_content()
    if not is_text(data):
        # Protobuf says what is wrong with a damaged file.
        with contextlib.suppress(IndexError, DecodeError):
            return _parse_around_contents(data)
    return read_graph_def(source), {}


def _parse_around_contents(data: memoryview) -> tuple[GraphDef, dict[str, memoryview]]:
    graph, contents, parsed = GraphDef(), {}, 0
    for field in fields(data, 0, len(data)):
        path = _path_to_content(data, field) if field.tag == _NODE and field.end - field.body > _LARGE_BYTES else None
        if path is not None:
            attr, tensor, content = path
            graph.MergeFromString(bytes(data[parsed : field.start]))
            parsed = field.end
            node = graph.node.add()
            node.MergeFromString(_without(data, field, attr))
            if node.op == "Const":
                node.attr["value"].tensor.MergeFromString(_without(data, tensor, content))
                # Too short on purpose: a reader that forgets the contents gets an error, and not zeros.
                node.attr["value"].tensor.tensor_content = b"?"
                contents[node.name] = data[content.body : content.end]
            else:
                node.ParseFromString(bytes(data[field.body : field.end]))
    graph.MergeFromString(bytes(data[parsed:]))
    return graph, contents


def _path_to_content(data: memoryview, node: Field) -> tuple[Field, Field, Field] | None:
    """The node's attribute `value`, its tensor and that tensor's content."""
    for attr in fields(data, node.body, node.end):
        key = _only(data, attr, _KEY) if attr.tag == _ATTR else None
        if key and bytes(data[key.body : key.end]) == b"value":
            tensor = _only(data, _only(data, attr, _VALUE), _TENSOR)
            content = _only(data, tensor, _CONTENT)
            return (attr, tensor, content) if tensor and content else None
    return None


def _only(data: memoryview, message: Field | None, tag: int) -> Field | None:
    found = [field for field in fields(data, message.body, message.end) if field.tag == tag] if message else []
    return found[0] if len(found) == 1 else None


def _without(data: memoryview, message: Field, part: Field) -> bytes:
    return b"".join([data[message.body : part.start], data[part.end : message.end]])
