"""The fingerprint of a whole model, and the checksums in the provenance record."""

from __future__ import annotations

import os
from typing import NamedTuple

from tflite_exporter.readers.source import Source, read_file
from tflite_exporter.readers.tensorflow.fingerprint import hashes
from tflite_exporter.readers.tensorflow.fingerprint.sorted_maps import sort_maps
from tflite_exporter.readers.tensorflow.protobuf import is_text, parse_message, read_graph_def
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import SavedModel

PRODUCER = 4


class Fingerprint(NamedTuple):
    """The fields of TensorFlow's `FingerprintDef`. Only a stored one has a `uuid`."""

    saved_model_checksum: int
    graph_def_program_hash: int
    signature_def_hash: int = 0
    saved_object_graph_hash: int = 0
    checkpoint_hash: int = 0
    producer: int = PRODUCER
    uuid: str = ""

    @property
    def singleprint(self) -> str:
        """Equal for two saves of one program. It ignores function bodies, so it is no proof of equality."""
        return "/".join(map(str, self[1:5]))

    def hashes(self) -> dict[str, int]:
        return dict(zip(self._fields[:5], self[:5], strict=True))

    def differences(self, other: Fingerprint) -> list[str]:
        """The names of the hashes that differ."""
        return [name for name, number in self.hashes().items() if number != other.hashes()[name]]


def graph_checksum(source: Source) -> tuple[int, str]:
    """The hash of the graph. A binary file is sorted as it is, so that only one copy of it is in memory."""
    data = source.writable_content()
    if is_text(data):
        return hashes.hash_graph(read_graph_def(source)), ""
    sort_maps(data, GraphDef.DESCRIPTOR)
    return hashes.hash_bytes(data), ""


def saved_model_checksum(source: Source) -> tuple[int, str]:
    """The file's own bytes are hashed, because sorting the maps of every function body takes long."""
    data = source.graph_file().read_bytes()
    checksum = hashes.hash_bytes(data)
    return checksum, fingerprint_with_checksum(
        source, parse_message(SavedModel, data, source.label), checksum
    ).singleprint


def fingerprint_with_checksum(source: Source, saved_model: SavedModel, checksum: int) -> Fingerprint:
    """`saved_model` is the source's message. It is canonicalised in place."""
    if not saved_model.meta_graphs:
        raise ConverterError("the SavedModel has no meta graph; save it again")
    meta_graph = saved_model.meta_graphs[0]
    hashes.canonicalize_graph(meta_graph.graph_def)
    index = source.folder and os.path.join(source.folder, "variables", "variables.index")
    return Fingerprint(
        checksum,
        hashes.hash_graph(meta_graph.graph_def),
        hashes.hash_signatures(meta_graph.signature_def),
        hashes.hash_object_graph(meta_graph.object_graph_def),
        hashes.hash_bytes(read_file(index)) if index and os.path.exists(index) else 0,
    )
