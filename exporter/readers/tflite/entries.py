"""The metadata entries and the packed files that a conversion takes over from a .tflite source."""

from __future__ import annotations

import io
import mmap
import zipfile
import zlib
from collections.abc import Mapping

from tflite_exporter.schema.errors import ConverterError, Unsupported
from tflite_exporter.schema.tflite.releases import MINIMUM_ENTRY

# The writer makes these anew.
_REWRITTEN = (MINIMUM_ENTRY, "buffer_location")
# These refer to tensors or operators by index, and the indices change.
_DROPPED = ("OfflineMemoryAllocation", "model_control_dependencies", "debug_metadata")
# Without these the model is wrong, and they refer to indices too. Vela writes `vela_version` with its memory plan.
_NEEDED = {"COMPRESSION_METADATA": "compressed for TFLite Micro", "vela_version": "compiled by Vela"}
_END_OF_ARCHIVE = b"PK\x05\x06"
_END_RECORD_BYTES, _MAX_COMMENT_BYTES = 22, 2**16
_MAX_PACKED_BYTES = 2**30


def check_entries(entries: Mapping[str, bytes]) -> None:
    for name, state in _NEEDED.items():
        if name in entries:
            raise Unsupported(f"it is {state}, which must be the last step; convert the file that it was made from")


def carried_entries(entries: Mapping[str, bytes]) -> tuple[dict[str, bytes], list[str]]:
    """The entries to copy into the new file, and a warning for each that has to be dropped."""
    warnings = [
        f"the metadata entry {name!r} is left out, because it goes by the order of the source's tensors or operators"
        for name in _DROPPED
        if name in entries
    ]
    return {name: entry for name, entry in entries.items() if name not in (*_REWRITTEN, *_DROPPED)}, warnings


def read_packed_files(data: bytes | mmap.mmap, path: str | None) -> dict[str, bytes]:
    """The files in the zip archive that may follow the model, by name."""
    if not _ends_with_archive(data):
        return {}
    try:
        with zipfile.ZipFile(path or io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_PACKED_BYTES:
                raise ValueError("they would take more than 1 GiB")
            return {name: archive.read(name) for name in archive.namelist()}
    except (EOFError, OSError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ConverterError(f"the files packed after the model are damaged ({error}); copy it again") from error


def _ends_with_archive(data: bytes | mmap.mmap) -> bool:
    """Weights may contain the zip end record's signature by chance, so its comment length must fit too."""
    start = data.rfind(_END_OF_ARCHIVE, max(len(data) - _END_RECORD_BYTES - _MAX_COMMENT_BYTES, 0))
    end = start + _END_RECORD_BYTES
    return start >= 0 and int.from_bytes(data[end - 2 : end], "little") == len(data) - end
