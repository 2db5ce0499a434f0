"""A readable listing of a graph: one line for each constant and operator, with mangled attributes."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.formats import read_model
from tflite_exporter.readers.source import TFLITE, Source, errors_in
from tflite_exporter.readers.tflite.description import describe
from tflite_exporter.schema.errors import MALFORMED, ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.print import SHOWN_ELEMENTS, Printer, attr_text, operator_line
from tflite_exporter.schema.tensorflow import mangling
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import TensorProto
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr, encode_shape, encode_tensor
from tflite_exporter.schema.tflite import bindings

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
            return _list_file(source)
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
    if constant.size > SHOWN_ELEMENTS or constant.dtype in (dtypes.RESOURCE, dtypes.VARIANT):
        return mangling.mangle_tensor(proto) + " ..."
    if constant.dtype not in _READABLE_LISTS:
        return mangling.mangle_tensor(encode_tensor(constant))
    getattr(proto, _READABLE_LISTS[constant.dtype]).extend(constant.array.ravel().tolist())
    return mangling.mangle_tensor(proto)


def _list_file(source: Source) -> list[str]:
    data = source.read_bytes()
    describe(data, source.label)
    try:
        model = bindings.generated().ModelT.InitFromPackedBuf(data)
        return [line for number in range(len(model.subgraphs)) for line in _list_subgraph(model, number)]
    except (struct.error, *MALFORMED) as error:
        raise ConverterError(
            f"{source.label}: the .tflite file is damaged ({error}); copy or convert it again"
        ) from error


def _list_subgraph(model: Any, number: int) -> Iterator[str]:
    subgraph = model.subgraphs[number]
    defined = set()

    def define(index: int) -> str:
        defined.add(index)
        tensor = subgraph.tensors[index]
        sizes = _items(tensor.shapeSignature) or _items(tensor.shape)
        shape = shape_text([None if size < 0 else size for size in sizes])
        return f"%{index} {_attr_text(_text(tensor.name))}: {dtypes.from_tflite(tensor.type)}{shape}"

    def use(op: str, inputs: list[int], outputs: list[int], options: dict[str, str]) -> Iterator[str]:
        for index in inputs:
            if index >= 0 and index not in defined:
                yield f"  {define(index)} = {'variable' if subgraph.tensors[index].isVariable else 'constant'}"
        operands = ["none" if index < 0 else f"%{index}" for index in inputs]
        yield operator_line(list(map(define, outputs)), op, operands, options)

    yield f"graph {number} @{_text(subgraph.name)}({', '.join(map(define, _items(subgraph.inputs)))})"
    for operator in subgraph.operators or ():
        code = model.operatorCodes[operator.opcodeIndex]
        name = _text(code.customCode) or bindings.builtin_name(max(code.builtinCode, code.deprecatedBuiltinCode))
        yield from use(f"tfl.{name}", _items(operator.inputs), _items(operator.outputs), _options_text(operator))
    yield from use("return", _items(subgraph.outputs), [], {})


def _options_text(operator: Any) -> dict[str, str]:
    if operator.customOptions is not None:
        return {"options": f"{len(operator.customOptions)} bytes"}
    options = operator.builtinOptions or operator.builtinOptions2
    return {name: _attr_text(field) for name, field in (vars(options) if options else {}).items() if field is not None}


def _items(vector: Any) -> list[int]:
    return [] if vector is None else [int(item) for item in vector]


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")
