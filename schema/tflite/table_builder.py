"""A flatbuffer builder that writes a whole table or vector in one step, which is several times faster."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import flatbuffers

from tflite_exporter.schema.tflite.bindings import generated

_OFFSET = "UOffsetTRelative"
_FORMATS = {
    "Bool": "?", "Int8": "b", "Uint8": "B", "Int16": "h", "Uint16": "H", "Int32": "i", "Uint32": "I",
    "Int64": "q", "Uint64": "Q", "Float32": "f", "Float64": "d", _OFFSET: "I",
}  # fmt: skip


class _Slot(NamedTuple):
    number: int
    kind: str
    default: Any


class _TablePlan(NamedTuple):
    packing: struct.Struct
    # Each field's name and place in the table, widest first, and whether it refers to another object.
    fields: list[tuple[str, int, bool]]
    vtable: bytes
    alignment: int


class _SlotRecorder:
    """Stands in for a builder, to learn from a generated function which slot it fills."""

    slot: _Slot

    def __getattr__(self, method: str) -> Callable[[int, Any, Any], None]:
        def record(number: int, content: Any, default: Any) -> None:
            self.slot = _Slot(number, method.removeprefix("Prepend").removesuffix("Slot"), default)

        return record


@cache
def _slot(table: str, field: str) -> _Slot:
    recorder = _SlotRecorder()
    getattr(generated(), f"{table}Add{field}")(recorder, 0)
    return recorder.slot


@cache
def _plan(table: str, names: tuple[str, ...]) -> _TablePlan:
    slots = {name: _slot(table, name) for name in names}
    places = [0] * (1 + max((slot.number for slot in slots.values()), default=-1))
    formats, fields = "=i", []
    for name in sorted(names, key=lambda name: -struct.calcsize(_FORMATS[slots[name].kind])):
        item = _FORMATS[slots[name].kind]
        formats += "x" * (-struct.calcsize(formats) % struct.calcsize(item))
        places[slots[name].number] = struct.calcsize(formats)
        fields.append((name, places[slots[name].number], slots[name].kind == _OFFSET))
        formats += item
    packing = struct.Struct("<" + formats[1:])
    vtable = struct.pack(f"<{len(places) + 2}H", 2 * len(places) + 4, packing.size, *places)
    return _TablePlan(packing, fields, vtable, 8 if set(formats) & set("qQd") else 4)


class TableBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """Like its base it works backwards: an offset counts from the end of the finished bytes."""

    head: int

    def __init__(self) -> None:
        super().__init__(2**16)
        self._shared: dict[tuple[int, bytes], int] = {}
        self._last_table: tuple[int, list[tuple[str, int, bool]]] = (0, [])

    def table(self, table: str, **fields: Any) -> int:
        """Fields have the names of the generated bindings. None and default values take no space."""
        names = [name for name, given in fields.items() if given is not None and given != _slot(table, name).default]
        plan = _plan(table, tuple(names))
        vtable = self._share(plan.vtable, 2)
        offset = self._reserve(plan.packing.size, plan.alignment)
        items = [offset - place - fields[name] if refers else fields[name] for name, place, refers in plan.fields]
        plan.packing.pack_into(self.Bytes, self.head, vtable - offset, *items)
        self._last_table = (offset, plan.fields)
        return offset

    def field_offset(self, name: str) -> int:
        """Where a field of the table that was written last lies, so that it can be changed afterwards."""
        offset, fields = self._last_table
        return next(offset - place for field, place, _ in fields if field == name)

    def tables(self, offsets: Sequence[int]) -> int:
        start = self._reserve(4 * len(offsets) + 4, 4)
        distances = [start - 4 * position - offset for position, offset in enumerate(offsets, 1)]
        struct.pack_into(f"<{len(offsets) + 1}I", self.Bytes, self.head, len(offsets), *distances)
        return start

    def vector(self, item_format: str, items: Sequence[Any]) -> int:
        """Equal vectors, like equal strings, are written once."""
        data = struct.pack(f"<I{len(items)}{item_format}", len(items), *items)
        return self._share(data, max(struct.calcsize(item_format), 4), aligned_at=4)

    def string(self, text: str) -> int:
        data = text.encode(errors="surrogateescape")
        return self._share(struct.pack("<I", len(data)) + data + b"\0", 4)

    def _share(self, data: bytes, alignment: int, aligned_at: int = 0) -> int:
        if (alignment, data) not in self._shared:
            self._shared[alignment, data] = self._reserve(len(data), alignment, aligned_at)
            self.Bytes[self.head : self.head + len(data)] = data
        return self._shared[alignment, data]

    def _reserve(self, size: int, alignment: int, aligned_at: int = 0) -> int:
        """Make room for a piece that is aligned at its byte `aligned_at`, and return its offset."""
        self.Prep(alignment, size - aligned_at)
        self.head -= size
        return len(self.Bytes) - self.head
