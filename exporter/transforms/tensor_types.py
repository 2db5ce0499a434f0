"""The types and shapes of a GraphDef's tensors: as the user writes them, as nodes declare them, and as inferred."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.graph.specialise import rebuild
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import signature_of
from tflite_exporter.readers.tensorflow.frozen import FrozenGraph
from tflite_exporter.readers.tensorflow.importer import import_graph
from tflite_exporter.readers.tensorflow.node_index import Endpoint
from tflite_exporter.readers.tensorflow.node_reader import declared_types
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.limits import MAX_OUTPUTS_OF_NODE
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import NodeDef
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr
from tflite_exporter.transforms.editing import attr_of

SCALAR = ShapeAttr(())
_TENSORFLOW_NAMES = {"half": "float16", "float": "float32", "double": "float64"}
_MAX_DIGITS = 18


class TensorSpec(NamedTuple):
    dtype: DType
    shape: ShapeAttr


def spec_of(dtype: DType, sizes: Sequence[int | None] | None) -> TensorSpec:
    """None stands for an unknown size or rank."""
    return TensorSpec(dtype, ShapeAttr(None if sizes is None else tuple(-1 if n is None else n for n in sizes)))


def parse_type(text: str) -> DType:
    name = text.strip().lower().removeprefix("dt_")
    return dtypes.from_name(_TENSORFLOW_NAMES.get(name, name))


def parse_shape(text: str) -> ShapeAttr:
    sizes = [size.strip().replace("?", "-1") for size in text.split(",")] if text.strip() else []
    if not all(size == "-1" or (size.isascii() and size.isdigit() and len(size) <= _MAX_DIGITS) for size in sizes):
        raise ConverterError(f'{text!r} is not a shape; write one such as "1,-1,-1,3"')
    return ShapeAttr(tuple(map(int, sizes)))


def output_types(node: NodeDef, at_least: int = 0) -> list[DType]:
    """A user's own operator declares no number of outputs, so it has `at_least` as many as are read."""
    if signature_of(node.op) is None:
        types = list(attr_of(node, "_output_types", ())) or declared_types(node)
        return types + types[:1] * (at_least - len(types))
    types = declared_types(node)
    if at_least > len(types):
        raise ConverterError(f"node {node.name!r} ({node.op}) has no output {at_least - 1}; correct the port number")
    return types


def type_of(node: NodeDef, port: int) -> DType:
    if port >= MAX_OUTPUTS_OF_NODE:
        raise ConverterError(f"node {node.name!r} ({node.op}) has no output {port}; correct the port number")
    return output_types(node, port + 1)[port]


def infer_values(
    reader: FrozenGraph, feeds: Mapping[Endpoint, Value], fetches: Sequence[Endpoint]
) -> dict[Endpoint, Value]:
    """Each tensor with its shape, and with its content if that depends on no input."""
    unfed = {endpoint: reader.feed(endpoint) for endpoint in reader.placeholders(list(fetches), feeds)}
    graph = import_graph("transformed", reader.index, reader.library, {**feeds, **unfed}, fetches)
    return dict(zip(fetches, rebuild(graph, Builder).outputs, strict=True))
