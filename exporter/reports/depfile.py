"""The dependency file that tells Make and Ninja what a conversion read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from tflite_exporter.base.files import PathLike
from tflite_exporter.quantize.calibration.sample_files import list_files
from tflite_exporter.schema.errors import ConverterError

# No spelling of these means the same to both tools.
_UNSPELLABLE = re.compile(r"[\t\n\r;=|\\]")
_NEEDS_BACKSLASH = re.compile(r"[ #:]")


def depfile_bytes(output: PathLike, files: Iterable[object], *data: object) -> bytes:
    """Items that are not paths are skipped. Paths are written as given, and those in `data` may be folders."""
    paths = [path for path in map(_path, files) if path and not os.path.isdir(path)]
    for path in filter(None, map(_path, data)):
        paths += _sample_paths(path, os.path.realpath(output))
    names = list(dict.fromkeys(map(_spelling, paths)))
    rule = " \\\n  ".join([f"{_spelling(os.fspath(output))}:", *names])
    # With an empty rule, Make takes a file that is gone for a change. A name with % would be a pattern there.
    return os.fsencode("\n".join([rule, *(f"{name}:" for name in names if "%" not in name), ""]))


def _path(given: object) -> str | None:
    return os.fsdecode(given) if isinstance(given, str | os.PathLike) else None


def _sample_paths(path: str, output: str) -> Iterator[str]:
    """The sample files, and their folders to notice new ones. The output's folder would change on every build."""
    yield from list_files(path)
    for folder, folders, _ in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if os.path.realpath(folder) != os.path.dirname(output):
            yield folder


def _spelling(path: str) -> str:
    drive, rest = os.path.splitdrive(path.replace(os.sep, "/"))
    if found := _UNSPELLABLE.search(rest):
        raise ConverterError(f"{path}: a depfile cannot name a file with {found[0]!r} in its path; rename it")
    return drive + _NEEDS_BACKSLASH.sub(r"\\\g<0>", rest).replace("$", "$$")
