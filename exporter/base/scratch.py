"""Files in the temporary folder, which may be full although the output's folder is not."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from tflite_exporter.schema.errors import ConverterError


@contextlib.contextmanager
def writing_scratch_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConverterError(
            f"cannot write to the temporary folder: {error.strerror or error}; "
            "free some space there, or name another folder in the environment variable TMPDIR"
        ) from error


def scratch_folder() -> contextlib.AbstractContextManager[str]:
    """A new folder, which is deleted at the end of the `with` block."""
    import tempfile

    with writing_scratch_files():
        # Windows cannot delete a mapped file, and the traceback of an error may still hold weights of one.
        return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


def write_scratch_file(path: str, data: bytes) -> None:
    with writing_scratch_files(), open(path, "wb") as file:
        file.write(data)


@contextlib.contextmanager
def scratch_file(name: str, data: bytes) -> Iterator[str]:
    """Yields its path, for a library that takes no bytes."""
    with scratch_folder() as folder:
        path = os.path.join(folder, name)
        write_scratch_file(path, data)
        yield path
