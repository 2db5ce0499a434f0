"""The options tables of builtins. A node's attributes are the fields of its table, in snake case.

An attribute holds a member of an enumeration by name, a tensor type as a `DType`, and a subgraph as a `Graph`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from tflite_exporter.schema.ir.dtypes import DType, from_tflite
from tflite_exporter.schema.tflite.bindings import generated

_ENUMS = {"padding": "Padding", "fused_activation_function": "ActivationFunctionType", "mode": "MirrorPadMode"}
_TYPES = ("output_type", "out_type", "idx_out_type", "key_dtype", "value_dtype")


@cache
def enum_members(option: str) -> Mapping[str, int]:
    return dict(vars(getattr(generated(), _ENUMS[option])))


@cache
def option_defaults(table: str) -> dict[str, Any]:
    """Every field with its default. A builtin without options has the table ""."""
    fields = vars(getattr(generated(), f"{table}T")()) if table else {}
    defaults = {_snake_case(name): default for name, default in fields.items()}
    for name in defaults.keys() & _ENUMS.keys():
        defaults[name] = next(member for member, number in enum_members(name).items() if number == defaults[name])
    return defaults


def encode_option(name: str, option: Any) -> tuple[str, Any]:
    """The field's name in the generated bindings, and its content with numbers for members and types."""
    if name in _ENUMS:
        option = enum_members(name)[option]
    return name.title().replace("_", ""), option.tflite if isinstance(option, DType) else option


def decode_options(fields: Mapping[str, Any]) -> dict[str, Any] | None:
    """The attributes for the fields of a table. None if one holds a member that its enumeration lacks."""
    attrs = {_snake_case(name): option for name, option in fields.items()}
    for name, option in attrs.items():
        if name in _ENUMS:
            attrs[name] = next((member for member, number in enum_members(name).items() if number == option), None)
            if attrs[name] is None:
                return None
        elif name in _TYPES:
            attrs[name] = from_tflite(option)
        elif isinstance(option, bytes):
            attrs[name] = option.decode(errors="surrogateescape")
        elif isinstance(option, np.ndarray | list):
            attrs[name] = tuple(np.asarray(option).tolist())
    return attrs


def _snake_case(field: str) -> str:
    return re.sub("(?=[A-Z])", "_", field).lower()
