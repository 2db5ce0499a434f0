"""The content of constants. It follows the tables in the file, one constant at a time, aligned and deduplicated."""

from __future__ import annotations

import struct
from contextlib import closing
from operator import attrgetter
from typing import BinaryIO

import numpy as np

from tflite_exporter.base.prefetch import prefetched
from tflite_exporter.base.progress import report_progress
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import LARGE, Constant, contiguous
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.stored import Encoded
from tflite_exporter.schema.tflite.table_builder import TableBuilder

# A flatbuffer cannot pass 2 GiB. Above this, large constants are addressed from the start of the file instead.
INLINE_LIMIT = 2**31 - 2**28
_SAMPLES = 256
_PREFETCHED_BYTES = 24 * 2**20


class _Buffer:
    def __init__(self, content: bytes | Constant) -> None:
        self.content = content
        # Where its fields, and the tensors' references to it, lie: counted back from the end of the tables.
        self.fields: list[int] = []
        self.references: list[int] = []


class Buffers:
    def __init__(self) -> None:
        self._buffers = [_Buffer(b"")]
        self._indices: dict[bytes | Constant, int] = {b"": 0}
        # Where `write` has put each large constant.
        self.starts: dict[Constant, int] = {}

    def index(self, content: bytes | Constant) -> int:
        """Equal small contents get one index now. Large ones are compared when they are written."""
        if isinstance(content, Encoded):
            content = content.content
        if isinstance(content, Constant) and (content.size < LARGE or content.dtype is dtypes.STRING):
            content = _pack_strings(content.array) if content.dtype is dtypes.STRING else content.array.tobytes()
        if content not in self._indices:
            self._indices[content] = len(self._buffers)
            self._buffers.append(_Buffer(content))
        return self._indices[content]

    def note_reference(self, index: int, offset: int) -> None:
        self._buffers[index].references.append(offset)

    @property
    def outside(self) -> bool:
        """Whether large constants lie outside the flatbuffer."""
        return self._total_bytes() > INLINE_LIMIT

    def _total_bytes(self) -> int:
        contents = (buffer.content for buffer in self._buffers)
        return sum(len(c) if isinstance(c, bytes) else c.byte_count for c in contents)

    def build_tables(self, builder: TableBuilder) -> list[int]:
        """Tables whose fields hold a placeholder, since a field with its default value would take no space."""
        outside, tables = self.outside, []
        for buffer in self._buffers:
            fields: tuple[str, ...] = (
                ("Offset", "Size") if outside and isinstance(buffer.content, Constant) else ("Data",)
            )
            fields = fields if buffer.content else ()
            tables.append(builder.table("Buffer", **dict.fromkeys(fields, 1)))
            buffer.fields = [builder.field_offset(field) for field in fields]
        return tables

    def write(self, file: BinaryIO, tables: bytearray) -> None:
        """Write the whole file, which must be open for reading too."""
        file.write(tables)
        # Small contents come first, so that they stay within reach of a flatbuffer's offsets.
        for buffer in self._buffers:
            if isinstance(buffer.content, bytes) and buffer.content:
                _append(file, tables, buffer, buffer.content)
        self._write_large(file, tables)
        # Some kernels read a little past the end of their data.
        file.write(bytes(bindings.ALIGNMENT + -file.tell() % bindings.ALIGNMENT))
        file.truncate()
        file.seek(0)
        file.write(tables)

    def _write_large(self, file: BinaryIO, tables: bytearray) -> None:
        """Another thread loads and folds the next constants meanwhile."""
        total = self._total_bytes()
        large = {index: content for content, index in self._indices.items() if isinstance(content, Constant)}
        written: dict[tuple[int, bytes], list[tuple[int, int]]] = {}
        with closing(prefetched(_bytes_of, large.values(), attrgetter("byte_count"), _PREFETCHED_BYTES)) as contents:
            for index, constant in large.items():
                report_progress("Writing", min(file.tell(), total), total)
                buffer, data = self._buffers[index], next(contents)
                similar = written.setdefault((data.size, data[:: max(data.size // _SAMPLES, 1) | 1].tobytes()), [])
                same = next(((other, start) for other, start in similar if _holds(file, start, data)), None)
                if same is None:
                    self.starts[constant] = _append(file, tables, buffer, data.data)
                    similar.append((index, self.starts[constant]))
                else:
                    twin, self.starts[constant] = same
                    _append(file, tables, buffer, b"")
                    for offset in buffer.references:
                        struct.pack_into("<I", tables, len(tables) - offset, twin)
                del data


def _bytes_of(constant: Constant) -> Array:
    return contiguous(constant.array).reshape(-1).view(np.uint8)


def _append(file: BinaryIO, tables: bytearray, buffer: _Buffer, data: bytes | memoryview) -> int:
    """Write a vector whose elements are aligned, point the buffer at it, and return where they start."""
    position = file.tell()
    start = position + 4 + -(position + 4) % bindings.ALIGNMENT
    file.write(struct.pack("<I", len(data) % 2**32).rjust(start - position, b"\0"))
    file.write(data)
    fields = [len(tables) - offset for offset in buffer.fields]
    if len(fields) == 1:
        struct.pack_into("<I", tables, fields[0], start - 4 - fields[0])
    else:
        struct.pack_into("<Q", tables, fields[0], start if data else 0)
        struct.pack_into("<Q", tables, fields[1], len(data))
    return start


def _holds(file: BinaryIO, start: int, data: Array) -> bool:
    end = file.tell()
    file.seek(start)
    same = np.array_equal(np.frombuffer(file.read(data.size), np.uint8), data)
    file.seek(end)
    return bool(same)


def _pack_strings(array: Array) -> bytes:
    """The count, the offset of each string and of the end, and then the strings."""
    strings = list(array.flat)
    offsets = np.cumsum([4 * (len(strings) + 2), *map(len, strings)])
    return np.array([len(strings), *offsets], "<i4").tobytes() + b"".join(strings)
