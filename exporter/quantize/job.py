"""One quantization, from checking its data to reporting its cost."""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.base.progress import report_progress
from tflite_exporter.base.quantization import AUTOMATIC, Settings
from tflite_exporter.passes.expansions.integer_kernels import INT8_EXPANSIONS, INT16_EXPANSIONS
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.calibration.samples import Sample, read_samples, store_sample
from tflite_exporter.quantize.calibration.seeded import seeded_samples
from tflite_exporter.quantize.calibration.statistics import Statistics, observe
from tflite_exporter.quantize.evaluation import outcome
from tflite_exporter.quantize.evaluation.causes import advice_on_ranges
from tflite_exporter.quantize.evaluation.measure import Tally, compare_layers, compare_outputs
from tflite_exporter.quantize.kernels import ACTIVATION_TYPES
from tflite_exporter.quantize.modes import Candidate, Quantizer, Refinement, has_learnt_ranges
from tflite_exporter.quantize.report import QuantizationReport
from tflite_exporter.runtime.isolation import InterpreterError
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.writer.flatbuffer import write_model

_HELD_OUT_SHARE = 5
_MAX_HELD_OUT = 100
_LAYER_SAMPLES = 3
_SAMPLE, _SEEDED = "the sample", "seeded inputs"
_NEEDS_DATA = (
    "integer quantization needs the range of each tensor, and the model has learnt none; "
    "give typical inputs with --calibration (in lite, representative_dataset), or use --quantize dynamic. "
    "For a trial, default ranges do too (default_ranges_stats, or --default_ranges_min and _max of tflite_convert)"
)


class Result(NamedTuple):
    model: Model
    report: QuantizationReport
    measurements: list[outcome.Measurement]
    warnings: list[str]


