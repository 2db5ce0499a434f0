"""The TFLITE_METADATA flatbuffer. A table's fields are passed in the order of TFLite's metadata schema."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import flatbuffers
import numpy as np

ENTRY = "TFLITE_METADATA"
_IDENTIFIER = b"M001"
_PARSER_VERSION = "1.0.0"
# Members of the schema's enumerations and unions.
_FEATURE_PROPERTIES, _IMAGE_PROPERTIES = 1, 2
_NORMALIZATION_OPTIONS = 1
_TENSOR_AXIS_LABELS = 2
RGB, GRAYSCALE = 1, 2


class Normalization(NamedTuple):
    """The model takes (pixel - mean) / std. Both have one number, or one for each channel."""

    mean: Sequence[float]
    std: Sequence[float]


class TensorMetadata(NamedTuple):
    name: str
    color_space: int | None = None
    normalization: Normalization | None = None
    label_file: str | None = None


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
        if tensor.color_space is None:
            content = self.table(_Byte(_FEATURE_PROPERTIES), self.table())
        else:
            content = self.table(_Byte(_IMAGE_PROPERTIES), self.table(_Byte(tensor.color_space)))
        steps = files = None
        if tensor.normalization is not None:
            numbers = [self._builder.CreateNumpyVector(np.array(part, np.float32)) for part in tensor.normalization]
            steps = self.tables([self.table(_Byte(_NORMALIZATION_OPTIONS), self.table(*numbers))])
        if tensor.label_file is not None:
            files = self.tables([self.table(tensor.label_file, None, _Byte(_TENSOR_AXIS_LABELS))])
        return self.table(tensor.name, None, None, content, steps, None, files)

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
