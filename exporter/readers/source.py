"""A model's file, folder or bytes, and the errors that name it."""

from __future__ import annotations

import mmap
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from tflite_exporter.schema.errors import ConverterError, InternalError
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.model import Model

GRAPH_DEF, SAVED_MODEL, KERAS, ONNX, TFLITE = "graph_def", "saved_model", "keras", "onnx", "tflite"
SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_CHUNK_BYTES = 2**20
_RELEASED_FROM_BYTES = 2**20


class Source(NamedTuple):
    """A file or folder (`path`), bytes in memory (`data`), or objects of a running TensorFlow (`read`)."""

    format: str
    label: str
    path: str | None = None
    data: bytes | None = None
    read: Callable[[], Model] | None = None

    def read_bytes(self) -> bytes:
        return read_file(self.path or "") if self.data is None else self.data

    def content(self) -> mmap.mmap | bytes:
        """As `read_bytes`, but a file is mapped, so only the parts that are looked at take memory."""
        return map_file(self.path or "") if self.data is None else self.data

    @property
    def folder(self) -> str | None:
        """The folder that the source is, or that its file is in."""
        return self.path if self.path is None or os.path.isdir(self.path) else os.path.dirname(self.path) or os.curdir

    def graph_file(self) -> Source:
        """For a SavedModel's folder, its saved_model.pb or .pbtxt."""
        if self.path is None or not os.path.isdir(self.path):
            return self
        path = next(filter(os.path.exists, (os.path.join(self.path, name) for name in SAVED_MODEL_FILES)), self.path)
        return self._replace(label=path, path=path)

    def writable_content(self) -> memoryview:
        """Writing to it leaves the source as it is."""
        if self.data is not None:
            return memoryview(bytearray(self.data))
        return memoryview(map_file(self.path or "", mmap.ACCESS_COPY))


def model_name(path: str) -> str:
    """That of its file or folder. A file or folder called saved_model takes the name of the folder that it is in."""
    folder, name = os.path.split(os.path.abspath(path))
    stem = name if os.path.isdir(path) else os.path.splitext(name)[0]
    return os.path.basename(folder) if stem == "saved_model" else stem


def map_file(path: str, access: int = mmap.ACCESS_READ) -> mmap.mmap | bytes:
    with file_errors(path), open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=access) if os.fstat(file.fileno()).st_size else b""


def mapped_bytes(content: mmap.mmap | bytes, start: int, stop: int) -> Array:
    """A view of what `map_file` gave. Pages that were read count as our memory, so they are handed back with it."""
    view = np.frombuffer(content, np.uint8, stop - start, start)
    if stop - start >= _RELEASED_FROM_BYTES and isinstance(content, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        first = start - start % mmap.PAGESIZE
        weakref.finalize(view, content.madvise, mmap.MADV_DONTNEED, first, stop - first)
    return view


def read_file(path: str) -> bytes:
    with file_errors(path), open(path, "rb") as file:
        return file.read()


def chunks_of(path: str) -> Iterator[bytes]:
    """For a checksum, which should not hold the file in memory."""
    with file_errors(path), open(path, "rb") as file:
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")


@contextmanager
def file_errors(label: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConverterError(f"{label}: {error.strerror or error}; check the path and its permissions") from error


@contextmanager
def errors_in(label: str) -> Iterator[None]:
    """Put the file's name before each message. Callers handle one kind of error, even where the fault is ours."""
    try:
        yield
    except ConverterError as error:
        if str(error).startswith(label):
            raise
        raise (InternalError if type(error) is InternalError else ConverterError)(f"{label}: {error}") from error
    except OSError:
        raise
    except MemoryError as error:
        raise ConverterError(f"{label}: out of memory; free some, or convert on a larger machine") from error
    except Exception as error:
        raise InternalError(f"{label}: internal error ({type(error).__name__}: {error})") from error
