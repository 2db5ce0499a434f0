"""The wire encoding that TensorFlow hashes: that of protobuf, with the entries of every map in ascending order.

Python's `deterministic=True` is another order: it puts `Tidx` before `T`, and integer keys in descending order.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from google.protobuf.message import Message

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_FIXED_SIZES = {_FIXED64: 8, _FIXED32: 4}
_KEY_FIELD = 1


def serialize(message: Message) -> bytearray:
    data = bytearray(message.SerializeToString())
    sort_maps(memoryview(data), message.DESCRIPTOR)
    return data


def sort_maps(data: memoryview, descriptor: Any) -> None:
    """Reorder the encoding of a valid message in place. No length changes."""
    _sort_maps(data, 0, len(data), descriptor)


def _sort_maps(data: memoryview, position: int, end: int, descriptor: Any) -> None:
    fields = _fields_with_maps(descriptor)
    # The key, start and end of each of the adjacent entries of one map.
    run: list[tuple[Any, int, int]] = []
    run_tag = 0
    while position < end:
        start = position
        tag, position = _varint(data, position)
        if run and tag != run_tag:
            _reorder(data, run)
            run = []
        if tag & 7 == _DELIMITED:
            length, body = _varint(data, position)
            position = body + length
            if tag in fields:
                inner, is_entry = fields[tag]
                _sort_maps(data, body, position, inner)
                if is_entry:
                    run.append((_key(data, body, position), start, position))
                    run_tag = tag
        elif tag & 7 == _VARINT:
            position = _varint(data, position)[1]
        else:
            position += _FIXED_SIZES.get(tag & 7, 0)
    if run:
        _reorder(data, run)


def _reorder(data: memoryview, run: list[tuple[Any, int, int]]) -> None:
    ordered = sorted(run)
    if ordered != run:
        data[run[0][1] : run[-1][2]] = b"".join([data[start:end] for _, start, end in ordered])


def _key(data: memoryview, position: int, end: int) -> tuple[int, bytes]:
    """A number or a text, in one form that sorts. Encoders write the key first, unless it is zero or empty."""
    if position == end or data[position] >> 3 != _KEY_FIELD:
        return 0, b""
    wire_type = data[position] & 7
    if wire_type in _FIXED_SIZES:
        return int.from_bytes(data[position + 1 : position + 1 + _FIXED_SIZES[wire_type]], "little"), b""
    number, position = _varint(data, position + 1)
    return (number, b"") if wire_type == _VARINT else (0, bytes(data[position : position + number]))


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := data[position]) & 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
        position += 1
    return number | byte << shift, position + 1


@cache
def _fields_with_maps(descriptor: Any) -> dict[int, tuple[Any, bool]]:
    """By tag, the type of each field that is or holds a map, and whether it is one."""
    return {
        field.number << 3 | _DELIMITED: (field.message_type, field.message_type.GetOptions().map_entry)
        for field in descriptor.fields
        if field.message_type is not None and _holds_map(field.message_type)
    }


def _holds_map(descriptor: Any) -> bool:
    reached = [descriptor]
    for message in reached:
        reached += {field.message_type: None for field in message.fields if field.message_type not in (None, *reached)}
    return any(message.GetOptions().map_entry for message in reached)
