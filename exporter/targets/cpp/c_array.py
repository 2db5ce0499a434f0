"""A model as C++ sources, for a device without a file system."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from tflite_exporter.base.files import PathLike
from tflite_exporter.base.outputs import Outputs
from tflite_exporter.operators.core.key import OperatorKey
from tflite_exporter.readers.tflite.description import parse_file
from tflite_exporter.readers.tflite.variables import variable_count
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tflite.detection import DETECTION
from tflite_exporter.targets.cpp.text import BANNER, custom_registration, identifier, literal
from tflite_exporter.targets.micro.kernels import KERNELS
from tflite_exporter.targets.report import TargetReport

_SUFFIXES = (".cc", ".h", "_resolver.h")
_BYTES_PER_LINE = 16
_CUSTOM_METHODS = {DETECTION: "DetectionPostprocess"}


class CArray:
    def __init__(self, stem: PathLike, outputs: Outputs) -> None:
        """Reserves the three output files in `outputs`."""
        stem = os.fspath(stem)
        self._file_name = os.path.basename(stem)
        # An #include has no escapes.
        if not re.fullmatch(r"\w[\w .+-]*", self._file_name):
            raise ConverterError(
                f"--c-array {stem!r} cannot name C++ files; end it with a name of letters, digits, '_', '-' and '.'"
            )
        self._name = identifier(self._file_name, "model_")
        self._outputs = outputs
        self._drafts = [outputs.reserve(stem + suffix) for suffix in _SUFFIXES]

    def write(self, model_path: str, operators: Iterable[OperatorKey], target: TargetReport | None) -> list[str]:
        """Returns warnings."""
        keys = sorted({key.name: key for key in operators}.values(), key=lambda key: key.name)
        lacking = [key.name for key in keys if key.is_flex_op or not (key.custom_code or key.name in KERNELS)]
        problem = f"TFLite Micro has no {', '.join(lacking)}; convert with --target micro"
        resolver = [f"#error {literal(problem)}"] if lacking else self._resolver(keys)
        arena_bytes = target.arena_bytes if target else None
        header = self._header(arena_bytes, parse_file(model_path, variable_count))
        texts = (self._source(model_path), header, self._guarded("RESOLVER_H", resolver))
        for draft, lines in zip(self._drafts, texts, strict=True):
            with self._outputs.writing(draft), open(draft, "w", encoding="utf-8", newline="\n") as file:
                file.writelines(f"{line}\n" for line in lines)
        return [f"{self._file_name}_resolver.h will not compile: {problem}"] if lacking else []

    def _source(self, model_path: str) -> Iterable[str]:
        yield from (BANNER, f'#include "{self._file_name}.h"', "")
        yield f"alignas(16) const unsigned char {self._name}_data[] = {{"
        with open(model_path, "rb") as file:
            while row := file.read(_BYTES_PER_LINE):
                yield f"  0x{row.hex(' ').replace(' ', ', 0x')},"
        yield from ("};", f"const size_t {self._name}_size = sizeof({self._name}_data);")

    def _header(self, arena_bytes: int | None, variables: int) -> list[str]:
        lines = [
            "#include <stddef.h>",
            "",
            f"alignas(16) extern const unsigned char {self._name}_data[];",
            f"extern const size_t {self._name}_size;",
            "",
            "// Unless this is 0, the interpreter needs a MicroResourceVariables with room for as many.",
            f"constexpr int {self._name}_variable_count = {variables};",
        ]
        if arena_bytes is not None:
            lines += [
                "",
                "// An estimate. MicroInterpreter::arena_used_bytes() gives the figure for your device.",
                f"constexpr size_t {self._name}_arena_size = {arena_bytes};",
            ]
        return self._guarded("H", lines)

    def _resolver(self, keys: list[OperatorKey]) -> list[str]:
        methods = {**{name: kernel.method for name, kernel in KERNELS.items()}, **_CUSTOM_METHODS}
        own = [custom_registration(key.name) for key in keys if key.name not in methods]
        calls = [
            f"Add{methods[key.name]}()"
            if key.name in methods
            else f"AddCustom({literal(key.name)}, {custom_registration(key.name)}())"
            for key in keys
        ]
        return [
            '#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"',
            "",
            *(f"TFLMRegistration* {function}();  // Yours to define." for function in own),
            f"using {self._name}_resolver = tflite::MicroMutableOpResolver<{max(len(keys), 1)}>;",
            "",
            f"inline TfLiteStatus {self._name}_register_ops({self._name}_resolver&{' resolver' if calls else ''}) {{",
            *(f"  TF_LITE_ENSURE_STATUS(resolver.{call});" for call in calls),
            "  return kTfLiteOk;",
            "}",
        ]

    def _guarded(self, suffix: str, lines: list[str]) -> list[str]:
        guard = f"TFLITE_MODEL_{self._name.upper()}_{suffix}_"
        return [BANNER, f"#ifndef {guard}", f"#define {guard}", "", *lines, "", f"#endif  // {guard}"]
