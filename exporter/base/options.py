"""Everything that a user can ask of a conversion."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tflite_exporter.base.files import PathLike
from tflite_exporter.base.quantization import Settings
from tflite_exporter.base.selection import Selection


class Options(NamedTuple):
    selection: Selection = Selection()
    allow_custom_ops: bool = False
    allow_flex_ops: bool = False
    verify: bool = True
    sample: PathLike | Mapping[str, Any] | None = None
    quantization: Settings = Settings()
    transforms: str = ""
    runtime: str | None = None
    target: str | None = None
    c_array: PathLike | None = None
    labels: PathLike | Sequence[str] | None = None
    description: str = ""
    depfile: PathLike | None = None
    dump: PathLike | None = None
    against_framework: bool = False
    report: PathLike | None = None
