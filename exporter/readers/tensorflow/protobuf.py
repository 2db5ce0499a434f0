"""Parses TensorFlow's messages, binary or text."""

from __future__ import annotations

import re
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from tflite_exporter.readers.source import GRAPH_DEF, Source
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef

Proto = TypeVar("Proto", bound=Message)
# A text message opens with a field name and a brace or colon, after any BOM, space and comments.
_TEXT_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*[\r\n])*[a-z_]{4,}\s*(?:[{<:]|#)")


def is_text(data: bytes | memoryview) -> bool:
    # A binary message may start with bytes that look like text, but soon has control characters.
    return _TEXT_START.match(data) is not None and not re.search(rb"[\x00-\x08\x0e-\x1a]", data[:1024])


def parse_message(kind: type[Proto], data: bytes, label: str) -> Proto:
    """`label` names the file in an error."""
    if not is_text(data):
        try:
            return kind.FromString(data)
        except DecodeError as error:
            raise ConverterError(
                f"{label}: not a readable {kind.DESCRIPTOR.name}: the file is cut off, damaged or of another kind. "
                "Copy or export it again"
            ) from error
    from google.protobuf import text_format

    try:
        lines = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        return text_format.Parse(lines, kind())
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise ConverterError(
            f"{label}: not a valid text {kind.DESCRIPTOR.name}: {str(error)[:300]}. Correct that, or export it again"
        ) from error


def read_graph_def(source: Source) -> GraphDef:
    if source.format != GRAPH_DEF:
        raise ConverterError(f"{source.label}: this is a {source.format} model, but a frozen GraphDef is needed")
    return parse_message(GraphDef, source.read_bytes(), source.label)
