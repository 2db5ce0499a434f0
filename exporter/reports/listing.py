"""A readable listing of a graph: one line for each constant and operator, with mangled attributes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.formats import read_model
from tflite_exporter.readers.source import TFLITE, Source, errors_in
from tflite_exporter.readers.tflite.description import Parser, parse, text_of
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.print import SHOWN_ELEMENTS, Printer, attr_text, operator_line
from tflite_exporter.schema.tensorflow import mangling
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import TensorProto
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr, encode_shape, encode_tensor

_READABLE_LISTS = {
    dtypes.FLOAT32: "float_val",
    dtypes.FLOAT64: "double_val",
    dtypes.INT32: "int_val",
    dtypes.INT64: "int64_val",
    dtypes.BOOL: "bool_val",
}


def list_graphs(source: Source, selection: Selection) -> list[str]:
    """A source is listed as it is read, before any pass."""
    with errors_in(source.label):
        if source.format == TFLITE:
            return parse(source.content(), source.label, _list_file)
        printer = Printer(
            lambda name, attr: (mangling.mangle_attribute_name(name), _attr_text(attr)), named_sizes=False
        )
        return [line for graph in read_model(source, selection).graphs() for line in printer.lines(graph)]


def _attr_text(attr: Any) -> str:
    if isinstance(attr, DType):
        return mangling.mangle_data_type(attr.tensorflow)
    if isinstance(attr, ShapeAttr):
        return mangling.mangle_shape(encode_shape(attr.sizes))
    if isinstance(attr, Constant):
        return _tensor_text(attr)
    is_list = isinstance(attr, tuple | list | np.ndarray)
    return f"[{', '.join(map(_attr_text, attr))}]" if is_list else attr_text(attr)


def _tensor_text(constant: Constant) -> str:
    proto = TensorProto(dtype=constant.dtype.tensorflow, tensor_shape=encode_shape(constant.shape))  # type: ignore[arg-type]
    if constant.size > SHOWN_ELEMENTS or constant.dtype in dtypes.HANDLE_TYPES:
        return mangling.mangle_tensor(proto) + " ..."
    if constant.dtype not in _READABLE_LISTS:
        return mangling.mangle_tensor(encode_tensor(constant))
    getattr(proto, _READABLE_LISTS[constant.dtype]).extend(constant.array.ravel().tolist())
    return mangling.mangle_tensor(proto)


def _list_file(file: Parser) -> list[str]:
    # Called only to find damage in the parts that are not listed.
    file.describe()
    return [line for number in range(len(file.subgraphs)) for line in _list_subgraph(file, number)]


def _list_subgraph(file: Parser, number: int) -> Iterator[str]:
    subgraph = file.subgraphs[number]
    defined = set()

    def define(index: int) -> str:
        defined.add(index)
        tensor = file.tensor(subgraph, index)
        return f"%{index} {_attr_text(tensor.name)}: {tensor.dtype}{shape_text(tensor.shape or ())}"

    def use(op: str, inputs: list[int], outputs: list[int], options: dict[str, str]) -> Iterator[str]:
        for index in inputs:
            if index >= 0 and index not in defined:
                yield f"  {define(index)} = {'variable' if subgraph.Tensors(index).IsVariable() else 'constant'}"
        operands = ["none" if index < 0 else f"%{index}" for index in inputs]
        yield operator_line(list(map(define, outputs)), op, operands, options)

    yield f"graph {number} @{text_of(subgraph.Name())}({', '.join(map(define, file.items(subgraph, 'Inputs')))})"
    for operator in file.items(subgraph, "Operators"):
        inputs, outputs = file.items(operator, "Inputs"), file.items(operator, "Outputs")
        yield from use(f"tfl.{file.keys[operator.OpcodeIndex()].name}", inputs, outputs, _options_text(file, operator))
    yield from use("return", file.items(subgraph, "Outputs"), [], {})


def _options_text(file: Parser, operator: Any) -> dict[str, str]:
    if not operator.CustomOptionsIsNone():
        return {"options": f"{operator.CustomOptionsLength()} bytes"}
    options = file.options(operator)
    return {name: _attr_text(field) for name, field in (vars(options) if options else {}).items() if field is not None}
