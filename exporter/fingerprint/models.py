"""Computes a model's fingerprint, and reads and writes the file that stores it."""

from __future__ import annotations

import os
from typing import Any

from tflite_exporter.base.files import PathLike, write_file
from tflite_exporter.readers.formats import open_source
from tflite_exporter.readers.source import GRAPH_DEF, SAVED_MODEL, errors_in, read_file
from tflite_exporter.readers.tensorflow.fingerprint import hashes
from tflite_exporter.readers.tensorflow.fingerprint.models import Fingerprint, fingerprint_with_checksum
from tflite_exporter.readers.tensorflow.protobuf import parse_message, read_graph_def
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import VersionDef
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import FingerprintDef, SavedModel

_FILE = "fingerprint.pb"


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
            raise ConverterError(
                f"its format is {source.format}, and only SavedModels and GraphDefs have fingerprints; "
                "`tflite-exporter inspect` shows the checksum that a conversion records of any source"
            )
        saved_model = parse_message(SavedModel, source.graph_file().read_bytes(), source.label)
        return fingerprint_with_checksum(source, saved_model, hashes.hash_message(saved_model))


def read_fingerprint(saved_model: PathLike) -> Fingerprint:
    """The fingerprint that is stored in a SavedModel's folder."""
    path = _stored_path(saved_model)
    if not os.path.exists(path):
        raise ConverterError(f"{path}: there is no such file; `tflite-exporter fingerprint --write` makes one")
    stored = parse_message(FingerprintDef, read_file(path), path)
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
    if source.format != SAVED_MODEL or source.folder is None:
        raise ConverterError(f"{source.label}: only a SavedModel's folder stores a {_FILE}; name such a folder")
    return os.path.join(source.folder, _FILE)
