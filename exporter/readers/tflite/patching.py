"""Changes which part of a .tflite file the interpreter runs, in a copy of its bytes. Nothing else is written anew."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from tflite_exporter.readers.tflite.description import Parser
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.tflite.stored import Part

# Where the vtable of a SubGraph has these fields.
_INPUTS, _OUTPUTS, _OPERATORS = 6, 8, 10
_OFFSET_BYTES = 4
_MAX_FLATBUFFER_BYTES = 2**31 - 2**16


def cut_out(parser: Parser, part: Part) -> bytearray:
    """The file with only the part's operators, inputs and outputs in the part's subgraph."""
    if len(parser.data) > _MAX_FLATBUFFER_BYTES:
        raise Unsupported("a file of more than 2 GiB cannot be cut; leave out --inputs and --outputs")
    data, subgraph = bytearray(parser.data), parser.subgraphs[part.subgraph]
    if operators := parser.items(subgraph, "Operators"):
        kept = [operators[place] for place in part.operators or ()]
        start = subgraph._tab.Vector(subgraph._tab.Offset(_OPERATORS))
        struct.pack_into("<I", data, start - _OFFSET_BYTES, len(kept))
        for place, operator in enumerate(kept):
            _point(data, start + _OFFSET_BYTES * place, operator._tab.Pos)
    _replace_vector(data, subgraph, _INPUTS, part.inputs)
    _replace_vector(data, subgraph, _OUTPUTS, part.outputs)
    return data


def _replace_vector(data: bytearray, table: Any, field: int, numbers: Sequence[int]) -> None:
    """Append the new vector to the file and point the field at it. A flatbuffer's offsets can only point forward."""
    if table._tab.Offset(field):
        data += bytes(-len(data) % _OFFSET_BYTES)
        _point(data, table._tab.Pos + table._tab.Offset(field), len(data))
        data += struct.pack(f"<I{len(numbers)}i", len(numbers), *numbers)
    elif numbers:
        raise Unsupported("a subgraph that has no inputs or no outputs cannot be given some")


def _point(data: bytearray, position: int, target: int) -> None:
    struct.pack_into("<I", data, position, target - position)
