"""The fingerprint of a whole model, and the file that stores it."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from tflite_exporter.base.files import PathLike, write_file
from tflite_exporter.readers.source import (
    GRAPH_DEF,
    SAVED_MODEL,
    Source,
    errors_in,
    file_errors,
    open_source,
    read_graph_def,
)
from tflite_exporter.readers.tensorflow.fingerprint import hashes
from tflite_exporter.readers.tensorflow.protobuf import parse_message
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import VersionDef
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import FingerprintDef, SavedModel

PRODUCER = 4
_FILE = "fingerprint.pb"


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


def create_fingerprint(model: Any) -> Fingerprint:
    """Compute the fingerprint of a SavedModel or a frozen graph, whose checksum is the hash of the graph."""
    source = open_source(model)
    with errors_in(source.label):
        if source.format == GRAPH_DEF:
            graph_def = read_graph_def(source)
            checksum = hashes.hash_graph(graph_def)
            hashes.canonicalize_graph(graph_def)
            return Fingerprint(checksum, hashes.hash_graph(graph_def))
        if source.format != SAVED_MODEL:
            raise ConverterError(f"this is a {source.format} model; only SavedModels and GraphDefs have fingerprints")
        saved_model = parse_message(SavedModel, source.graph_file().read_bytes(), source.label)
        return fingerprint_with_checksum(source, saved_model, hashes.hash_message(saved_model))


def fingerprint_with_checksum(source: Source, saved_model: SavedModel, checksum: int) -> Fingerprint:
    """`saved_model` is the source's message. It is canonicalised in place."""
    if not saved_model.meta_graphs:
        raise ConverterError("the SavedModel has no meta graph; save it again")
    meta_graph = saved_model.meta_graphs[0]
    hashes.canonicalize_graph(meta_graph.graph_def)
    index = source.path and os.path.join(_folder(source.path), "variables", "variables.index")
    return Fingerprint(
        checksum,
        hashes.hash_graph(meta_graph.graph_def),
        hashes.hash_signatures(meta_graph.signature_def),
        hashes.hash_object_graph(meta_graph.object_graph_def),
        hashes.hash_bytes(_read(index)) if index and os.path.exists(index) else 0,
    )


def read_fingerprint(saved_model: PathLike) -> Fingerprint:
    """The fingerprint that is stored in a SavedModel's folder."""
    path = _stored_path(saved_model)
    if not os.path.exists(path):
        raise ConverterError(f"{path}: there is no such file; `tflite-exporter fingerprint --write` makes one")
    stored = parse_message(FingerprintDef, _read(path), path)
    return Fingerprint._make(
        [*(getattr(stored, name) for name in Fingerprint._fields[:5]), stored.version.producer, stored.uuid]
    )


def write_fingerprint(saved_model: PathLike) -> Fingerprint:
    """Compute the fingerprint, and store it in the SavedModel's folder with a new random `uuid`."""
    path = _stored_path(saved_model)
    fingerprint = create_fingerprint(saved_model)._replace(uuid=str(int.from_bytes(os.urandom(16), "big")))
    message = FingerprintDef(version=VersionDef(producer=fingerprint.producer), uuid=fingerprint.uuid)
    for name, number in fingerprint.hashes().items():
        setattr(message, name, number)
    write_file(path, message.SerializeToString())
    return fingerprint


def _stored_path(saved_model: PathLike) -> str:
    source = open_source(saved_model)
    if source.format != SAVED_MODEL or source.path is None:
        raise ConverterError(f"{source.label}: only a SavedModel's folder stores a {_FILE}; name such a folder")
    return os.path.join(_folder(source.path), _FILE)


def _folder(path: str) -> str:
    return path if os.path.isdir(path) else os.path.dirname(path)


def _read(path: str) -> bytes:
    with file_errors(path), open(path, "rb") as file:
        return file.read()
