"""The options tables of builtins. A node's attributes are the fields of its table, in snake case.

An attribute holds a member of an enumeration by name, a tensor type as a `DType`, and a subgraph as a `Graph`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from tflite_exporter.schema.ir.dtypes import DType
from tflite_exporter.schema.tflite.bindings import generated

_ENUMS = {"padding": "Padding", "fused_activation_function": "ActivationFunctionType", "mode": "MirrorPadMode"}


@cache
def enum_members(option: str) -> Mapping[str, int]:
    return dict(vars(getattr(generated(), _ENUMS[option])))


@cache
def option_defaults(table: str) -> dict[str, Any]:
    """Every field with its default. A builtin without options has the table ""."""
    fields = vars(getattr(generated(), f"{table}T")()) if table else {}
    defaults = {re.sub("(?=[A-Z])", "_", name).lower(): default for name, default in fields.items()}
    for name in defaults.keys() & _ENUMS.keys():
        defaults[name] = next(member for member, number in enum_members(name).items() if number == defaults[name])
    return defaults


def encode_option(name: str, option: Any) -> tuple[str, Any]:
    """The field's name in the generated bindings, and its content with numbers for members and types."""
    if name in _ENUMS:
        option = enum_members(name)[option]
    return name.title().replace("_", ""), option.tflite if isinstance(option, DType) else option
