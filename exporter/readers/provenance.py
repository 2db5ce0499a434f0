"""What a .tflite file records of its source. It is made for every conversion, so it has to be cheap."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import NamedTuple

from tflite_exporter.readers.formats import checksum_of
from tflite_exporter.readers.source import Source, file_errors
from tflite_exporter.version import VERSION

ENTRY = "tflite_exporter"
_SLOW_FROM_BYTES = 2**19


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


def is_slow_to_hash(source: Source) -> bool:
    path = source.graph_file().path
    with file_errors(source.label):
        return (os.path.getsize(path) if path else len(source.data or b"")) >= _SLOW_FROM_BYTES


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
    checksum, singleprint = checksum_of(source)
    return Provenance(VERSION, source.format, str(checksum), singleprint)
