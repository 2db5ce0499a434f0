"""The one place that imports LiteRT's generated bindings of the TFLite schema."""

from __future__ import annotations

from functools import cache
from typing import Any

from tflite_exporter.schema.errors import ConverterError

IDENTIFIER = b"TFL3"
SCHEMA_VERSION = 3
ALIGNMENT = 16


@cache
def generated() -> Any:
    from ai_edge_litert import schema_py_generated

    return schema_py_generated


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
