"""onnxruntime, which computes an ONNX model's outputs in the child process, without our reader."""

from __future__ import annotations

import importlib
import importlib.util
import os
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.onnx.exact_products import INTEGER_PRODUCTS, make_exact
from tflite_exporter.readers.onnx.file import OnnxFile
from tflite_exporter.readers.onnx.model import fed_inputs
from tflite_exporter.readers.onnx.order import needed_nodes
from tflite_exporter.readers.oracle import NoOracle, Oracle
from tflite_exporter.readers.source import Source
from tflite_exporter.schema.ir.dtypes import STRING, Array, as_array
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.onnx.protos.model_pb2 import ModelProto
from tflite_exporter.schema.onnx.tensors import TYPE_NUMBERS


def onnx_oracle(source: Source, model: Model, selection: Selection) -> Oracle | NoOracle:
    if importlib.util.find_spec("onnxruntime") is None:
        return NoOracle("onnxruntime is not installed; run `pip install onnxruntime`, or install the extra `onnx`")
    inputs = {name: TYPE_NUMBERS[value.dtype] for name, value in model.inputs()}
    outputs, graph = model.signatures[0].output_names, OnnxFile(source).proto.graph
    # onnxruntime refuses repeated names of nodes.
    names = [node.name for node in graph.node if node.name]
    is_whole = set(inputs) == set(fed_inputs(graph)) and set(outputs) <= {info.name for info in graph.output}
    is_plain = len(set(names)) == len(names) and INTEGER_PRODUCTS.keys().isdisjoint(model.source_operators)
    as_it_is = is_whole and is_plain and not selection.shapes
    return Oracle("onnxruntime", partial(_Session, source, None if as_it_is else (inputs, outputs)))


class _Session:
    def __init__(self, source: Source, ends: tuple[Mapping[str, int], Sequence[str]] | None) -> None:
        """No library of custom operators is registered, so nothing in the file can run code."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        runtime = importlib.import_module("onnxruntime")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # For a few runs, these only cost time and memory.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.add_session_config_entry("session.load_model_format", "ONNX")
        if ends is not None and source.folder is not None:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", source.folder)
        model = source.path or source.read_bytes() if ends is None else _part(source, *ends)
        self._session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def run(self, signature: str, inputs: Mapping[str, Array], outputs: Sequence[str]) -> list[Array]:
        feeds = {
            name: _as_text(array) if array.dtype.hasobject else np.array(array, order="C")
            for name, array in inputs.items()
        }
        results = self._session.run(list(outputs), feeds)
        return [as_array(result, STRING) if result.dtype.hasobject else result for result in results]


def _as_text(array: Array) -> Array:
    return np.array([item.decode(errors="replace") for item in array.flat], object).reshape(array.shape)


def _part(source: Source, inputs: Mapping[str, int], outputs: Sequence[str]) -> bytes:
    """The model between these tensors. It declares no shapes, because the user may have changed them."""
    model = ModelProto.FromString(source.read_bytes())
    graph = model.graph
    nodes = needed_nodes(graph.node, outputs, inputs)
    for node in nodes:
        node.name = ""
        node.output[:] = [f"{name}/replaced" if name in inputs else name for name in node.output]
    part = type(graph)(name=graph.name, node=nodes, sparse_initializer=graph.sparse_initializer)
    part.initializer.extend(weight for weight in graph.initializer if weight.name not in inputs)
    for name, element_type in inputs.items():
        part.input.add(name=name).type.tensor_type.elem_type = element_type
    for name in dict.fromkeys(outputs):
        part.output.add(name=name)
    make_exact(part)
    graph.CopyFrom(part)
    # Older versions must list their weights among the inputs.
    model.ir_version = max(model.ir_version, 4)
    return model.SerializeToString()
