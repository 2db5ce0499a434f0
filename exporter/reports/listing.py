"""A readable listing of a graph: one line for each constant and operator, with mangled attributes."""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.source import TFLITE, Source, errors_in, read_model
from tflite_exporter.readers.tflite.description import describe
from tflite_exporter.schema.errors import MALFORMED, ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import known_sizes, shape_text
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Graph, Value
from tflite_exporter.schema.tensorflow import mangling
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import TensorProto
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr, encode_shape, encode_tensor
from tflite_exporter.schema.tflite import bindings

_SHOWN_ELEMENTS = 16
_SHOWN_CHARACTERS = 200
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
        return [line for graph in read_model(source, selection).graphs() for line in _list_graph(graph)]


def _list_graph(graph: Graph) -> Iterator[str]:
    names: dict[Value, str] = {}

    def define(value: Value) -> str:
        names[value] = f"%{value.name or len(names)}"
        return f"{names[value]}: {value.dtype}" + ("" if value.shape is None else shape_text(known_sizes(value.shape)))

    yield f"graph @{graph.name}({', '.join(map(define, graph.inputs))})"
    for node in (*graph, graph.end):
        for value in node.inputs:
            if value not in names:
                yield f"  {define(value)} = tf.Const() {_attrs_text({'value': value.constant})}"
        inputs = ", ".join(names[value] for value in node.inputs)
        yield _line([define(value) for value in node.outputs], node.op, inputs, _attrs_text(node.attrs))


def _line(outputs: Sequence[str], op: str, inputs: str, attrs: str = "") -> str:
    return f"  {', '.join(outputs)}{' = ' * bool(outputs)}{op}({inputs}) {attrs}".rstrip()


def _attrs_text(attrs: dict[str, Any]) -> str:
    shown = [(name, attr) for name, attr in sorted(attrs.items()) if attr is not None and not name.startswith("_")]
    pairs = ", ".join(f"{mangling.mangle_attribute_name(name)} = {_attr_text(attr)}" for name, attr in shown)
    return pairs and f"{{{pairs}}}"


def _attr_text(attr: Any) -> str:
    if isinstance(attr, DType):
        return mangling.mangle_data_type(attr.tensorflow)
    if isinstance(attr, ShapeAttr):
        return mangling.mangle_shape(encode_shape(attr.sizes))
    if isinstance(attr, Constant):
        return _tensor_text(attr)
    if isinstance(attr, Graph):
        return f"@{attr.name}"
    if isinstance(attr, tuple | list | np.ndarray):
        return f"[{', '.join(map(_attr_text, attr))}]"
    if isinstance(attr, str):
        return json.dumps(attr[:_SHOWN_CHARACTERS]) + "..." * (len(attr) > _SHOWN_CHARACTERS)
    return f"{attr:g}" if isinstance(attr, float) else str(attr).lower()


def _tensor_text(constant: Constant) -> str:
    proto = TensorProto(dtype=constant.dtype.tensorflow, tensor_shape=encode_shape(constant.shape))  # type: ignore[arg-type]
    if constant.size > _SHOWN_ELEMENTS or constant.dtype in (dtypes.RESOURCE, dtypes.VARIANT):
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

    def use(op: str, inputs: list[int], outputs: list[int], options: str = "") -> Iterator[str]:
        for index in inputs:
            if index >= 0 and index not in defined:
                yield f"  {define(index)} = {'variable' if subgraph.tensors[index].isVariable else 'constant'}"
        operands = ", ".join("none" if index < 0 else f"%{index}" for index in inputs)
        yield _line(list(map(define, outputs)), op, operands, options)

    yield f"graph {number} @{_text(subgraph.name)}({', '.join(map(define, _items(subgraph.inputs)))})"
    for operator in subgraph.operators or ():
        code = model.operatorCodes[operator.opcodeIndex]
        name = _text(code.customCode) or bindings.builtin_name(max(code.builtinCode, code.deprecatedBuiltinCode))
        yield from use(f"tfl.{name}", _items(operator.inputs), _items(operator.outputs), _options_text(operator))
    yield from use("return", _items(subgraph.outputs), [])


def _options_text(operator: Any) -> str:
    if operator.customOptions is not None:
        return f"{{{len(operator.customOptions)} bytes of options}}"
    options = operator.builtinOptions or operator.builtinOptions2
    fields = vars(options).items() if options else ()
    pairs = ", ".join(f"{name} = {_attr_text(field)}" for name, field in fields if field is not None)
    return pairs and f"{{{pairs}}}"


def _items(vector: Any) -> list[int]:
    return [] if vector is None else [int(item) for item in vector]


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")
