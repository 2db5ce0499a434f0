"""The table of formats. It recognises a source by its content, and hands it to the right reader."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.bind_inputs import bind_inputs
from tflite_exporter.readers.oracle import USE_A_SAMPLE, LiveReader, NoOracle, Oracle
from tflite_exporter.readers.other_formats import advice_for
from tflite_exporter.readers.source import (
    GRAPH_DEF,
    KERAS,
    ONNX,
    SAVED_MODEL,
    SAVED_MODEL_FILES,
    TFLITE,
    Source,
    errors_in,
    file_errors,
)
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite import bindings
from tflite_exporter.schema.tflite.detection import DETECTION

_HEAD_BYTES = 4096
_MESSAGES = {"GraphDef": GRAPH_DEF, "ModelProto": ONNX}
_EXTENSIONS = {".onnx": ONNX, ".tflite": TFLITE}


class Format(NamedTuple):
    """A reader's functions are named as `module:function` under readers/, and imported only when they are needed."""

    name: str
    # Whether a file that starts with these bytes has this format.
    recognise: Callable[[bytes], bool]
    # (source, selection) -> Model
    read: str = ""
    # (source) -> (checksum, singleprint or ""), for the provenance record.
    checksum: str = ""
    # (source, model, selection) -> Oracle | NoOracle: the format's own framework, to compute the outputs.
    reference: str = ""
    # Whether that is quick and safe enough to be used without --against-framework.
    reference_by_default: bool = False
    # A folder with one of these files has this format.
    files: tuple[str, ...] = ()
    # Whether the reader applies the user's shapes and values itself, because it needs them while it reads.
    binds_inputs: bool = False


def _is_saved_model(head: bytes) -> bool:
    # A SavedModel opens with its schema version, where a GraphDef has a node.
    return head.startswith(b"\x08\x01\x12") or b"saved_model_schema_version" in head or b"meta_graphs {" in head


def _is_onnx(head: bytes) -> bool:
    # It opens with the version of the format, which is past that of a SavedModel.
    return head.startswith(b"\x08") and head[1:2] > b"\x01"


# The first that fits is taken. A GraphDef has no mark of its own, so it comes last.
_TABLE = (
    Format(TFLITE, bindings.is_tflite, "tflite.model:read_tflite", "tflite.model:tflite_checksum", binds_inputs=True),
    Format(
        ONNX,
        _is_onnx,
        "onnx.model:read_onnx",
        "onnx.file:onnx_checksum",
        "onnx.oracle:onnx_oracle",
        reference_by_default=True,
        binds_inputs=True,
    ),
    Format(
        SAVED_MODEL,
        _is_saved_model,
        "tensorflow.saved_model.reader:read_saved_model",
        "tensorflow.fingerprint.models:saved_model_checksum",
        "tensorflow.oracle:tensorflow_oracle",
        files=SAVED_MODEL_FILES,
    ),
    Format(
        KERAS,
        lambda head: head.startswith((b"\x89HDF\r\n\x1a\n", b"PK\x03\x04")),
        "keras.model:read_keras",
        "keras.checksum:keras_checksum",
        "keras.oracle:keras_oracle",
        files=("config.json",),
    ),
    Format(
        GRAPH_DEF,
        lambda head: True,
        "tensorflow.frozen:read_graph_file",
        "tensorflow.fingerprint.models:graph_checksum",
        "tensorflow.oracle:tensorflow_oracle",
    ),
)
FORMATS = {row.name: row for row in _TABLE}


def open_source(source: Any) -> Source:
    """`source` is a path, bytes, or a GraphDef or ModelProto message of any library."""
    if isinstance(source, Source):
        return source
    if (message := getattr(getattr(source, "DESCRIPTOR", None), "name", None)) in _MESSAGES:
        return Source(_MESSAGES[message], f"the {message}", data=source.SerializeToString())
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
        return Source(_format_of(data[:_HEAD_BYTES], "the model's bytes"), "the model's bytes", data=data)
    if not isinstance(source, str | os.PathLike):
        raise ConverterError(
            "a source is a path, bytes, a GraphDef or ModelProto message, a Keras model or a TensorFlow function, "
            f"not a {type(source).__name__}"
        )
    path = os.fsdecode(source)
    if os.path.isdir(path):
        return Source(_format_of_folder(path), path, path)
    with file_errors(path), open(path, "rb") as file:
        if os.path.isfile(path):
            return Source(_format_of(file.read(_HEAD_BYTES), path), path, path)
        raise ConverterError(f"{path}: this is not a plain file; save the model to one")


