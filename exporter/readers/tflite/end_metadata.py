"""Reads what TFLITE_METADATA says of the inputs and outputs, and the labels that are packed after the model."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from tflite_exporter.readers.tflite.description import text_of
from tflite_exporter.schema.errors import ConverterError

ENTRY = "TFLITE_METADATA"
# Members of the schema's enumerations and unions.
FEATURE_PROPERTIES, IMAGE_PROPERTIES, BOUNDING_BOX_PROPERTIES = 1, 2, 3
NORMALIZATION_OPTIONS = 1
TENSOR_AXIS_LABELS, TENSOR_VALUE_LABELS = 2, 3
BOUNDARIES, UPPER_LEFT, CENTER = 1, 2, 3
_MAX_LABEL_BYTES = 2**26
DAMAGED = "its metadata is damaged; copy or convert it again"


class BoxFormat(NamedTuple):
    """`order` has the column of each of the four numbers, which `form` lists with x before y."""

    form: int
    order: tuple[int, ...]


# The detection operator gives top, left, bottom, right.
OPERATOR_BOXES = BoxFormat(BOUNDARIES, (1, 0, 3, 2))
# The names by which MediaPipe and the Task Library find a detector's outputs, in the order of that operator's.
DETECTOR_OUTPUTS = ("location", "category", "score", "number of detections")


class EndMetadata(NamedTuple):
    """The metadata of one input or output tensor."""

    name: str = ""
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    # The packed file that names the entries of its last axis, and the one that names the numbers in it.
    axis_labels: str = ""
    value_labels: str = ""
    boxes: BoxFormat | None = None


class Metadata(NamedTuple):
    """`inputs` and `outputs` are those of the first subgraph, in its order."""

    name: str = ""
    description: str = ""
    inputs: tuple[EndMetadata, ...] = ()
    outputs: tuple[EndMetadata, ...] = ()


def read_metadata(entries: Mapping[str, bytes]) -> Metadata:
    if ENTRY not in entries:
        return Metadata()
    try:
        model = Table.at(entries[ENTRY], 0)
        ends = [tuple(map(_end, first.tables(slot))) for first in model.tables(3)[:1] for slot in (2, 3)]
        return Metadata(model.text(0), model.text(1), *ends)
    except struct.error as error:
        raise ConverterError(DAMAGED) from error


def read_packed_labels(path: str, name: str) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(name) as file:
            text = file.read(_MAX_LABEL_BYTES).decode("utf-8-sig", errors="replace")
    except (KeyError, EOFError, OSError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ConverterError(f"its metadata names the labels {name!r}, which are missing or damaged") from error
    return [line.strip() for line in text.rstrip().split("\n")]


def _end(tensor: Table) -> EndMetadata:
    """The slots are the places of the fields in the tables of TFLite's metadata schema."""
    end = EndMetadata(tensor.text(0))
    for step in tensor.tables(4):
        if step.byte(0) == NORMALIZATION_OPTIONS and (options := step.table(1)):
            end = end._replace(mean=options.numbers(0, "f"), std=options.numbers(1, "f"))
    # Later files of the same type are translations.
    files = {file.byte(2): file.text(0) for file in reversed(tensor.tables(6))}
    content = tensor.table(3)
    if content and content.byte(0) == BOUNDING_BOX_PROPERTIES and (boxes := content.table(1)):
        end = end._replace(boxes=BoxFormat(boxes.byte(1), boxes.numbers(0, "I") or (0, 1, 2, 3)))
    return end._replace(axis_labels=files.get(TENSOR_AXIS_LABELS, ""), value_labels=files.get(TENSOR_VALUE_LABELS, ""))


class Table(NamedTuple):
    """A flatbuffer's table. Reading outside the data is a `struct.error`."""

    data: bytes
    start: int

    @staticmethod
    def at(data: bytes, reference: int) -> Table:
        return Table(data, reference + struct.unpack_from("<I", data, reference)[0])

    def byte(self, slot: int) -> int:
        return self._read("B", field) if (field := self._field(slot)) else 0

    def table(self, slot: int) -> Table | None:
        return Table.at(self.data, field) if (field := self._field(slot)) else None

    def tables(self, slot: int) -> list[Table]:
        start, count = self._vector(slot)
        return [Table.at(self.data, start + 4 * index) for index in range(count)]

    def references(self, count: int) -> list[int | None]:
        """Where each of the first fields points, for a table that holds no numbers itself."""
        return [Table.at(self.data, field).start if field else None for field in map(self._field, range(count))]

    def numbers(self, slot: int, code: str) -> tuple[Any, ...]:
        start, count = self._vector(slot)
        return struct.unpack_from(f"<{count}{code}", self.data, start)

    def text(self, slot: int) -> str:
        start, count = self._vector(slot)
        return text_of(struct.unpack_from(f"{count}s", self.data, start)[0])

    def _read(self, code: str, position: int) -> int:
        return int(struct.unpack_from(f"<{code}", self.data, position)[0])

    def _field(self, slot: int) -> int:
        """The field's position in the data, or 0 if the table lacks it."""
        vtable, entry = self.start - self._read("i", self.start), 4 + 2 * slot
        offset = self._read("H", vtable + entry) if entry < self._read("H", vtable) else 0
        return offset and self.start + offset

    def _vector(self, slot: int) -> tuple[int, int]:
        """The position of the vector's first item, and its length."""
        if not (field := self._field(slot)):
            return 0, 0
        start = field + self._read("I", field)
        return start + 4, self._read("I", start)
