"""Attribute names, data types, shapes and tensors as prefixed strings, as TensorFlow's MLIR dialects write them."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from google.protobuf import text_encoding, text_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import DataType, TensorProto, TensorShapeProto

_Proto = TypeVar("_Proto", bound=Message)
_NAME, _DATA_TYPE, _SHAPE, _TENSOR = "tf.", "tfdtype$", "tfshape$", "tftensor$"
_QUOTED_CHARACTERS = 200


class MangledKind(enum.IntEnum):
    UNKNOWN = 0
    DATA_TYPE = 1
    TENSOR_SHAPE = 2
    TENSOR = 3


class MissingPrefixError(ConverterError):
    """The string is not of the expected kind. TensorFlow calls this "not found"."""


class InvalidTextError(ConverterError):
    """What follows the prefix is not the message's text. TensorFlow calls this "invalid argument"."""


class UnknownDataTypeError(ConverterError):
    """What follows the prefix names no data type. TensorFlow calls this "failed precondition"."""


def mangled_kind(text: str) -> MangledKind:
    """The kind that the prefix of `text` announces. The rest is not checked."""
    kinds = {_DATA_TYPE: MangledKind.DATA_TYPE, _SHAPE: MangledKind.TENSOR_SHAPE, _TENSOR: MangledKind.TENSOR}
    return next((kind for prefix, kind in kinds.items() if text.startswith(prefix)), MangledKind.UNKNOWN)


def mangle_attribute_name(name: str) -> str:
    return _NAME + name


def is_mangled_attribute_name(name: str) -> bool:
    return name.startswith(_NAME)


def demangle_attribute_name(name: str) -> str:
    return _after(_NAME, name)


def mangle_data_type(number: int) -> str:
    """`number` is a value of TensorFlow's `DataType`. Any other gives the bare prefix."""
    return _DATA_TYPE + (DataType.Name(number) if number in DataType.values() else "")


def demangle_data_type(text: str) -> int:
    numbers: dict[str, int] = dict(DataType.items())
    name = _after(_DATA_TYPE, text)
    if name not in numbers:
        raise UnknownDataTypeError(f"{_quoted(text)} names no data type; write one such as {_DATA_TYPE}DT_FLOAT")
    return numbers[name]


def mangle_shape(shape: Message) -> str:
    """`shape` is a `TensorShapeProto`, ours or TensorFlow's."""
    return _mangle(_SHAPE, shape, TensorShapeProto)


def demangle_shape(text: str) -> TensorShapeProto:
    return _demangle(_SHAPE, text, TensorShapeProto)


def mangle_tensor(tensor: Message) -> str:
    """`tensor` is a `TensorProto`, ours or TensorFlow's."""
    return _mangle(_TENSOR, tensor, TensorProto)


def demangle_tensor(text: str) -> TensorProto:
    return _demangle(_TENSOR, text, TensorProto)


def _mangle(prefix: str, message: Message, kind: type[Message]) -> str:
    if not isinstance(message, Message) or message.DESCRIPTOR.name != kind.DESCRIPTOR.name:
        raise ConverterError(f"a {kind.DESCRIPTOR.name} is needed, not a {type(message).__name__}")
    return prefix + " ".join(_words(message))


def _demangle(prefix: str, text: str, kind: type[_Proto]) -> _Proto:
    try:
        return text_format.Parse(_after(prefix, text), kind())
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise InvalidTextError(
            f"{_quoted(text)} is not the text of a {kind.DESCRIPTOR.name}: {str(error)[:_QUOTED_CHARACTERS]}"
        ) from error


def _after(prefix: str, text: str) -> str:
    if not text.startswith(prefix):
        raise MissingPrefixError(f"{_quoted(text)} does not start with {prefix!r}")
    return text.removeprefix(prefix)


def _quoted(text: str) -> str:
    return repr(text[:_QUOTED_CHARACTERS]) + "..." * (len(text) > _QUOTED_CHARACTERS)


def _words(message: Message) -> Iterator[str]:
    """The message in text format. Protobuf's Python printer writes floats differently from TensorFlow's."""
    for field, content in message.ListFields():
        for item in [content] if isinstance(content, Message | str | bytes | int | float) else content:
            if isinstance(item, Message):
                yield from (field.name, "{", *_words(item), "}")
            else:
                yield f"{field.name}: {_scalar_text(field, item)}"


def _scalar_text(field: Any, item: Any) -> str:
    if isinstance(item, str | bytes):
        return f'"{text_encoding.CEscape(item.encode() if isinstance(item, str) else item, False)}"'
    if field.type == FieldDescriptor.TYPE_FLOAT:
        short = f"{item:.6g}"
        subnormal = 0 < abs(item) < float(np.finfo(np.float32).tiny)
        return short if not subnormal and float(np.float32(short)) == item else f"{item:.9g}"
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        short = f"{item:.15g}"
        return short if float(short) == item else f"{item:.17g}"
    if field.enum_type is not None and item in field.enum_type.values_by_number:
        return str(field.enum_type.values_by_number[item].name)
    return str(item).lower()
