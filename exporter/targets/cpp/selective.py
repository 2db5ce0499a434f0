"""The operators that some models use, so that a build can leave out all others."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from tflite_exporter.operators.core.key import OperatorKey
from tflite_exporter.schema.tflite.detection import DETECTION
from tflite_exporter.targets.cpp.text import BANNER, custom_registration, literal

# LiteRT's own custom kernels whose functions are not named by the convention.
_REGISTRATIONS = {DETECTION: "Register_DETECTION_POSTPROCESS"}


class Used(NamedTuple):
    name: str
    min_version: int
    max_version: int

    @property
    def versions(self) -> str:
        return f"{self.min_version}" + (f"-{self.max_version}" if self.max_version > self.min_version else "")


class UsedOperators(NamedTuple):
    builtin: list[Used]
    custom: list[Used]
    # The names of TensorFlow's operators.
    flex: list[str]


def select_operators(keys: Iterable[OperatorKey]) -> UsedOperators:
    keys = list(keys)
    return UsedOperators(
        _ranges(key for key in keys if not key.custom_code),
        _ranges(key for key in keys if key.is_custom_op),
        sorted({key.flex_tensorflow_op for key in keys if key.is_flex_op}),
    )


def _ranges(keys: Iterable[OperatorKey]) -> list[Used]:
    versions: dict[str, list[int]] = {}
    for key in keys:
        versions.setdefault(key.name, []).append(key.version)
    return [Used(name, min(found), max(found)) for name, found in sorted(versions.items())]


def registration_source(selection: UsedOperators) -> str:
    """A C++ file that defines RegisterSelectedOps."""
    functions = {
        used.name: _REGISTRATIONS.get(used.name) or custom_registration(used.name) for used in selection.custom
    }
    builtin_calls = [
        f"AddBuiltin(::tflite::BuiltinOperator_{name}, ::tflite::ops::builtin::Register_{name}(), {low}, {high})"
        for name, low, high in selection.builtin
    ]
    custom_calls = [
        f"AddCustom({literal(name)}, ::tflite::ops::custom::{functions[name]}(), {low}, {high})"
        for name, low, high in selection.custom
    ]
    lines = [
        BANNER,
        *(f"// The Flex delegate must have {literal(name)}." for name in selection.flex),
        '#include "tensorflow/lite/kernels/builtin_op_kernels.h"',
        '#include "tensorflow/lite/mutable_op_resolver.h"',
        "",
    ]
    if functions:
        declarations = (f"TfLiteRegistration* {function}();" for function in functions.values())
        lines += ["namespace tflite::ops::custom {", *declarations, "}  // namespace tflite::ops::custom", ""]
    lines.append("void RegisterSelectedOps(::tflite::MutableOpResolver* resolver) {")
    return "\n".join([*lines, *(f"  resolver->{call};" for call in (*builtin_calls, *custom_calls)), "}"])
