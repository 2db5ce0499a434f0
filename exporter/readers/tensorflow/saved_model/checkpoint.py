"""The tensors of a checkpoint bundle, as constants that are mapped into memory when they are used."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence

import numpy as np
from google.protobuf.message import DecodeError

from tflite_exporter.readers.source import map_file, mapped_bytes, read_file
from tflite_exporter.readers.tensorflow.saved_model.table import masked_checksum, read_table
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import BundleEntryProto, BundleHeaderProto
from tflite_exporter.schema.tensorflow.tensors import checked_byte_count, decode_shape
from tflite_exporter.schema.wire import Cursor

# The start and length along each axis. A length of -1 is the whole axis.
Extents = Sequence[tuple[int, int]]
_CHUNK_BYTES = 2**24
_FIX = "copy or export the model again"


class Checkpoint:
    def __init__(self, prefix: str) -> None:
        """`prefix` is the path of the index without `.index`."""
        self._prefix = prefix
        self._index_path = f"{prefix}.index"
        self._shards: dict[int, _Shard] = {}
        if not os.path.isfile(self._index_path):
            raise ConverterError(f"{self._index_path} is missing, but the model has variables; copy its whole folder")
        try:
            self._entries = read_table(read_file(self._index_path))
            header = BundleHeaderProto.FromString(self._entries.get(b"", b""))
        except (ValueError, DecodeError) as error:
            raise self._damaged(str(error)) from error
        if header.num_shards < 1:
            raise self._damaged("it has no header")
        if header.endianness != BundleHeaderProto.LITTLE:
            raise ConverterError(f"{self._index_path} is big-endian; save the model on a little-endian machine")
        self._shard_count = header.num_shards

    def tensor(self, key: bytes, part: Extents | None = None) -> Constant:
        """The tensor under `key`, or a part of it. It may have been saved in other parts than that."""
        name = key.decode(errors="replace")
        if key not in self._entries:
            raise ConverterError(
                f"{self._index_path} has no tensor {name!r}; use the checkpoint that was saved with this model"
            )
        entry = self._entry(key, name)
        dtype, shape = self._type(entry, name)
        whole = [(0, -1)] * len(shape)
        if not entry.slices and part is None:
            return self._stored(entry, name)
        pieces = [] if entry.slices else [(self._region(whole, shape, name), self._stored(entry, name))]
        for saved in entry.slices:
            extents = [(e.start, e.length if e.HasField("length") else -1) for e in saved.extent]
            region = self._region(extents, shape, name)
            piece = self._stored(self._entry(_slice_key(key, extents), name), name)
            if piece.dtype is not dtype or piece.shape != tuple(map(len, region)):
                raise self._damaged(f"a slice of {name!r} has the wrong type or shape")
            pieces.append((region, piece))
        return self._assembled(self._region(part or whole, shape, name), pieces, name)

    def _damaged(self, reason: str) -> ConverterError:
        return ConverterError(f"{self._index_path} is damaged: {reason}; {_FIX}")

    def _entry(self, key: bytes, name: str) -> BundleEntryProto:
        try:
            return BundleEntryProto.FromString(self._entries[key])
        except (KeyError, DecodeError) as error:
            raise self._damaged(f"an entry of {name!r} is missing or unreadable") from error

    def _type(self, entry: BundleEntryProto, name: str) -> tuple[DType, tuple[int, ...]]:
        dtype, shape = dtypes.from_tensorflow(entry.dtype), decode_shape(entry.shape).sizes
        if shape is None or dtype in dtypes.HANDLE_TYPES:
            raise ConverterError(f"{self._index_path}: {name!r} is not a plain tensor; export the model without it")
        checked_byte_count(dtype, shape)
        return dtype, shape

    def _region(self, extents: Extents, shape: tuple[int, ...], name: str) -> list[range]:
        pairs = list(zip(extents, shape, strict=False))
        region = [range(size) if length == -1 else range(start, start + length) for (start, length), size in pairs]
        inside = all(0 <= axis.start <= axis.stop <= size for axis, size in zip(region, shape, strict=False))
        if len(extents) != len(shape) or not inside:
            raise self._damaged(f"a slice of {name!r} lies outside its shape {shape_text(shape)}")
        return region

    def _stored(self, entry: BundleEntryProto, name: str) -> Constant:
        dtype, shape = self._type(entry, name)
        count = math.prod(shape)
        fits = entry.size >= count if dtype is dtypes.STRING else entry.size == count * dtype.itemsize
        if not fits or entry.offset < 0 or not 0 <= entry.shard_id < self._shard_count:
            raise self._damaged(f"the size or place of {name!r} is wrong")
        if entry.shard_id not in self._shards:
            self._shards[entry.shard_id] = _Shard(f"{self._prefix}.data-{entry.shard_id:05}-of-{self._shard_count:05}")
        shard = self._shards[entry.shard_id]
        if entry.offset + entry.size > shard.size:
            raise ConverterError(f"{shard.path} is cut off before the end of {name!r}; {_FIX}")
        if dtype is dtypes.STRING:
            return Constant(dtype, shape, lambda: shard.strings(entry, name, count).reshape(shape))
        return Constant(dtype, shape, lambda: shard.checked_bytes(entry, name).view(dtype.numpy).reshape(shape))

    def _assembled(self, wanted: list[range], pieces: list[tuple[list[range], Constant]], name: str) -> Constant:
        for region, piece in pieces:
            if region == wanted:
                return piece
        dtype, shape = pieces[0][1].dtype, tuple(map(len, wanted))
        overlaps = [
            [range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(wanted, region, strict=True)]
            for region, _ in pieces
        ]
        gap = self._damaged(f"the slices of {name!r} do not cover it")
        if sum(math.prod(map(len, overlap)) for overlap in overlaps) != math.prod(shape):
            raise gap

        def load() -> Array:
            result, filled = np.empty(shape, dtype.numpy), np.zeros(shape, bool)
            for overlap, (region, piece) in zip(overlaps, pieces, strict=True):
                if all(overlap):
                    result[_within(overlap, wanted)] = piece.array[_within(overlap, region)]
                    filled[_within(overlap, wanted)] = True
            if not filled.all():
                raise gap
            return result

        return Constant(dtype, shape, load)


class _Shard:
    def __init__(self, path: str) -> None:
        self.path = path
        if not os.path.isfile(path):
            raise ConverterError(f"the checkpoint's shard {path} is missing; copy the model's whole folder")
        self._map = map_file(path)
        self.size = len(self._map)
        self._checked: set[tuple[int, int, int]] = set()

    def checked_bytes(self, entry: BundleEntryProto, name: str) -> Array:
        start, stop = entry.offset, entry.offset + entry.size
        if (start, stop, entry.crc32c) not in self._checked:
            chunks = (
                mapped_bytes(self._map, at, min(at + _CHUNK_BYTES, stop)) for at in range(start, stop, _CHUNK_BYTES)
            )
            self._compare(masked_checksum(chunks), entry, name)
            self._checked.add((start, stop, entry.crc32c))
        return mapped_bytes(self._map, start, stop)

    def strings(self, entry: BundleEntryProto, name: str, count: int) -> Array:
        """They are stored as all lengths, a checksum of these, and all characters."""
        cursor = Cursor(self._map[entry.offset : entry.offset + entry.size])
        try:
            lengths = [cursor.varint() for _ in range(count)]
            rest = cursor.data[cursor.position :]
            cursor.take(4)
            items = [cursor.take(length) for length in lengths]
        except ValueError as error:
            raise ConverterError(f"{self.path} is damaged: the strings of {name!r} are cut off; {_FIX}") from error
        self._compare(masked_checksum([np.array(lengths, "<u4").tobytes(), rest]), entry, name)
        return np.array(items, object)

    def _compare(self, checksum: int, entry: BundleEntryProto, name: str) -> None:
        if checksum != entry.crc32c:
            raise ConverterError(f"{self.path} is damaged: tensor {name!r} fails its checksum; {_FIX}")


def _within(inner: list[range], outer: list[range]) -> tuple[slice, ...]:
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(inner, outer, strict=True))


def _slice_key(key: bytes, extents: Extents) -> bytes:
    """A zero, the name, the rank and the extents, each in a code that keeps their order."""
    name = b"".join({0: b"\0\xff", 0xFF: b"\xff\0"}.get(byte, bytes([byte])) for byte in key)
    rank = bytes([1, len(extents)]) if extents else b"\0"
    return b"\0" + name + b"\0\1" + rank + b"".join(_ordered(number) for extent in extents for number in extent)


def _ordered(number: int) -> bytes:
    """Two's complement, with as many leading bits inverted as it has bytes."""
    width = max(number, ~number).bit_length() // 7 + 1
    return ((number & (1 << 8 * width) - 1) ^ ((1 << width) - 1) << 7 * width).to_bytes(width, "big")
