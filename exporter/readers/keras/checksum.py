"""The checksum of a Keras file, for the provenance record."""

from __future__ import annotations

import io
import os
import zipfile
import zlib
from functools import reduce

from tflite_exporter.readers.keras.storage import architecture_beside, open_file
from tflite_exporter.readers.source import Source, chunks_of
from tflite_exporter.readers.tensorflow.fingerprint.hashes import hash_bytes


def keras_checksum(source: Source) -> tuple[int, str]:
    return hash_bytes(repr(_parts(source)).encode()), ""


def _parts(source: Source) -> list[tuple[str, int]]:
    """The CRCs of the configuration and the weights, but not of the metadata, which has the date of saving.

    A zip archive already stores the CRC of each member.
    """

    def is_covered(name: str) -> bool:
        return name == "config.json" or name.startswith("model")

    if source.path is not None and os.path.isdir(source.path):
        paths = {name: os.path.join(source.path, name) for name in os.listdir(source.path) if is_covered(name)}
        return sorted((name, _file_crc(path)) for name, path in paths.items() if os.path.isfile(path))
    if source.path and os.path.isfile(architecture_beside(source.path)) and len(read := open_file(source).paths) > 1:
        return [(os.path.splitext(path)[1], _file_crc(path)) for path in read]
    file = source.path or io.BytesIO(source.read_bytes())
    if not zipfile.is_zipfile(file):
        return [("", _file_crc(source.path) if source.path else zlib.crc32(source.read_bytes()))]
    with zipfile.ZipFile(file) as archive:
        members = [(os.path.basename(member.filename), member.CRC) for member in archive.infolist()]
    return sorted(member for member in members if is_covered(member[0]))


def _file_crc(path: str) -> int:
    return reduce(lambda crc, chunk: zlib.crc32(chunk, crc), chunks_of(path), 0)
