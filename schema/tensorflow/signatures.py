"""The inputs and outputs of TensorFlow's operators, which a GraphDef does not record."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from tflite_exporter.schema.data_files import table_lines
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.limits import MAX_NODES, MAX_OUTPUTS_OF_NODE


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


class OpSignature(NamedTuple):
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    default_types: dict[str, DType]
    stateful: bool
    attributes: tuple[str, ...]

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
    pairs = [attribute.partition("=")[::2] for attribute in attributes]
    return OpSignature(
        tuple(map(_parse_argument, inputs[stateful:])),
        tuple(map(_parse_argument, outputs)),
        {name: dtypes.from_tensorflow(int(number)) for name, number in pairs if int(number or 0)},
        stateful,
        tuple(name for name, _ in pairs),
    )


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
