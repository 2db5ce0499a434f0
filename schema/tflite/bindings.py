"""The one place that imports LiteRT's generated bindings of the TFLite schema."""

from __future__ import annotations

import importlib
from functools import cache
from types import SimpleNamespace
from typing import Any

from tflite_exporter.schema.errors import ConverterError

MODULE = "ai_edge_litert.schema_py_generated"
IDENTIFIER = b"TFL3"
SCHEMA_VERSION = 3
ALIGNMENT = 16


@cache
def generated() -> Any:
    return importlib.import_module(MODULE)


def is_tflite(head: bytes) -> bool:
    return head[4:8] == IDENTIFIER


def builtin_code(name: str) -> int:
    code = getattr(generated().BuiltinOperator, name, None)
    if not isinstance(code, int):
        raise ConverterError(f"{name!r} is not a TFLite builtin")
    return code


@cache
def _builtin_names() -> dict[int, str]:
    return {code: name for name, code in vars(generated().BuiltinOperator).items() if name.isupper()}


def builtin_name(code: int) -> str:
    return _builtin_names().get(code, f"BUILTIN_{code}")


@cache
def member_names(union: type) -> dict[int, str]:
    """The tables that a union of the schema may hold, by number."""
    return {number: name for name, number in vars(union).items() if isinstance(number, int) and number}


@cache
def field_count(table: str) -> int:
    """How many fields the bindings know in this table, with the deprecated ones."""
    counts: list[int] = []
    getattr(generated(), f"{table}Start")(SimpleNamespace(StartObject=counts.append))
    return counts[0]
