"""The installed TensorFlow, which loads a GraphDef or a SavedModel in the child process and computes its outputs."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.oracle import USE_A_SAMPLE, NoOracle, Oracle
from tflite_exporter.readers.source import SAVED_MODEL, Source
from tflite_exporter.readers.tensorflow.protobuf import parse_message
from tflite_exporter.readers.tensorflow.saved_model.signatures import choose_meta_graph
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import SavedModel

_TABLE_INITIALIZERS = ("InitializeTable", "LookupTableImport")


def tensorflow_oracle(source: Source, model: Model, selection: Selection) -> Oracle | NoOracle:
    if model.is_cut_inside_functions:
        return NoOracle(f"TensorFlow cannot feed or fetch a tensor inside a function; {USE_A_SAMPLE}")
    if importlib.util.find_spec("tensorflow") is None:
        return NoOracle("TensorFlow is not installed; run `pip install tensorflow`")
    if source.format == SAVED_MODEL and source.folder is None:
        return NoOracle("TensorFlow loads a SavedModel only from a folder; give its path")
    return Oracle("TensorFlow", partial(_Session, source, selection.tags), fresh_process=True)


class _Session:
    def __init__(self, source: Source, tags: Sequence[str] | None) -> None:
        v1 = importlib.import_module("tensorflow").compat.v1
        self._session = v1.Session(graph=v1.Graph())
        self._signatures: Mapping[str, Any] = {}
        file = source.graph_file()
        with self._session.graph.as_default():
            if source.format == SAVED_MODEL:
                meta_graph = choose_meta_graph(parse_message(SavedModel, file.read_bytes(), file.label), tags)
                loaded = v1.saved_model.load(self._session, list(meta_graph.meta_info_def.tags), file.folder)
                self._signatures = loaded.signature_def
            else:
                graph_def = parse_message(GraphDef, file.read_bytes(), file.label)
                v1.import_graph_def(v1.GraphDef.FromString(graph_def.SerializeToString()), name="")
                self._session.run([node.name for node in graph_def.node if node.op.startswith(_TABLE_INITIALIZERS)])

    def run(self, signature: str, inputs: Mapping[str, Array], outputs: Sequence[str]) -> list[Array]:
        known = self._signatures.get(signature)
        feeds = {_tensor_name(name, known.inputs if known else {}): array for name, array in inputs.items()}
        return list(self._session.run([_tensor_name(name, known.outputs if known else {}) for name in outputs], feeds))


def _tensor_name(name: str, infos: Mapping[str, Any]) -> str:
    name = infos[name].name if name in infos else name
    return name if ":" in name else f"{name}:0"
