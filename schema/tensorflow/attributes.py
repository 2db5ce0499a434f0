"""Between TensorFlow's attribute messages and Python values.

An attribute is a `bool`, `int`, `float`, `str`, `DType`, `ShapeAttr`, `Constant` or `FunctionRef`, or a tuple of one of
these. Bytes that are not UTF-8 survive in a `str` as surrogates.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import AttrValue, NameAttrList
from tflite_exporter.schema.tensorflow.tensors import (
    ShapeAttr,
    decode_shape,
    decode_tensor,
    encode_shape,
    encode_tensor,
)


class FunctionRef(NamedTuple):
    """A function of the library. Readers replace it with the function's `Graph`."""

    name: str
    attrs: dict[str, Any]


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "s": lambda data: data.decode(errors="surrogateescape"),
    "i": int,
    "f": float,
    "b": bool,
    "type": lambda number: dtypes.from_tensorflow(number) if number else None,
    "shape": decode_shape,
    "tensor": decode_tensor,
    "func": lambda proto: FunctionRef(proto.name, decode_attrs(proto.attr)),
    "placeholder": str,
}
_ENCODERS: dict[type, tuple[str, Callable[[Any], Any]]] = {
    str: ("s", lambda text: text.encode(errors="surrogateescape")),
    bytes: ("s", bytes),
    int: ("i", int),
    float: ("f", float),
    bool: ("b", bool),
    DType: ("type", lambda dtype: dtype.tensorflow),
    ShapeAttr: ("shape", lambda shape: encode_shape(shape.sizes)),
    Constant: ("tensor", encode_tensor),
    FunctionRef: ("func", lambda function: NameAttrList(name=function.name, attr=encode_attrs(function.attrs))),
}


def decode_attr(proto: AttrValue) -> Any:
    field = proto.WhichOneof("value")
    if field is None:
        return ()
    if field != "list":
        return _DECODERS[field](getattr(proto, field))
    for descriptor, items in proto.list.ListFields():
        return tuple(map(_DECODERS[descriptor.name], items))
    return ()


def decode_attrs(protos: Mapping[str, AttrValue]) -> dict[str, Any]:
    """Names that start with an underscore are hints to TensorFlow's runtime, and are left out."""
    return {name: decode_attr(protos[name]) for name in sorted(protos) if not name.startswith("_")}


def encode_attr(attr: Any) -> AttrValue:
    is_list = type(attr) in (tuple, list)
    if is_list and not attr:
        return AttrValue(list=AttrValue.ListValue())
    kind = type(attr[0] if is_list else attr)
    if kind not in _ENCODERS:
        raise Unsupported(f"an attribute that holds a {kind.__name__} cannot be stored")
    field, encode = _ENCODERS[kind]
    content: dict[str, Any] = {field: list(map(encode, attr)) if is_list else encode(attr)}
    return AttrValue(list=AttrValue.ListValue(**content)) if is_list else AttrValue(**content)


def encode_attrs(attrs: Mapping[str, Any]) -> dict[str, AttrValue]:
    return {name: encode_attr(attr) for name, attr in attrs.items() if attr is not None and not name.startswith("_")}