class Job:
    def __init__(self, source: Model, settings: Settings, folder: str) -> None:
        """Reads and checks the calibration data. `folder` is for scratch files."""
        self._settings = settings
        self._float_path, self._samples_path, self._probe_path = (
            os.path.join(folder, name) for name in ("float.tflite", "samples", "probe.tflite")
        )
        self._samples: list[Sample] = []
        if settings.calibration is not None:
            self._samples = read_samples(source, settings, self._samples_path)

    def run(self, model: Model, path: str, sample: Mapping[str, list[Array]]) -> Result:
        """Replace the file at `path`, which holds `model`, with the quantized one. `model` is used up.

        `sample` holds the user's inputs for verification, by signature. The result is measured on those too.
        """
        shutil.copyfile(path, self._float_path)
        settings = self._settled(model)
        warnings = list(self._early_warnings(model))
        if settings.mode in ACTIVATION_TYPES:
            (INT8_EXPANSIONS if settings.mode == "int8" else INT16_EXPANSIONS).apply(model)
        held_out = _held_out(self._samples)
        statistics = Statistics()
        if self._samples and settings.mode != "float16":
            statistics = observe(model, self._samples, held_out, settings, self._probe_path)
        quantizer = Quantizer(model, settings, statistics)
        warnings += quantizer.warnings
        own = [
            store_sample(self._samples_path, index, _SAMPLE, sample[signature.key])
            for index, signature in enumerate(model.signatures)
            if signature.key in sample
        ]
        samples, measured_on = self._measuring_samples(model, held_out, own)
        try:
            kept, best, tallies = self._choose(quantizer, samples, path, compare=bool(held_out))
            runs = [(measured_on, samples, tallies)]
            if own and samples is not own:
                runs.append((_SAMPLE, own, compare_outputs(self._float_path, path, own, settings.xnnpack)))
            report_progress("Measuring layers")
            few = _first_of_each_signature(samples)
            layers = compare_layers(model, best, few, self._probe_path, settings.xnnpack) if few else []
        except InterpreterError as error:
            raise ConverterError(
                f"the interpreter cannot run the {settings.mode} model: {error}. "
                "Exempt that operator with --keep-float, or use another mode"
            ) from error
        report = QuantizationReport(
            settings.mode or "",
            os.path.getsize(self._float_path),
            tuple(refinement.value for refinement in kept),
            measured_on,
            tuple(outcome.output_errors(model, samples, tallies)),
            tuple(layers),
            tuple(quantizer.float_operators()),
        )
        measurements = []
        for inputs, used, found in runs:
            errors, is_users_data = outcome.output_errors(model, used, found), inputs != _SEEDED
            poor = is_users_data and settings.mode in ACTIVATION_TYPES and any(map(outcome.is_poor, errors))
            cause = advice_on_ranges(model, settings, self._samples, used) if poor else None
            measurements.append(
                outcome.Measurement(inputs, errors, is_users_data, cause or outcome.advice_on_layers(report))
            )
        return Result(best.model, report, measurements, [*warnings, *outcome.warnings_of(measurements)])

    def _settled(self, model: Model) -> Settings:
        settings = self._settings
        ranged = bool(self._samples or settings.default_range or has_learnt_ranges(model))
        integer_ends = {settings.input_type, settings.output_type} != {"float32"}
        if settings.mode == AUTOMATIC:
            settings = settings._replace(mode="int8" if ranged or integer_ends else "dynamic")
        if settings.mode in ACTIVATION_TYPES and not ranged:
            raise ConverterError(_NEEDS_DATA)
        return settings

    def _early_warnings(self, model: Model) -> Iterator[str]:
        pattern = self._settings.keep_float
        if pattern is not None and not any(kernels.is_kept_float(node, pattern) for node in model.nodes()):
            yield f"--keep-float {pattern!r} matches no layer; --report lists their names"
        fed = {sample.signature for sample in self._samples}
        for index, signature in enumerate(model.signatures):
            if fed and index not in fed:
                yield f"the calibration data has no samples for the signature {signature.key!r}"

    def _measuring_samples(self, model: Model, held_out: list[Sample], own: list[Sample]) -> tuple[list[Sample], str]:
        if held_out:
            return held_out, f"{len(held_out)} of the {len(self._samples)} calibration samples"
        if self._samples:
            return self._samples, "all the calibration samples, which are too few to set any aside"
        if own:
            return own, _SAMPLE
        return seeded_samples(model, self._settings, self._float_path, self._samples_path), _SEEDED

    def _choose(
        self, quantizer: Quantizer, samples: Sequence[Sample], path: str, compare: bool
    ) -> tuple[list[Refinement], Candidate, list[list[Tally]]]:
        """Start with every refinement, and drop each that does harm. Without samples to show that, use none."""
        kept = quantizer.refinements if compare else []
        best = written = quantizer.build(kept)
        tallies = self._try(best, samples, path)
        for done, refinement in enumerate(kept):
            report_progress("Comparing methods", done, len(quantizer.refinements))
            fewer = [other for other in kept if other is not refinement]
            written = quantizer.build(fewer)
            found = self._try(written, samples, path)
            if outcome.is_clearly_better(samples, found, tallies):
                kept, best, tallies = fewer, written, found
        if written is not best:
            self._try(best, [], path)
        return kept, best, tallies

    def _try(self, candidate: Candidate, samples: Sequence[Sample], path: str) -> list[list[Tally]]:
        write_model(candidate.model, path)
        return compare_outputs(self._float_path, path, samples, self._settings.xnnpack) if samples else []


def _by_signature(samples: Sequence[Sample]) -> list[list[Sample]]:
    ordered = sorted(samples, key=lambda sample: sample.signature)
    return [list(group) for _, group in itertools.groupby(ordered, lambda sample: sample.signature)]


def _held_out(samples: Sequence[Sample]) -> list[Sample]:
    """Spread evenly, since data is often sorted by class. Every signature needs some."""
    groups = _by_signature(samples)
    if any(len(group) < _HELD_OUT_SHARE for group in groups):
        return []
    steps = [max(_HELD_OUT_SHARE, -(-len(group) // _MAX_HELD_OUT)) for group in groups]
    return [sample for group, step in zip(groups, steps, strict=True) for sample in group[step - 1 :: step]]


def _first_of_each_signature(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for group in _by_signature(samples) for sample in group[:_LAYER_SAMPLES]]
