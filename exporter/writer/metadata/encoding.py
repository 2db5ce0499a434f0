"""The TFLITE_METADATA flatbuffer. A table's fields are passed in the order of TFLite's metadata schema."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import flatbuffers
import numpy as np

from tflite_exporter.readers.tflite.end_metadata import (
    BOUNDING_BOX_PROPERTIES,
    FEATURE_PROPERTIES,
    IMAGE_PROPERTIES,
    NORMALIZATION_OPTIONS,
    TENSOR_AXIS_LABELS,
    TENSOR_VALUE_LABELS,
    BoxFormat,
)

_IDENTIFIER = b"M001"
_PARSER_VERSION = "1.0.0"
# The schema's color spaces.
RGB, GRAYSCALE = 1, 2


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


class _Byte(int):
    """A field that is stored in its table, where a plain number is the offset of something else."""


def encode(description: str, inputs: Sequence[TensorMetadata], outputs: Sequence[TensorMetadata]) -> bytes:
    """Metadata for the first subgraph, which is the only one that the libraries run."""
    encoder = _Encoder()
    ends = [encoder.tables([encoder.tensor(tensor) for tensor in tensors]) for tensors in (inputs, outputs)]
    subgraphs = encoder.tables([encoder.table(None, None, *ends)])
    return encoder.finish(encoder.table(None, description or None, None, subgraphs, None, None, None, _PARSER_VERSION))


class _Encoder:
    def __init__(self) -> None:
        self._builder = flatbuffers.Builder()

    def tensor(self, tensor: TensorMetadata) -> int:
        content, steps = self._content(tensor), None
        if tensor.normalization is not None:
            numbers = [self._builder.CreateNumpyVector(np.array(part, np.float32)) for part in tensor.normalization]
            steps = self.tables([self.table(_Byte(NORMALIZATION_OPTIONS), self.table(*numbers))])
        labels = ((tensor.axis_labels, TENSOR_AXIS_LABELS), (tensor.value_labels, TENSOR_VALUE_LABELS))
        files = [self.table(name, None, _Byte(kind)) for name, kind in labels if name]
        return self.table(tensor.name, None, None, content, steps, None, self.tables(files) if files else None)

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
