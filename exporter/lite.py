"""A drop-in for `tf.lite`."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tflite_exporter.api import convert_with
from tflite_exporter.files import PathLike
from tflite_exporter.operators.registry import load_families
from tflite_exporter.options import Options
from tflite_exporter.quantize.settings import AUTOMATIC, Settings, type_name
from tflite_exporter.readers import live
from tflite_exporter.readers.selection import Selection
from tflite_exporter.readers.source import GRAPH_DEF, KERAS, Source, errors_in
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tflite import bindings

__all__ = ["ConverterError", "OpsSet", "Optimize", "RepresentativeDataset", "TFLiteConverter", "TargetSpec"]

# Whoever imports this module is about to convert, perhaps in many forked workers.
load_families()
bindings()


class OpsSet(enum.Enum):
    TFLITE_BUILTINS = "TFLITE_BUILTINS"
    SELECT_TF_OPS = "SELECT_TF_OPS"
    TFLITE_BUILTINS_INT8 = "TFLITE_BUILTINS_INT8"
    EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8 = (
        "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8"
    )


class Optimize(enum.Enum):
    """All three mean the same."""

    DEFAULT = "DEFAULT"
    OPTIMIZE_FOR_SIZE = "OPTIMIZE_FOR_SIZE"
    OPTIMIZE_FOR_LATENCY = "OPTIMIZE_FOR_LATENCY"


class RepresentativeDataset:
    def __init__(self, input_gen: Callable[[], Iterable[Any]]) -> None:
        self.input_gen = input_gen


class TargetSpec:
    def __init__(
        self, supported_ops: Iterable[Any] | None = None, supported_types: Iterable[Any] | None = None
    ) -> None:
        self.supported_ops = set(supported_ops or [OpsSet.TFLITE_BUILTINS])
        self.supported_types = list(supported_types or [])


class TFLiteConverter:
    def __init__(self, source: Any, selection: Selection) -> None:
        self._source = source
        self._selection = selection
        self.allow_custom_ops = False
        self.target_spec = TargetSpec()
        self.optimizations: Iterable[Any] = set()
        self.representative_dataset: Any = None
        self.inference_input_type: Any = np.float32
        self.inference_output_type: Any = np.float32
        self._experimental_disable_per_channel_quantization_for_dense_layers = False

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

    @classmethod
    def from_keras_model(cls, model: Any) -> TFLiteConverter:
        return cls(Source(KERAS, "the Keras model", read=lambda: live.read_keras_model(model)), Selection())

    @classmethod
    def from_concrete_functions(cls, funcs: Sequence[Any], trackable_obj: Any = None) -> TFLiteConverter:
        source = Source(GRAPH_DEF, "the functions", read=lambda: live.read_concrete_functions(funcs, trackable_obj))
        return cls(source, Selection())

    @classmethod
    def from_session(cls, sess: Any, input_tensors: Sequence[Any], output_tensors: Sequence[Any]) -> TFLiteConverter:
        # The session may be closed by the time of `convert`.
        with errors_in("the session"):
            model = live.read_session(sess, input_tensors, output_tensors)
        return cls(Source(GRAPH_DEF, "the session", read=lambda: model), Selection())

    def convert(self) -> bytes:
        sets = {getattr(item, "name", item) for item in self.target_spec.supported_ops}
        options = Options(
            self._selection, self.allow_custom_ops, "SELECT_TF_OPS" in sets, quantization=self._quantization(sets)
        )
        return convert_with(self._source, options).data

    def _quantization(self, sets: set[Any]) -> Settings:
        """TensorFlow's rules for what the attributes mean together."""
        goals = [self.optimizations] if hasattr(self.optimizations, "name") else list(self.optimizations or ())
        for goal in goals:
            if getattr(goal, "name", goal) not in Optimize.__members__:
                raise ConverterError(f"the optimization {goal} is not supported; use Optimize.DEFAULT")
        types = {type_name(dtype) for dtype in self.target_spec.supported_types}
        if unknown := sorted(types - {"float32", "float16", "int8"}):
            raise ConverterError(f"supported_types cannot hold {', '.join(unknown)}; use float16 or int8")
        wide = OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8.name in sets
        integer = wide or OpsSet.TFLITE_BUILTINS_INT8.name in sets
        data = getattr(self.representative_dataset, "input_gen", self.representative_dataset)
        mode = None
        if integer and "float16" in types:
            raise ConverterError("an integer OpsSet and float16 in supported_types exclude each other; remove one")
        if goals and "float16" in types:
            mode = "float16"
        elif goals and not (integer or "int8" in types) and data is None:
            mode = AUTOMATIC
        elif goals or (integer and data is not None):
            mode = "int16x8" if wide else "int8"
        return Settings(
            mode,
            data if mode else None,
            input_type=type_name(self.inference_input_type or "float32"),
            output_type=type_name(self.inference_output_type or "float32"),
            integer_only=bool(mode) and integer and OpsSet.TFLITE_BUILTINS.name not in sets,
            per_channel_dense=not self._experimental_disable_per_channel_quantization_for_dense_layers,
        )
