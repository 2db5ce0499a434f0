"""A drop-in for `tf.lite`."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tflite_exporter.api import convert_with
from tflite_exporter.files import PathLike
from tflite_exporter.operators.registry import load_families
from tflite_exporter.options import Options
from tflite_exporter.readers.selection import Selection
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tflite import bindings

__all__ = ["ConverterError", "OpsSet", "TFLiteConverter", "TargetSpec"]

# Whoever imports this module is about to convert, perhaps in many forked workers.
load_families()
bindings()


class OpsSet(enum.Enum):
    TFLITE_BUILTINS = "TFLITE_BUILTINS"
    SELECT_TF_OPS = "SELECT_TF_OPS"


class TargetSpec:
    def __init__(self, supported_ops: Iterable[Any] | None = None) -> None:
        self.supported_ops = set(supported_ops or [OpsSet.TFLITE_BUILTINS])


class TFLiteConverter:
    def __init__(self, source: Any, selection: Selection) -> None:
        self._source = source
        self._selection = selection
        self.allow_custom_ops = False
        self.target_spec = TargetSpec()

    @classmethod
    def from_frozen_graph(
        cls,
        graph_def_file: PathLike,
        input_arrays: Sequence[str],
        output_arrays: Sequence[str],
        input_shapes: Mapping[str, Sequence[int | None] | None] | None = None,
    ) -> TFLiteConverter:
        shapes = {name: shape for name, shape in (input_shapes or {}).items() if shape is not None}
        return cls(graph_def_file, Selection(list(input_arrays), list(output_arrays), shapes))

    @classmethod
    def from_saved_model(
        cls, saved_model_dir: PathLike, signature_keys: Iterable[str] | None = None, tags: Iterable[str] | None = None
    ) -> TFLiteConverter:
        return cls(
            saved_model_dir, Selection(signatures=list(signature_keys or ()) or None, tags=sorted(tags or ()) or None)
        )

    @classmethod
    def from_keras_model_file(cls, model_file: PathLike) -> TFLiteConverter:
        return cls(model_file, Selection())

    def convert(self) -> bytes:
        sets = {getattr(item, "name", item) for item in self.target_spec.supported_ops}
        options = Options(self._selection, self.allow_custom_ops, "SELECT_TF_OPS" in sets)
        return convert_with(self._source, options).data
