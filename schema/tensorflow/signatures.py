"""The inputs and outputs of TensorFlow's operators, which a GraphDef does not record."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from tflite_exporter.schema.data_files import table_lines
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Graph
from tflite_exporter.schema.limits import MAX_NODES, MAX_OUTPUTS_OF_NODE
from tflite_exporter.schema.tensorflow.attributes import FunctionRef
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

_CLASSES: dict[str, tuple[type, ...]] = {
    "bool": (bool, int),
    "float": (float, int),
    "func": (Graph, FunctionRef),
    "int": (int, bool),
    "shape": (ShapeAttr,),
    "string": (str,),
    "tensor": (Constant,),
    "type": (DType,),
}


class Argument(NamedTuple):
    """One tensor; or `attrs[length]` tensors; or, when `length` is empty, one for each type in `attrs[dtype]`."""

    name: str
    dtype: DType | str
    length: str | None = None

    def tensor_count(self, attrs: Mapping[str, Any]) -> int | None:
        if self.length is None:
            return 1
        given = attrs.get(self.length or str(self.dtype))
        if given is None:
            return None
        count = len(given) if isinstance(given, tuple | list) and not self.length else given
        if not isinstance(count, int) or not 0 <= count <= MAX_NODES:
            raise InvalidNode(f"attribute {self.length or self.dtype} cannot be {given!r}")
        return count


class Attribute(NamedTuple):
    """`kind` is TensorFlow's word for what it holds, in brackets for a list, or empty if that is not declared."""

    kind: str
    required: bool

    def accepts(self, attr: Any) -> bool:
        if self.kind.startswith("["):
            return type(attr) is tuple and all(type(item) in _CLASSES[self.kind[1:-1]] for item in attr)
        return not self.kind or type(attr) in _CLASSES[self.kind]


class OpSignature(NamedTuple):
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    default_types: dict[str, DType]
    stateful: bool
    attributes: dict[str, Attribute]

    def check_kinds(self, attrs: Mapping[str, Any]) -> None:
        """`attrs` come from a file. None stands for a type or function that it leaves unset."""
        for name, attr in attrs.items():
            declared = self.attributes.get(name)
            if declared is not None and attr is not None and not declared.accepts(attr):
                raise InvalidNode(f"attribute {name} must be of the kind {declared.kind}; export the model again")

    def spread(self, total: int, attrs: Mapping[str, Any]) -> Sequence[Argument]:
        """The argument that each of `total` inputs belongs to."""
        if total == len(self.inputs) and all(argument.length is None for argument in self.inputs):
            return self.inputs
        counts = [argument.tensor_count(attrs) for argument in self.inputs]
        expected = sum(count for count in counts if count)
        share = max(total - expected, 0) // max(counts.count(None), 1)
        if expected + share * counts.count(None) != total:
            names = ", ".join(argument.name for argument in self.inputs) or "none"
            raise InvalidNode(f"it has {total} input{'s' * (total != 1)}, but takes {expected} ({names})")
        return [
            argument
            for argument, count in zip(self.inputs, counts, strict=True)
            for _ in range(share if count is None else count)
        ]

    def bind(self, input_types: Sequence[DType], attrs: Mapping[str, Any]) -> dict[str, Any]:
        """`attrs` with the type and length attributes that follow from the inputs."""
        bound: dict[str, Any] = {}
        arguments = self.spread(len(input_types), attrs)
        for argument in self.inputs:
            if argument.length:
                bound[argument.length] = arguments.count(argument)
            elif argument.length is not None:
                bound[str(argument.dtype)] = tuple(
                    dtype for owner, dtype in zip(arguments, input_types, strict=True) if owner is argument
                )
        for argument, dtype in zip(arguments, input_types, strict=True):
            if argument.length != "":
                expected = (
                    bound.setdefault(argument.dtype, dtype) if isinstance(argument.dtype, str) else argument.dtype
                )
                if dtype is not expected:
                    raise InvalidNode(f"its input {argument.name!r} is {dtype}, but must be {expected}")
        return {**self.default_types, **attrs, **bound}

    def output_types(self, attrs: Mapping[str, Any]) -> list[DType]:
        """`attrs` comes from `bind`."""
        types: list[Any] = []
        for argument in self.outputs:
            dtype = attrs.get(argument.dtype) if isinstance(argument.dtype, str) else argument.dtype
            count = argument.tensor_count(attrs)
            if count is None:
                raise InvalidNode(f"attribute {argument.length or argument.dtype} is missing")
            if count > MAX_OUTPUTS_OF_NODE:
                raise InvalidNode(f"it has {count} outputs, past the limit of {MAX_OUTPUTS_OF_NODE}; split it in steps")
            part = list(dtype or ()) if argument.length == "" and isinstance(dtype, tuple | list) else [dtype] * count
            if not all(isinstance(item, DType) for item in part):
                raise InvalidNode(f"attribute {argument.dtype} is missing or is not a data type")
            types += part
        return types

    def output_index(self, name: str, attrs: Mapping[str, Any]) -> int | None:
        """Where the output argument `name` starts."""
        index = 0
        for argument in self.outputs:
            if argument.name == name:
                return index
            index += argument.tensor_count(attrs) or 0
        return None


def parse_signature(text: str) -> OpSignature:
    """Parse the form that signatures.txt describes, without the operator's name."""
    inputs, outputs, attributes = (part.split() for part in text.split("|"))
    stateful = inputs[:1] == ["stateful"]
    declared, default_types = {}, {}
    for attribute in attributes:
        head, has_default, default = attribute.partition("=")
        name, _, kind = head.partition(":")
        declared[name] = Attribute(kind, required=bool(kind) and not has_default)
        if int(default or 0):
            default_types[name] = dtypes.from_tensorflow(int(default))
    takes, gives = (tuple(map(_parse_argument, words)) for words in (inputs[1:] if stateful else inputs, outputs))
    return OpSignature(takes, gives, default_types, stateful, declared)


def _parse_argument(text: str) -> Argument:
    name, _, kind = text.partition(":")
    length, star, dtype = kind.rpartition("*")
    return Argument(name, dtypes.from_tensorflow(int(dtype)) if dtype.isdigit() else dtype, length if star else None)


@cache
def signature_lines() -> dict[str, str]:
    return dict(line.split(" ", 1) for line in table_lines("tensorflow/signatures.txt"))


@cache
def tensorflow_signature(op: str) -> OpSignature | None:
    text = signature_lines().get(op)
    return None if text is None else parse_signature(text)


@cache
def flex_ops() -> frozenset[str]:
    return frozenset(" ".join(table_lines("tensorflow/flex_ops.txt")).split())
