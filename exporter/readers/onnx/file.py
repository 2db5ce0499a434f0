"""An ONNX file and its external data. Large tensors stay in their files, which are mapped into memory."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator

from google.protobuf.message import DecodeError

from tflite_exporter.readers.crc import file_crc32c, source_crc32c
from tflite_exporter.readers.source import Source, map_file
from tflite_exporter.readers.tensorflow.fingerprint.hashes import hash_bytes
from tflite_exporter.schema import wire
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.limits import MAX_NESTING
from tflite_exporter.schema.onnx.protos.model_pb2 import ModelProto, SparseTensorProto, TensorProto
from tflite_exporter.schema.onnx.tensors import byte_count, decode_sparse, decode_tensor

_LARGE_BYTES = 2**14
_EXTERNAL = 1
# The fields of each message that may hold a large tensor, by number.
_HOLDERS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
}
# A packed list of floats has the same bytes as raw content.
_CONTENT_FIELDS = (TensorProto.RAW_DATA_FIELD_NUMBER, TensorProto.FLOAT_DATA_FIELD_NUMBER)


class OnnxFile:
    def __init__(self, source: Source) -> None:
        self._folder = source.folder
        self._data = memoryview(source.content())
        try:
            self.proto = ModelProto.FromString(_without_content(self._data, 0, len(self._data), "model", 0))
        except (DecodeError, IndexError) as error:
            raise ConverterError("this ONNX file is damaged or cut off; copy or export the model again") from error
        if not self.proto.graph.output:
            raise ConverterError("this is not an ONNX model, or it has no outputs; export the model again")
        # The external files of unused tensors are checked too, because onnxruntime opens them.
        locations = dict.fromkeys(_entries(tensor).get("location", "") for tensor in self._external_tensors())
        self.external_paths = {location: self._external_path(location) for location in locations}
        self._external = {location: memoryview(map_file(path)) for location, path in self.external_paths.items()}

    def constant(self, tensor: TensorProto | SparseTensorProto) -> Constant:
        if isinstance(tensor, SparseTensorProto):
            return decode_sparse(self.constant(tensor.values), self.constant(tensor.indices), tuple(tensor.dims))
        if tensor.data_location == _EXTERNAL:
            return decode_tensor(tensor, self._external_content(tensor))
        return decode_tensor(tensor, self._data[tensor.span[0] : tensor.span[-1]] if tensor.span else None)

    def _external_tensors(self) -> Iterator[TensorProto]:
        graphs = [self.proto.graph]
        attributes = [attribute for function in self.proto.functions for attribute in function.attribute_proto]
        attributes += [a for function in self.proto.functions for node in function.node for a in node.attribute]
        tensors: list[TensorProto] = []
        sparse: list[SparseTensorProto] = []
        while graphs or attributes:
            if graphs:
                graph = graphs.pop()
                tensors += graph.initializer
                sparse += graph.sparse_initializer
                attributes += [attribute for node in graph.node for attribute in node.attribute]
            else:
                attribute = attributes.pop()
                tensors += [attribute.t, *attribute.tensors]
                sparse += [attribute.sparse_tensor] if attribute.HasField("sparse_tensor") else []
                graphs += [attribute.g, *attribute.graphs] if attribute.HasField("g") else attribute.graphs
        tensors += [part for tensor in sparse for part in (tensor.values, tensor.indices)]
        return (tensor for tensor in tensors if tensor.data_location == _EXTERNAL)

    def _external_path(self, location: str) -> str:
        if self._folder is None:
            raise ConverterError(f"its weights are in the file {location!r}; give the model's path, not its content")
        folder = os.path.realpath(self._folder)
        path = os.path.join(self._folder, location)
        if "\0" in location or not os.path.realpath(path).startswith(os.path.join(folder, "")):
            raise ConverterError(
                f"its external data {location!r} is outside the model's folder, or a link that leads there; "
                "put a copy of the data beside the model, under a plain name"
            )
        if not os.path.isfile(path):
            raise ConverterError(f"its external data {location!r} is missing; copy that file into the model's folder")
        return path

    def _external_content(self, tensor: TensorProto) -> memoryview:
        entries = _entries(tensor)
        location, offset = entries.get("location", ""), entries.get("offset", "0")
        data, size = self._external[location], byte_count(tensor)
        if not (offset.isdecimal() and len(offset) < 20 and int(offset) + size <= len(data)):
            raise ConverterError(f"tensor {tensor.name!r} lies past the end of {location!r}; copy that file again")
        if entries.get("length", "0") not in ("0", str(size)):
            raise ConverterError(f"tensor {tensor.name!r} has the wrong length in {location!r}; export the model again")
        return data[int(offset) : int(offset) + size]


def onnx_checksum(source: Source) -> tuple[int, str]:
    """The checksum of the model's file and of its external data."""
    parts = [source_crc32c(source)]
    parts += [file_crc32c(path) for _, path in sorted(OnnxFile(source).external_paths.items())]
    return hash_bytes(repr(parts).encode()), ""


def _entries(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


def _without_content(data: memoryview, start: int, end: int, message: str, depth: int) -> bytes:
    """The encoded message, with the place of each large tensor's content instead of that content."""
    parts: list[bytes | memoryview] = []
    found = [field for field in wire.fields(data, start, end) if field.tag & 7 == wire.DELIMITED]
    contents = [field for field in found if field.tag >> 3 in _CONTENT_FIELDS] if message == "tensor" else []
    for field in found:
        number = field.tag >> 3
        if field.end - field.body < _LARGE_BYTES or depth > MAX_NESTING:
            continue
        if contents == [field]:
            number, body = TensorProto.SPAN_FIELD_NUMBER, struct.pack("<2Q", field.body, field.end)
        elif number in _HOLDERS.get(message, ()):
            body = _without_content(data, field.body, field.end, _HOLDERS[message][number], depth + 1)
        else:
            continue
        parts += [data[start : field.start], wire.delimited(number, body)]
        start = field.end
    return b"".join([*parts, data[start:end]])
