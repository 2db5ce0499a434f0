"""The fields of an encoded protocol buffer, found without copying their content."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
FIXED_SIZES = {FIXED64: 8, FIXED32: 4}
_MAX_VARINT_BITS = 70


class Field(NamedTuple):
    """Its tag is at `start`, and its content runs from `body` to `end`."""

    tag: int
    start: int
    body: int
    end: int


def varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """The number, and the position after it. Raises IndexError if it is cut off."""
    number = shift = 0
    while (byte := data[position]) & 0x80 and shift < _MAX_VARINT_BITS:
        number |= (byte & 0x7F) << shift
        shift += 7
        position += 1
    return number | byte << shift, position + 1


def delimited(number: int, body: bytes) -> bytes:
    """An encoded field with this content."""
    head = bytearray()
    for item in (number << 3 | DELIMITED, len(body)):
        while item >= 0x80:
            head.append(item & 0x7F | 0x80)
            item >>= 7
        head.append(item)
    return bytes(head) + body


def fields(data: memoryview, position: int, end: int) -> Iterator[Field]:
    """Raises IndexError if one is cut off."""
    while position < end:
        start = position
        # Nearly all tags and lengths take one byte.
        tag, body = (data[start], start + 1) if data[start] < 0x80 else varint(data, start)
        if tag & 7 == DELIMITED:
            length, body = (data[body], body + 1) if data[body] < 0x80 else varint(data, body)
            position = body + length
        else:
            position = varint(data, body)[1] if tag & 7 == VARINT else body + FIXED_SIZES.get(tag & 7, 0)
        if position > end:
            raise IndexError("a field is longer than its message")
        yield Field(tag, start, body, position)


class Cursor:
    """Reads bytes from front to back. Reading past their end raises ValueError."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.position = 0

    @property
    def at_end(self) -> bool:
        return self.position >= len(self.data)

    def take(self, count: int) -> bytes:
        self.position += count
        if self.position > len(self.data):
            raise ValueError("a record is cut off")
        return self.data[self.position - count : self.position]

    def fixed(self, width: int) -> int:
        return int.from_bytes(self.take(width), "little")

    def varint(self) -> int:
        try:
            number, self.position = varint(self.data, self.position)
        except IndexError as error:
            raise ValueError("a number is cut off") from error
        return number
