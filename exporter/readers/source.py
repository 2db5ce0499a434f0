"""Recognises a source's format by its content, and hands it to the right reader."""

from __future__ import annotations

import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.bind_inputs import bind_inputs
from tflite_exporter.schema.errors import ConverterError, InternalError
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.schema.tflite import bindings

GRAPH_DEF, SAVED_MODEL, KERAS, TFLITE = "graph_def", "saved_model", "keras", "tflite"
_HEAD_BYTES = 4096
_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_KERAS_MAGIC = (b"\x89HDF\r\n\x1a\n", b"PK\x03\x04")


class Source(NamedTuple):
    """A file or folder (`path`), bytes in memory (`data`), or objects of a running TensorFlow (`read`)."""

    format: str
    label: str
    path: str | None = None
    data: bytes | None = None
    read: Callable[[], Model] | None = None

    def read_bytes(self) -> bytes:
        if self.data is not None:
            return self.data
        with file_errors(self.label), open(self.path or "", "rb") as file:
            return file.read()

    def graph_file(self) -> Source:
        """For a SavedModel's folder, its saved_model.pb or .pbtxt."""
        if self.path is None or not os.path.isdir(self.path):
            return self
        path = next(filter(os.path.exists, (os.path.join(self.path, name) for name in _SAVED_MODEL_FILES)), self.path)
        return self._replace(label=path, path=path)

    def mapped(self) -> memoryview:
        """The content, for reading. Writing to it leaves the source as it is."""
        if self.data is not None:
            return memoryview(bytearray(self.data))
        with file_errors(self.label), open(self.path or "", "rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))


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


def open_source(source: Any) -> Source:
    """`source` is a path, bytes or a GraphDef message, ours or TensorFlow's."""
    if isinstance(source, Source):
        return source
    if getattr(getattr(source, "DESCRIPTOR", None), "name", None) == "GraphDef":
        return Source(GRAPH_DEF, "the GraphDef", data=source.SerializeToString())
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
        return Source(_format_of(data[:_HEAD_BYTES], "the model's bytes"), "the model's bytes", data=data)
    if not isinstance(source, str | os.PathLike):
        raise ConverterError(f"a source is a path, bytes or a GraphDef message, not a {type(source).__name__}")
    path = os.fsdecode(source)
    if os.path.isdir(path):
        return Source(_format_of_folder(path), path, path)
    with file_errors(path), open(path, "rb") as file:
        if os.path.isfile(path):
            return Source(_format_of(file.read(_HEAD_BYTES), path), path, path)
        raise ConverterError(f"{path}: this is not a plain file; save the model to one")


def _format_of_folder(path: str) -> str:
    if any(os.path.exists(os.path.join(path, name)) for name in _SAVED_MODEL_FILES):
        return SAVED_MODEL
    if os.path.exists(os.path.join(path, "config.json")):
        return KERAS
    raise ConverterError(
        f"{path}: the folder has neither a saved_model.pb nor a Keras config.json; name the model's own folder or file"
    )


def _format_of(head: bytes, label: str) -> str:
    if not head.strip():
        raise ConverterError(f"{label}: the file is empty; copy or export the model again")
    if b"version https://git-lfs" in head[:32]:
        raise ConverterError(f"{label}: this is a Git LFS pointer, not the model; fetch the model with `git lfs pull`")
    if bindings.is_tflite(head):
        return TFLITE
    if head.startswith(_KERAS_MAGIC):
        return KERAS
    # A SavedModel opens with its schema version, where a GraphDef has a node.
    if head.startswith(b"\x08\x01\x12") or b"saved_model_schema_version" in head or b"meta_graphs {" in head:
        return SAVED_MODEL
    return GRAPH_DEF


def read_graph_def(source: Source) -> GraphDef:
    from tflite_exporter.readers.tensorflow.protobuf import parse_message

    if source.format != GRAPH_DEF:
        raise ConverterError(f"{source.label}: this is a {source.format} model, but a frozen GraphDef is needed")
    return parse_message(GraphDef, source.read_bytes(), source.label)


def read_model(source: Source, selection: Selection) -> Model:
    """The graph as read, in `tf.*` nodes, with the user's shapes and values."""
    with errors_in(source.label):
        if source.format == TFLITE:
            raise ConverterError("this is a .tflite file already; `tflite-exporter inspect` shows what is in it")
        if source.format != SAVED_MODEL and (selection.signatures or selection.tags):
            raise ConverterError("only a SavedModel has signatures and tags; leave out --signature and --tags")
        if source.read is not None:
            model = source.read()
        elif source.format == SAVED_MODEL:
            from tflite_exporter.readers.tensorflow.saved_model import read_saved_model

            model = read_saved_model(source, selection)
        elif source.format == KERAS:
            from tflite_exporter.readers.keras import read_keras

            model = read_keras(source, selection)
        else:
            from tflite_exporter.readers.tensorflow.frozen import read_frozen
            from tflite_exporter.readers.tensorflow.lean_graph import read_lean_graph

            graph_def, contents = read_lean_graph(source)
            model = read_frozen(graph_def, selection, contents)
            model.files = [source.path] if source.path else []
        bind_inputs(model, selection)
    return model
