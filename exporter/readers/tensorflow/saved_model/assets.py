"""The files in a SavedModel's assets folder."""

from __future__ import annotations

import os

from tflite_exporter.readers.source import read_file
from tflite_exporter.readers.tensorflow.node_index import NodeIndex, parse_endpoint
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.tensorflow.attributes import encode_attrs
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import NodeDef
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import AssetFileDef, MetaGraphDef


def bind_asset_names(meta_graph: MetaGraphDef, index: NodeIndex) -> None:
    """Make each tensor that TensorFlow's loader feeds with an asset's path a constant, relative to the folder."""
    collected = meta_graph.collection_def["saved_model_assets"].any_list.value
    for asset in meta_graph.asset_file_def or [AssetFileDef.FromString(item.value) for item in collected]:
        if _leads_out(asset.filename):
            raise _outside(asset.filename)
        name = parse_endpoint(asset.tensor_info.name).node
        attrs = {"dtype": dtypes.STRING, "value": Constant.of(asset.filename, dtypes.STRING)}
        index.nodes[name] = NodeDef(name=name, op="Const", attr=encode_attrs(attrs))


def _leads_out(filename: str) -> bool:
    """Windows reads both kinds of slash, so its rules find every way out."""
    from pathlib import PureWindowsPath

    path = PureWindowsPath(filename)
    return bool(path.anchor) or ".." in path.parts


def read_asset(folder: str, filename: bytes) -> bytes:
    from pathlib import Path

    name = filename.decode(errors="replace").replace("\0", "\ufffd")
    path = os.path.join(folder, "assets", name)
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise _outside(name)
    if not os.path.isfile(path):
        raise ConverterError(f"the asset {path} is missing; copy the model's whole folder")
    return read_file(path)


def _outside(name: str) -> ConverterError:
    return ConverterError(
        f"the asset path {name!r} leaves the model's folder, so it is not read; put the file itself into assets/"
    )
