"""Label files: read as people save them, and packed as the libraries read them."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterable, Mapping, Sequence

from tflite_exporter.base.files import PathLike
from tflite_exporter.readers.source import file_errors
from tflite_exporter.schema.errors import ConverterError

# Always the same, so that the result does not depend on what the user's file is called.
PACKED_NAME = "labels.txt"
_UNIX = 3


def read_labels(given: PathLike | Sequence[str]) -> list[str]:
    """One label for each line. A blank line between others is a class without a name."""
    if isinstance(given, str | os.PathLike):
        origin = os.fspath(given)
        try:
            with file_errors(origin), open(given, encoding="utf-8-sig") as file:
                lines = file.read().rstrip().split("\n")
        except UnicodeDecodeError as error:
            raise ConverterError(f"{origin}: the labels are not UTF-8 text; save the file as UTF-8") from error
    elif isinstance(given, Iterable):
        origin, lines = "the list of labels", list(given)
    else:
        raise ConverterError(f"the labels must be a path or a list of names, not {given!r}")
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str) or any(char in line for char in "\0\n\r"):
            raise ConverterError(f"{origin}: label {number} is not one line of text; give one label a line, in UTF-8")
    labels = [line.strip() for line in lines]
    if not any(labels):
        raise ConverterError(f"{origin}: there are no labels; give one for each class, a line each")
    return labels


def label_file(labels: Sequence[str]) -> bytes:
    return "".join(f"{label}\n" for label in labels).encode(errors="replace")


def pack_files(files: Mapping[str, bytes], path: str) -> None:
    """Append a zip archive to the model. It is not compressed, because the libraries read it in place."""
    if not files:
        return
    with open(path, "r+b") as file:
        file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in files.items():
                entry = zipfile.ZipInfo(name)
                entry.create_system = _UNIX
                archive.writestr(entry, content)
