"""TensorFlow's rules for what a converter's attributes mean together."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from tflite_exporter.base.options import Options
from tflite_exporter.base.quantization import AUTOMATIC, Range, Settings, type_name
from tflite_exporter.base.selection import plain_name
from tflite_exporter.lite.inert import CONVERTER_ATTRIBUTES, TARGET_ATTRIBUTES, inert_notices
from tflite_exporter.lite.specs import OpsSet, Optimize
from tflite_exporter.schema.errors import ConverterError

if TYPE_CHECKING:
    from tflite_exporter.lite.converter import TFLiteConverter

_BUILTINS, _FLEX, _INT8 = OpsSet.TFLITE_BUILTINS.name, OpsSet.SELECT_TF_OPS.name, OpsSet.TFLITE_BUILTINS_INT8.name
_INT16 = OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8.name
_GOALS = (Optimize.DEFAULT.name, Optimize.OPTIMIZE_FOR_SIZE.name, Optimize.OPTIMIZE_FOR_LATENCY.name)
_SPARSITY = Optimize.EXPERIMENTAL_SPARSITY.name
_BYTE_TYPES = ("int8", "uint8")


class Translation:
    """Turns a converter's attributes into `Options`.

    Enumerations and types are taken by name, so that TensorFlow's own serve as well as ours.
    """

    def __init__(self, converter: TFLiteConverter) -> None:
        self._converter = converter
        spec = converter.target_spec
        if not hasattr(spec, "supported_ops") or not hasattr(spec, "supported_types"):
            raise ConverterError(f"target_spec has the wrong form: it is {spec!r}; give a TargetSpec")
        goals = _names("optimizations", converter.optimizations, (*_GOALS, _SPARSITY))
        self._optimized, self._sparse = bool(goals - {_SPARSITY}), _SPARSITY in goals
        self._sets = _names("supported_ops", spec.supported_ops, (_BUILTINS, _FLEX, _INT8, _INT16)) or {_BUILTINS}
        self._types = _names("supported_types", spec.supported_types, ("float32", "float16", "int8"))
        self._data = getattr(converter.representative_dataset, "input_gen", converter.representative_dataset)
        self._inference_type = _type("inference_type", converter.inference_type, ("float32", *_BYTE_TYPES)) or "float32"
        self._input_type = _type("inference_input_type", converter.inference_input_type) or self._inference_type
        # TensorFlow 1's way to quantize: by types and given ranges, with no `optimizations`.
        self._by_ranges = self._inference_type in _BYTE_TYPES or bool(
            self._input_type in _BYTE_TYPES and converter.quantized_input_stats
        )
        self._mode = self._choose_mode()

    def options(self) -> Options:
        converter = self._converter
        usual_output = self._input_type if self._by_ranges else "float32"
        integer = bool(self._sets & {_INT8, _INT16})
        settings = Settings(
            self._mode,
            self._data if self._mode else None,
            input_type=self._input_type,
            output_type=_type("inference_output_type", converter.inference_output_type) or usual_output,
            integer_only=integer and not self._sets & {_BUILTINS, _FLEX},
            per_channel_dense=not converter._experimental_disable_per_channel_quantization_for_dense_layers,
            input_ranges=self._input_ranges() if self._by_ranges else {},
            default_range=self._default_range() if self._by_ranges else None,
            min_snr=self._min_snr(),
            sparse=self._sparse,
        )
        return Options(
            converter._selection, bool(converter.allow_custom_ops), _FLEX in self._sets, quantization=settings
        )

    def notices(self) -> Iterator[str]:
        converter = self._converter
        yield from converter._notices
        yield from inert_notices(converter, CONVERTER_ATTRIBUTES)
        yield from inert_notices(converter.target_spec, TARGET_ATTRIBUTES)
        if self._sets == {_FLEX}:
            yield "SELECT_TF_OPS alone is taken with TFLITE_BUILTINS: only what no builtin does is left to Flex"
        if self._mode is None and self._types - {"float32"}:
            yield "supported_types (--quantize_to_float16) needs optimizations (--post_training_quantize) to count"
        if self._mode is None and self._data is not None:
            yield "representative_dataset has no effect without optimizations"
        if not self._by_ranges and (converter.quantized_input_stats or converter.default_ranges_stats is not None):
            yield "input statistics and default ranges have no effect unless inference_type is int8 or uint8"

    def _choose_mode(self) -> str | None:
        if self._by_ranges or self._sets & {_INT8, _INT16}:
            if "float16" in self._types:
                raise ConverterError("integer quantization and float16 in supported_types exclude each other; drop one")
            return "int16x8" if _INT16 in self._sets else "int8"
        if not self._optimized:
            return None
        if "float16" in self._types:
            return "float16"
        return AUTOMATIC if self._data is None and "int8" not in self._types else "int8"

    def _input_ranges(self) -> dict[str, Range]:
        with users_values("quantized_input_stats"):
            given = dict(self._converter.quantized_input_stats or {})
            stats = {
                plain_name(str(name)): (float(mean), float(deviation)) for name, (mean, deviation) in given.items()
            }
        if self._data is None:
            missing = [name for name in self._converter.get_input_arrays() if plain_name(name) not in stats]
            if missing:
                raise ConverterError(
                    f"integer inference needs the mean and deviation of {', '.join(map(repr, missing))}; "
                    "give quantized_input_stats (--mean_values and --std_dev_values)"
                )
        stored = self._input_type if self._input_type in _BYTE_TYPES else self._inference_type
        return {name: _real_range(name, stored, *pair) for name, pair in stats.items()}

    def _min_snr(self) -> float | None:
        with users_values("min_snr"):
            return None if self._converter.min_snr is None else float(self._converter.min_snr)

    def _default_range(self) -> Range | None:
        if self._converter.default_ranges_stats is None:
            return None
        with users_values("default_ranges_stats"):
            low, high = map(float, self._converter.default_ranges_stats)
        return low, high


@contextmanager
def users_values(what: str) -> Iterator[None]:
    """Report a failure to convert the user's value for `what` to a list, dictionary or number as a user error."""
    try:
        yield
    except (OverflowError, TypeError, ValueError) as error:
        raise ConverterError(f"{what} has the wrong form ({error}); give it as TensorFlow takes it") from error


def _real_range(name: str, stored: str, mean: float, deviation: float) -> Range:
    """A stored number stands for (number - mean) / deviation, so the mean is the zero point."""
    limits = np.iinfo(stored)
    if not (limits.min <= mean <= limits.max and 0 < deviation < math.inf):
        raise ConverterError(
            f"input {name!r} is {stored}, and cannot have the mean {mean:g} and the deviation {deviation:g}; "
            f"give a mean from {limits.min} to {limits.max}, and a positive deviation"
        )
    return (limits.min - mean) / deviation, (limits.max - mean) / deviation


def _names(attribute: str, given: Any, supported: tuple[str, ...]) -> set[str]:
    """The names in a collection, or of a lone member."""
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [] if given is None else [given]
    names = {type_name(item) for item in items}
    if unknown := sorted(names - set(supported)):
        raise ConverterError(f"{attribute} cannot have {', '.join(unknown)} here; use {' or '.join(supported)}")
    return names


def _type(attribute: str, given: Any, supported: tuple[str, ...] = ("float32", *_BYTE_TYPES, "int16")) -> str | None:
    return None if given is None else _names(attribute, [given], supported).pop()
