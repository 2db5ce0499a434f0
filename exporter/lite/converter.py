"""One class for both of TensorFlow's converters."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

from tflite_exporter.api import convert_with
from tflite_exporter.base.files import PathLike
from tflite_exporter.base.options import Options
from tflite_exporter.base.selection import Selection
from tflite_exporter.lite.constants import FLOAT
from tflite_exporter.lite.inert import CONVERTER_ATTRIBUTES, Attributes
from tflite_exporter.lite.specs import Optimize, TargetSpec
from tflite_exporter.lite.translation import Translation, users_values
from tflite_exporter.readers import live
from tflite_exporter.readers.formats import open_source, read_model
from tflite_exporter.readers.source import Source
from tflite_exporter.reports.result import Report
from tflite_exporter.schema.errors import ConverterError

Shapes: TypeAlias = "Mapping[str, Sequence[int | None] | None]"


class TFLiteConverter(Attributes):
    """Make one with a `from_` method, set its attributes, and call `convert`."""

    _INERT = CONVERTER_ATTRIBUTES
    _source: Any = None
    _selection = Selection()
    _notices: tuple[str, ...] = ()

    allow_custom_ops = False
    optimizations: Any = None
    representative_dataset: Any = None
    target_spec: Any = None
    inference_type: Any = FLOAT
    # None follows `inference_type`.
    inference_input_type: Any = None
    inference_output_type: Any = None
    quantized_input_stats: Mapping[str, tuple[float, float]] | None = None
    default_ranges_stats: tuple[float, float] | None = None
    _experimental_disable_per_channel_quantization_for_dense_layers = False
    # These two are not TensorFlow's: the limit that --min-snr sets, and the report of the last `convert`.
    min_snr: float | None = None
    report: Report | None = None

    def __init__(self, funcs: Sequence[Any], trackable_obj: Any = None) -> None:
        """The same as `from_concrete_functions`."""
        super().__init__()
        self._source = live.functions_source(funcs, trackable_obj)
        self.optimizations = set()
        self.target_spec = TargetSpec()
        self.quantized_input_stats = {}

    @classmethod
    def from_concrete_functions(cls, funcs: Sequence[Any], trackable_obj: Any = None) -> TFLiteConverter:
        return cls(funcs, trackable_obj)

    @classmethod
    def from_frozen_graph(
        cls,
        graph_def_file: PathLike,
        input_arrays: Sequence[str] | None,
        output_arrays: Sequence[str] | None,
        input_shapes: Shapes | None = None,
    ) -> TFLiteConverter:
        return cls._of(graph_def_file, _selection(input_arrays, output_arrays, input_shapes))

    @classmethod
    def from_saved_model(
        cls,
        saved_model_dir: PathLike,
        signature_keys: Iterable[str] | None = None,
        tags: Iterable[str] | None = None,
        *,
        input_arrays: Sequence[str] | None = None,
        input_shapes: Shapes | None = None,
        output_arrays: Sequence[str] | None = None,
        tag_set: Iterable[str] | None = None,
        signature_key: str | None = None,
    ) -> TFLiteConverter:
        """The keyword-only arguments are TensorFlow 1's."""
        if (signature_keys and signature_key) or (tags and tag_set):
            raise ConverterError("give only one of signature_keys and signature_key, and one of tags and tag_set")
        selection = _selection(input_arrays, output_arrays, input_shapes)._replace(
            signatures=_names("signature_keys", signature_keys or signature_key), tags=_names("tags", tags or tag_set)
        )
        return cls._of(saved_model_dir, selection)

    @classmethod
    def from_keras_model_file(
        cls,
        model_file: PathLike,
        input_arrays: Sequence[str] | None = None,
        input_shapes: Shapes | None = None,
        output_arrays: Sequence[str] | None = None,
        custom_objects: Mapping[str, Any] | None = None,
    ) -> TFLiteConverter:
        converter = cls._of(model_file, _selection(input_arrays, output_arrays, input_shapes))
        if custom_objects:
            converter._notices = (
                "custom_objects has no effect here: the file is read without Keras, so Keras's names keep their usual "
                "meaning; for other layers, load the model and use from_keras_model, or call register_keras_layer",
            )
        return converter

    @classmethod
    def from_keras_model(cls, model: Any) -> TFLiteConverter:
        return cls._of(live.keras_source(model), Selection())

    @classmethod
    def from_session(cls, sess: Any, input_tensors: Sequence[Any], output_tensors: Sequence[Any]) -> TFLiteConverter:
        return cls._of(live.session_source(sess, input_tensors, output_tensors), Selection())

    @classmethod
    def experimental_from_jax(cls, serving_funcs: Any, inputs: Any) -> NoReturn:
        raise ConverterError("JAX functions are not supported; convert a TensorFlow graph or a Keras model")

    @classmethod
    def _of(cls, source: Any, selection: Selection) -> TFLiteConverter:
        converter = cls(())
        converter._source, converter._selection = source, selection
        return converter

    @property
    def post_training_quantize(self) -> bool:
        return bool(self.optimizations)

    @post_training_quantize.setter
    def post_training_quantize(self, wanted: bool) -> None:
        self.optimizations = [Optimize.DEFAULT] if wanted else []

    @property
    def target_ops(self) -> Any:
        return self.target_spec.supported_ops

    @target_ops.setter
    def target_ops(self, sets: Any) -> None:
        self.target_spec.supported_ops = sets

    def get_input_arrays(self) -> list[str]:
        """The names of the inputs of the first signature."""
        if self._selection.inputs is not None:
            return list(self._selection.inputs)
        return list(read_model(open_source(self._source), self._selection).signatures[0].input_names)

    def convert(self) -> bytes:
        """Every failure is a `ConverterError`. Notices and warnings go through Python's `warnings`."""
        self.report = None
        source, options, notices = plan(self)
        for notice in notices:
            warnings.warn(notice, stacklevel=2)
        result = convert_with(source, options)
        self.report = result.report
        for warning in result.report.warnings:
            warnings.warn(warning, stacklevel=2)
        return result.data


def plan(converter: TFLiteConverter) -> tuple[Source, Options, list[str]]:
    """What the converter would do, and the notices about its attributes."""
    translation = Translation(converter)
    notices, options = list(translation.notices()), translation.options()
    return open_source(converter._source), options, notices


def _selection(inputs: Iterable[str] | None, outputs: Iterable[str] | None, shapes: Shapes | None) -> Selection:
    with users_values("input_shapes"):
        known = {str(name): list(shape) for name, shape in dict(shapes or {}).items() if shape is not None}
    # An empty list means a model without inputs, while None lets the reader find them.
    input_names = None if inputs is None else _names("input_arrays", inputs) or []
    return Selection(input_names, _names("output_arrays", outputs), known)


def _names(argument: str, given: Iterable[str] | None) -> list[str] | None:
    if given is None:
        return None
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise ConverterError(f"{argument} takes a list of names, not {given!r}")
    return (sorted(names) if isinstance(given, set | frozenset) else names) or None
