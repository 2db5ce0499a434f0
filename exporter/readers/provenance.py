"""What a .tflite file records of its source. It is made for every conversion, so it has to be cheap."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from tflite_exporter.readers.source import GRAPH_DEF, SAVED_MODEL, Source, file_errors, read_graph_def
from tflite_exporter.readers.tensorflow.fingerprint import hashes, sorted_maps
from tflite_exporter.readers.tensorflow.fingerprint.models import fingerprint_with_checksum
from tflite_exporter.readers.tensorflow.protobuf import is_text, parse_message
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import SavedModel
from tflite_exporter.version import VERSION

ENTRY = "tflite_exporter"
_CHUNK_BYTES = 2**20


class Provenance(NamedTuple):
    """`checksum` covers the whole program, unlike the `singleprint`, which only a SavedModel has."""

    version: str
    format: str
    checksum: str
    singleprint: str = ""


def provenance_metadata(source: Source) -> dict[str, bytes]:
    """The metadata entries for a file made from `source`, which has been read without an error."""
    if source.read is not None:
        # Live objects have no file that a later run could compare with.
        return {}
    fields = {name: text for name, text in provenance_of(source)._asdict().items() if text}
    return {ENTRY: json.dumps(fields, separators=(",", ":")).encode()}


def read_provenance(metadata: Mapping[str, bytes]) -> Provenance | None:
    """None for a file that has no readable record, such as one from another converter."""
    try:
        fields = json.loads(metadata[ENTRY])
        return Provenance(*(str(fields[name]) for name in Provenance._fields if name in fields))
    except (KeyError, TypeError, ValueError, RecursionError):
        return None


def source_mismatch(metadata: Mapping[str, bytes], source: Source) -> str | None:
    """A sentence, if the file records another source than this one, which has been read without an error."""
    recorded = read_provenance(metadata)
    if recorded is None:
        return None
    actual = provenance_of(source)
    if recorded._replace(version=actual.version) == actual:
        return None
    if recorded.singleprint and recorded.singleprint == actual.singleprint:
        detail = "one with the same singleprint, so another save of this model or one with other function bodies"
    else:
        detail = f"it records {fingerprint_text(recorded)}, but this is {fingerprint_text(actual)}"
    return f"the file came from another source than {source.label}: {detail}"


def fingerprint_text(provenance: Provenance) -> str:
    singleprint = f", singleprint {provenance.singleprint}" if provenance.singleprint else ""
    return f"{provenance.format} with checksum {provenance.checksum}{singleprint}"


def provenance_of(source: Source) -> Provenance:
    singleprint = ""
    with file_errors(source.label):
        if source.format == GRAPH_DEF:
            checksum = _graph_checksum(source)
        elif source.format == SAVED_MODEL:
            # The file's own bytes are hashed, because sorting the maps of every function body takes long.
            data = source.graph_file().read_bytes()
            checksum = hashes.hash_bytes(data)
            saved_model = parse_message(SavedModel, data, source.label)
            singleprint = fingerprint_with_checksum(source, saved_model, checksum).singleprint
        else:
            checksum = hashes.hash_bytes(repr(_keras_parts(source)).encode())
    return Provenance(VERSION, source.format, str(checksum), singleprint)


def _graph_checksum(source: Source) -> int:
    """The hash of the graph. A binary file is sorted as it is, so that only one copy of it is in memory."""
    data = source.mapped()
    if is_text(data):
        return hashes.hash_graph(read_graph_def(source))
    sorted_maps.sort_maps(data, GraphDef.DESCRIPTOR)
    return hashes.hash_bytes(data)


def _keras_parts(source: Source) -> list[tuple[str, int]]:
    """The CRC of the configuration and of the weights. An archive has them ready; its date of saving is left out."""
    import io
    import zipfile

    def counts(name: str) -> bool:
        return name == "config.json" or name.startswith("model")

    if source.path is not None and os.path.isdir(source.path):
        paths = {name: os.path.join(source.path, name) for name in os.listdir(source.path) if counts(name)}
        return sorted((name, _file_crc(path)) for name, path in paths.items() if os.path.isfile(path))
    file = source.path or io.BytesIO(source.read_bytes())
    if not zipfile.is_zipfile(file):
        return [("", _file_crc(source.path) if source.path else zlib.crc32(source.read_bytes()))]
    with zipfile.ZipFile(file) as archive:
        members = [(os.path.basename(member.filename), member.CRC) for member in archive.infolist()]
    return sorted(member for member in members if counts(member[0]))


def _file_crc(path: str) -> int:
    crc = 0
    with open(path, "rb") as file:
        for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
            crc = zlib.crc32(chunk, crc)
    return crc
