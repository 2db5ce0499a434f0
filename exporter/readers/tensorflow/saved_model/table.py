"""Reads the sorted table that is a checkpoint's index. The format is LevelDB's. Damage raises `ValueError`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import google_crc32c

from tflite_exporter.schema.wire import Cursor

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_MASK_DELTA = 0xA282EAD8
_UNCOMPRESSED, _SNAPPY = 0, 1
# Keys share prefixes, so a small hostile block could expand to a huge amount of them.
_MAX_KEY_BYTES = 2**12


def masked_checksum(parts: Iterable[Any]) -> int:
    """CRC32C, rotated and shifted as TensorFlow stores it. The parts are `bytes` or read-only arrays of bytes."""
    crc = 0
    for part in parts:
        crc = google_crc32c.extend(crc, part)
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF


def read_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_BYTES or not data.endswith(_MAGIC):
        raise ValueError("it is cut off, or is no checkpoint index")
    footer = Cursor(data[-_FOOTER_BYTES:])
    _, _, offset, size = (footer.varint() for _ in range(4))
    entries: dict[bytes, bytes] = {}
    end = 0
    for _, handle in _records(_block(data, offset, size)):
        cursor = Cursor(handle)
        start, length = cursor.varint(), cursor.varint()
        if start < end:
            raise ValueError("its blocks overlap")
        end = start + length
        entries.update(_records(_block(data, start, length)))
    return entries


def _block(data: bytes, offset: int, size: int) -> bytes:
    cursor = Cursor(data)
    cursor.position = offset
    content, kind = cursor.take(size), cursor.take(1)
    if cursor.fixed(4) != masked_checksum([content, kind]):
        raise ValueError("a block fails its checksum")
    if kind[0] not in (_UNCOMPRESSED, _SNAPPY):
        raise ValueError(f"a block has the unknown compression {kind[0]}")
    return decompress_snappy(content) if kind[0] == _SNAPPY else content


def _records(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    # The block ends with offsets for binary search, and their count.
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    if end < 0:
        raise ValueError("a block is cut off")
    cursor = Cursor(block[:end])
    key = b""
    while not cursor.at_end:
        shared, own, length = cursor.varint(), cursor.varint(), cursor.varint()
        if shared > len(key) or shared + own > _MAX_KEY_BYTES:
            raise ValueError("a key is malformed")
        key = key[:shared] + cursor.take(own)
        yield key, cursor.take(length)


def decompress_snappy(data: bytes) -> bytes:
    """Early releases of TensorFlow compressed the index."""
    cursor = Cursor(data)
    expected = cursor.varint()
    output = bytearray()
    while not cursor.at_end:
        upper, kind = divmod(cursor.fixed(1), 4)
        if kind == 0:
            output += cursor.take(1 + (upper if upper < 60 else cursor.fixed(upper - 59)))
            continue
        if kind == 1:
            length, distance = 4 + upper % 8, (upper // 8) << 8 | cursor.fixed(1)
        else:
            length, distance = 1 + upper, cursor.fixed(2 if kind == 2 else 4)
        if not 0 < distance <= len(output):
            raise ValueError("a compressed block points outside itself")
        start = len(output) - distance
        # A copy may overlap what it writes, and then repeats.
        output += (output[start : start + length] * (length // distance + 1))[:length]
    if len(output) != expected:
        raise ValueError("a compressed block has the wrong length")
    return bytes(output)
