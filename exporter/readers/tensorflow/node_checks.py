"""Checks a node from a file against its operator's signature, so that later stages can trust its attributes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from tflite_exporter.operators.core import registry
from tflite_exporter.readers.tensorflow.node_index import CALLS
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.ir.graph import Graph, Value


def check_node(op: str, attrs: Mapping[str, Any], inputs: Sequence[Value], output_types: Sequence[DType]) -> None:
    """`attrs` has been completed by the signature's `bind`."""
    operator = registry.find(f"tf.{op}")
    if operator is None or operator.signature is None:
        return
    operator.signature.check_kinds(attrs)
    for name in _needed_attributes(operator):
        if attrs.get(name) is None:
            raise InvalidNode(f"attribute {name} is missing")
    op = op.removeprefix("Stateless")
    if op in CALLS:
        _check_call(attrs["f"], inputs, output_types)
    elif op in ("If", "Case"):
        for branch in attrs["branches"] if op == "Case" else (attrs["then_branch"], attrs["else_branch"]):
            _check_call(branch, inputs[1:], output_types)
    elif op == "While":
        _check_call(attrs["body"], inputs, output_types)
        _check_call(attrs["cond"], inputs, None)


@cache
def _needed_attributes(operator: registry.Operator) -> list[str]:
    """The attributes that TensorFlow requires, except those that we never read or have a default for."""
    parts = (operator.kernel, operator.shape_rule, operator.decomposition, operator.lowering)
    readers = [part.keywords for part in parts if part is not None]
    return [
        name
        for name, declared in (operator.signature.attributes if operator.signature else {}).items()
        if declared.required
        and any(keywords.takes_any or name in keywords.required for keywords in readers)
        and not any(name in keywords.names and name not in keywords.required for keywords in readers)
    ]


def _check_call(function: Graph, inputs: Sequence[Value], output_types: Sequence[DType] | None) -> None:
    sides = [("takes", function.inputs, [value.dtype for value in inputs]), ("returns", function.outputs, output_types)]
    for verb, values, needed in sides:
        found = [value.dtype for value in values]
        if needed is not None and found != list(needed):
            own, other = (", ".join(map(str, types)) for types in (found, needed))
            raise InvalidNode(f"function {function.name!r} {verb} ({own}), but must have ({other}); export it again")
