"""The wire encoding that TensorFlow hashes: that of protobuf, with the entries of every map in ascending order.

Python's `deterministic=True` is another order: it puts `Tidx` before `T`, and integer keys in descending order.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from google.protobuf.message import Message

from tflite_exporter.schema.wire import DELIMITED, FIXED_SIZES, VARINT, fields, varint

_KEY_FIELD = 1


def serialize(message: Message) -> bytearray:
    data = bytearray(message.SerializeToString())
    sort_maps(memoryview(data), message.DESCRIPTOR)
    return data


def sort_maps(data: memoryview, descriptor: Any) -> None:
    """Reorder the encoding of a valid message in place. No length changes."""
    _sort_maps(data, 0, len(data), descriptor)


def _sort_maps(data: memoryview, position: int, end: int, descriptor: Any) -> None:
    nested = _fields_with_maps(descriptor)
    # The key, start and end of each of the adjacent entries of one map.
    run: list[tuple[Any, int, int]] = []
    run_tag = 0
    for tag, start, body, stop in fields(data, position, end):
        if run and tag != run_tag:
            _reorder(data, run)
            run = []
        if tag in nested:
            inner, is_entry = nested[tag]
            _sort_maps(data, body, stop, inner)
            if is_entry:
                run.append((_key(data, body, stop), start, stop))
                run_tag = tag
    if run:
        _reorder(data, run)


def _reorder(data: memoryview, run: list[tuple[Any, int, int]]) -> None:
    ordered = sorted(run)
    if ordered != run:
        data[run[0][1] : run[-1][2]] = b"".join([data[start:end] for _, start, end in ordered])


def _key(data: memoryview, position: int, end: int) -> tuple[int, bytes]:
    """The sort key of a map entry, whose key is a number or a string. Encoders write it first, or omit it if empty."""
    if position == end or data[position] >> 3 != _KEY_FIELD:
        return 0, b""
    wire_type = data[position] & 7
    if wire_type in FIXED_SIZES:
        return int.from_bytes(data[position + 1 : position + 1 + FIXED_SIZES[wire_type]], "little"), b""
    number, position = varint(data, position + 1)
    return (number, b"") if wire_type == VARINT else (0, bytes(data[position : position + number]))


@cache
def _fields_with_maps(descriptor: Any) -> dict[int, tuple[Any, bool]]:
    """By tag, the type of each field that is or holds a map, and whether it is one."""
    return {
        field.number << 3 | DELIMITED: (field.message_type, field.message_type.GetOptions().map_entry)
        for field in descriptor.fields
        if field.message_type is not None and _holds_map(field.message_type)
    }


def _holds_map(descriptor: Any) -> bool:
    reached = [descriptor]
    for message in reached:
        reached += {field.message_type: None for field in message.fields if field.message_type not in (None, *reached)}
    return any(message.GetOptions().map_entry for message in reached)
