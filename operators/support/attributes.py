"""Reads a node's attributes into a named tuple, so that a kernel and its lowering share the names and defaults."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from tflite_exporter.schema.errors import InvalidNode

Attributes = TypeVar("Attributes", bound=NamedTuple)


def read_attributes(kind: type[Attributes], attrs: Mapping[str, Any]) -> Attributes:
    """A named tuple with the attributes that its fields name. A field without a default is required."""
    given = {**kind._field_defaults, **attrs}
    return kind._make(required(given, name) for name in kind._fields)


def required(attrs: Mapping[str, Any], name: str) -> Any:
    if name not in attrs:
        raise InvalidNode(f"attribute {name} is missing")
    return attrs[name]