def open_tflite(model: Any) -> Source:
    """As `open_source`, for a command that reads no other format."""
    source = open_source(model)
    if source.format != TFLITE:
        raise ConverterError(f"{source.label}: this is not a .tflite file; convert it first")
    return source


def _format_of_folder(path: str) -> str:
    for row in _TABLE:
        if any(os.path.exists(os.path.join(path, name)) for name in row.files):
            return row.name
    raise ConverterError(
        f"{path}: the folder has neither a saved_model.pb nor a Keras config.json; name the model's own folder or file"
    )


def _format_of(head: bytes, label: str) -> str:
    if not head.strip():
        raise ConverterError(f"{label}: the file is empty; copy or export the model again")
    if b"version https://git-lfs" in head[:32]:
        raise ConverterError(f"{label}: this is a Git LFS pointer, not the model; fetch the model with `git lfs pull`")
    if advice := advice_for(head, label):
        raise ConverterError(f"{label}: {advice}")
    found = next(row.name for row in _TABLE if row.recognise(head))
    # Where nothing marks the content, the name says which reader's message will help.
    if found == GRAPH_DEF and not head.startswith(b"\n"):
        return _EXTENSIONS.get(os.path.splitext(label)[1].lower(), found)
    return found


def read_model(source: Source, selection: Selection) -> Model:
    """The graph as read, with the user's shapes and values."""
    with errors_in(source.label):
        if source.format != SAVED_MODEL and selection.tags:
            raise ConverterError("only a SavedModel has tags; leave out --tags")
        if source.format not in (SAVED_MODEL, TFLITE) and selection.signatures:
            raise ConverterError("only a SavedModel or a .tflite file has signatures; leave out --signature")
        if source.read and (selection.inputs is not None or selection.outputs is not None):
            raise ConverterError("a live object is converted whole; leave out inputs and outputs, or save it first")
        model = source.read() if source.read else _imported(FORMATS[source.format].read)(source, selection)
        if not FORMATS[source.format].binds_inputs:
            bind_inputs(model, selection)
        if selection.channels_last:
            from tflite_exporter.readers.channels_last import move_channels_last

            move_channels_last(model, selection.channels_last)
    return model


def checksum_of(source: Source) -> tuple[int, str]:
    """The checksum and the singleprint of a source that has been read without an error."""
    with file_errors(source.label):
        checksum, singleprint = _imported(FORMATS[source.format].checksum)(source)
    return checksum, singleprint


def oracle_of(source: Source, model: Model, selection: Selection, requested: bool) -> Oracle | NoOracle:
    """What computes the outputs of `model` without our reader. `requested` is --against-framework."""
    row = FORMATS[source.format]
    if source.format == TFLITE:
        return NoOracle("the interpreter itself runs a .tflite source")
    if selection.values:
        return NoOracle(f"the source's framework does not know the values of --set; {USE_A_SAMPLE}")
    if any(node.op == f"tf.{DETECTION}" for node in model.nodes()):
        return NoOracle(f"TensorFlow has only a stand-in for {DETECTION}; {USE_A_SAMPLE}")
    if isinstance(source.read, LiveReader):
        return _for_model(source.read.oracle(), model)
    if source.read or not row.reference:
        return NoOracle(f"no framework can run {source.label} here; {USE_A_SAMPLE}")
    if not requested and not row.reference_by_default:
        return NoOracle(f"add --against-framework, or {USE_A_SAMPLE}")
    oracle: Oracle | NoOracle = _imported(row.reference)(source, model, selection)
    return _for_model(oracle, model)


def _for_model(oracle: Oracle | NoOracle, model: Model) -> Oracle | NoOracle:
    if isinstance(oracle, NoOracle) or not model.channels_last:
        return oracle
    from tflite_exporter.readers.channels_last import with_moved_channels

    return with_moved_channels(oracle, model)


def _imported(function: str) -> Any:
    module, _, name = function.partition(":")
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)
