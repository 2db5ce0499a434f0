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
        open(draft, "xb").close()
        yield draft
        os.replace(draft, target)
    except OSError as error:
        raise ConverterError(
            f"{os.fspath(path)}: cannot write: {error.strerror or error}; "
            "check that the folder exists, is writable and has space"
        ) from error
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)


@contextlib.contextmanager
def writing_scratch_files() -> Iterator[None]:
    """For files in the temporary folder, which may be full although the output's folder is not."""
    try:
        yield
    except OSError as error:
        raise ConverterError(
            f"cannot write to the temporary folder: {error.strerror or error}; "
            "free some space there, or name another folder in the environment variable TMPDIR"
        ) from error


def write_file(path: PathLike, data: bytes) -> None:
    with replacing(path) as draft, open(draft, "wb") as file:
        file.write(data)
