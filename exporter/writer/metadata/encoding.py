"""The TFLITE_METADATA flatbuffer. A table's fields are passed in the order of TFLite's metadata schema."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

import flatbuffers
import numpy as np

from tflite_exporter.readers.tflite.end_metadata import (
    BOUNDING_BOX_PROPERTIES,
    DAMAGED,
    FEATURE_PROPERTIES,
    IMAGE_PROPERTIES,
    NORMALIZATION_OPTIONS,
    TENSOR_AXIS_LABELS,
    TENSOR_VALUE_LABELS,
    BoxFormat,
    Table,
)
from tflite_exporter.schema.errors import ConverterError

_IDENTIFIER = b"M001"
_PARSER_VERSION = "1.0.0"
_ALIGNMENT = 16
# The schema's color spaces.
RGB, GRAYSCALE = 1, 2
# How many fields ModelMetadata, SubGraphMetadata and TensorMetadata have, and the slots of those that may change.
_MODEL_FIELDS, _DESCRIPTION, _SUBGRAPHS, _MIN_PARSER_VERSION = 8, 1, 3, 7
_SUBGRAPH_FIELDS, _INPUTS, _OUTPUTS, _INPUT_GROUPS, _OUTPUT_GROUPS = 10, 2, 3, 7, 8
_TENSOR_FIELDS, _CONTENT, _PROCESS_UNITS, _FILES = 7, 3, 4, 6


class Normalization(NamedTuple):
    """The model takes (pixel - mean) / std. Both have one number, or one for each channel."""

    mean: Sequence[float]
    std: Sequence[float]


class TensorMetadata(NamedTuple):
    name: str
    color_space: int | None = None
    normalization: Normalization | None = None
    # The packed file that names the entries of its last axis, or the one that names the numbers in it.
    axis_labels: str | None = None
    value_labels: str | None = None
    boxes: BoxFormat | None = None
    # Its position among the inputs or the outputs of the source's metadata, whose other fields it keeps.
    inherits: int | None = None


class _Byte(int):
    """Marks a field as a uint8 value. `_Encoder.table` takes a plain int for an offset."""


def encode(
    description: str, inputs: Sequence[TensorMetadata], outputs: Sequence[TensorMetadata], inherited: bytes = b""
) -> bytes:
    """Metadata for the first subgraph, which is the only one that the libraries run.

    `inherited` is the metadata of a .tflite source. Whatever the other arguments do not replace is kept.
    """
    encoder = _Encoder(inherited)
    try:
        old_model = Table.at(inherited, 0) if inherited else None
        old_subgraphs = old_model.tables(_SUBGRAPHS) if old_model else []
        old = next(iter(old_subgraphs), None)
        subgraph = encoder.fields(old, _SUBGRAPH_FIELDS)
        for slot, groups, tensors in ((_INPUTS, _INPUT_GROUPS, inputs), (_OUTPUTS, _OUTPUT_GROUPS, outputs)):
            described = old.tables(slot) if old else []
            subgraph[slot] = encoder.tables([encoder.tensor(tensor, described) for tensor in tensors])
            if not {tensor.inherits for tensor in tensors} >= set(range(len(described))):
                subgraph[groups] = None
        model = encoder.fields(old_model, _MODEL_FIELDS)
    except struct.error as error:
        raise ConverterError(DAMAGED) from error
    model[_SUBGRAPHS] = encoder.tables([encoder.table(*subgraph), *(encoder.kept(x.start) for x in old_subgraphs[1:])])
    model[_DESCRIPTION] = description or model[_DESCRIPTION]
    model[_MIN_PARSER_VERSION] = model[_MIN_PARSER_VERSION] or _PARSER_VERSION
    return encoder.finish(encoder.table(*model))


class _Encoder:
    def __init__(self, inherited: bytes) -> None:
        """The inherited flatbuffer is copied whole, and the new tables point into it."""
        self._builder = flatbuffers.Builder()
        self._inherited_size = len(inherited)
        if inherited:
            self._builder.Prep(_ALIGNMENT, len(inherited))
            self._builder.CreateByteVector(inherited)
        # The builder counts from the end, and the vector's length comes before its bytes.
        self._inherited_offset = int(self._builder.Offset()) - 4

    def kept(self, position: int) -> int:
        """The builder's offset for a position in the inherited flatbuffer."""
        if position % 4 or position >= self._inherited_size:
            raise ConverterError(DAMAGED)
        return self._inherited_offset - position

    def fields(self, table: Table | None, count: int) -> list[str | int | None]:
        return [position and self.kept(position) for position in (table.references(count) if table else [None] * count)]

    def tensor(self, tensor: TensorMetadata, described: Sequence[Table]) -> int:
        old = None if tensor.inherits is None else described[tensor.inherits]
        fields = self.fields(old, _TENSOR_FIELDS)
        fields[0] = fields[0] or tensor.name
        fields[_CONTENT] = fields[_CONTENT] or self._content(tensor)
        if tensor.normalization is not None:
            numbers = [self._builder.CreateNumpyVector(np.array(part, np.float32)) for part in tensor.normalization]
            step = self.table(_Byte(NORMALIZATION_OPTIONS), self.table(*numbers))
            others = [x for x in (old.tables(_PROCESS_UNITS) if old else ()) if x.byte(0) != NORMALIZATION_OPTIONS]
            fields[_PROCESS_UNITS] = self.tables([step, *(self.kept(other.start) for other in others)])
        for name, kind in ((tensor.axis_labels, TENSOR_AXIS_LABELS), (tensor.value_labels, TENSOR_VALUE_LABELS)):
            if name:
                file = self.table(name, None, _Byte(kind))
                others = [x for x in (old.tables(_FILES) if old else ()) if x.byte(2) != kind]
                fields[_FILES] = self.tables([file, *(self.kept(other.start) for other in others)])
        return self.table(*fields)

    def _content(self, tensor: TensorMetadata) -> int:
        if tensor.boxes is not None:
            # The coordinates are fractions of the image, which is the default.
            order = self._builder.CreateNumpyVector(np.array(tensor.boxes.order, np.uint32))
            return self.table(_Byte(BOUNDING_BOX_PROPERTIES), self.table(order, _Byte(tensor.boxes.form)))
        if tensor.color_space is not None:
            return self.table(_Byte(IMAGE_PROPERTIES), self.table(_Byte(tensor.color_space)))
        return self.table(_Byte(FEATURE_PROPERTIES), self.table())

    def table(self, *fields: str | int | None) -> int:
        builder = self._builder
        stored = [builder.CreateString(x, errors="replace") if isinstance(x, str) else x for x in fields]
        builder.StartObject(len(stored))
        for slot, field in enumerate(stored):
            if isinstance(field, _Byte):
                builder.PrependUint8Slot(slot, field, 0)
            elif field is not None:
                builder.PrependUOffsetTRelativeSlot(slot, field, 0)
        return int(builder.EndObject())

    def tables(self, offsets: Sequence[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return int(self._builder.EndVector())

    def finish(self, root: int) -> bytes:
        self._builder.Finish(root, _IDENTIFIER)
        return bytes(self._builder.Output())
