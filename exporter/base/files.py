"""Output files appear whole or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import TypeAlias

from tflite_exporter.schema.errors import ConverterError

PathLike: TypeAlias = "str | os.PathLike[str]"


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[str]:
    """Yield a new empty file beside `path`. It replaces `path` if the block ends well, and is deleted otherwise."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise ConverterError(f"{os.fspath(path)}: cannot write there, because it is not a plain file; name a file")
    draft = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.part")
    try:
        with writing_to(path):
            open(draft, "xb").close()
            yield draft
            os.replace(draft, target)
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)


@contextlib.contextmanager
def writing_to(path: PathLike) -> Iterator[None]:
    """Blames this output if the system refuses a write."""
    try:
        yield
    except OSError as error:
        raise ConverterError(
            f"{os.fspath(path)}: cannot write: {error.strerror or error}; "
            "check that the folder exists, is writable and has space"
        ) from error


def write_file(path: PathLike, data: bytes) -> None:
    with replacing(path) as draft, open(draft, "wb") as file:
        file.write(data)
