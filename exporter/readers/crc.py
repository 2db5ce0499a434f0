"""The CRC32C of a model's file or bytes, for the provenance record."""

from __future__ import annotations

from functools import reduce

import google_crc32c

from tflite_exporter.readers.source import Source, chunks_of


def file_crc32c(path: str) -> int:
    return reduce(google_crc32c.extend, chunks_of(path), 0)


def source_crc32c(source: Source) -> int:
    return file_crc32c(source.path or "") if source.data is None else google_crc32c.extend(0, source.data)
