"""One quantization, from checking its data to reporting its cost."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from tflite_exporter.base.progress import report_progress
from tflite_exporter.base.quantization import AUTOMATIC, Settings
from tflite_exporter.base.selection import plain_name
from tflite_exporter.passes.expansions.integer_kernels import INT8_EXPANSIONS, INT16_EXPANSIONS
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.calibration.samples import Data, Sample, read_data, store_sample
from tflite_exporter.quantize.calibration.seeded import Seeded, seeded_samples
from tflite_exporter.quantize.evaluation import outcome
from tflite_exporter.quantize.evaluation.accuracy import accuracies
from tflite_exporter.quantize.evaluation.causes import advice_on_ranges
from tflite_exporter.quantize.evaluation.float_outputs import FloatOutputs
from tflite_exporter.quantize.evaluation.folds import Calibration, Fold, by_signature, calibrate, samples_of
from tflite_exporter.quantize.evaluation.measure import compare_layers
from tflite_exporter.quantize.evaluation.trials import Trials
from tflite_exporter.quantize.kernels import ACTIVATION_TYPES
from tflite_exporter.quantize.mixed.search import Search
from tflite_exporter.quantize.modes import Quantizer, Recipe, has_learnt_ranges
from tflite_exporter.quantize.report import LayerError, OutputError, QuantizationReport
from tflite_exporter.runtime.background import MAX_BYTES_TWICE, Background, fits_twice
from tflite_exporter.runtime.isolation import InterpreterError
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.constant import LARGE
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.stored import Encoded

# A job is cross-validated if the float model and the calibration data take no more bytes than this.
_SMALL_MODEL, _SMALL_DATA = 2**23, 2**25
_PIXEL_RANGE = (0.0, 255.0)
_LAYER_SAMPLES = 3
_CHOOSING_FOLDS = 2
_SAMPLE, _SEEDED = "the sample", "seeded inputs"
_TOO_FEW = "all the calibration samples, which are too few to set any aside, so the figure is optimistic"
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


class _Test(NamedTuple):
    """Inputs on which the result is measured."""

    inputs: str
    samples: Sequence[Sample]
    # If the file has learnt from the samples, the quantizers that have not.
    folds: Sequence[Fold] = ()


class Job:
    def __init__(self, source: Model, settings: Settings, folder: str) -> None:
        """Reads and checks the user's data. `folder` is for scratch files."""
        self._float_path, self._samples_path, self._probe_path = (
            os.path.join(folder, name) for name in ("float.tflite", "samples", "probe.tflite")
        )
        calibration = Data()
        if settings.calibration is not None:
            calibration = read_data(source, settings, self._samples_path)
        self._samples = calibration.samples
        self._is_data_small = not self._samples or os.path.getsize(self._samples_path) <= _SMALL_DATA
        self._evaluation = Data()
        if settings.evaluation is not None:
            self._evaluation = read_data(source, settings, self._samples_path, is_evaluation=True)
        # The caller will feed a uint8 input the same bytes that it gave as data.
        given = set(map(plain_name, settings.input_ranges))
        pixels = dict.fromkeys(sorted({*calibration.raw_pixels, *self._evaluation.raw_pixels} - given), _PIXEL_RANGE)
        self._settings = settings._replace(input_ranges={**pixels, **settings.input_ranges})

    @staticmethod
    def prepare(model: Model) -> None:
        """Call it before the float model is written. Its weights would otherwise be folded again for each trial."""
        constants = {value.constant for node in model.nodes() for value in node.inputs if value.constant}
        large = [constant for constant in constants if constant.size >= LARGE and not isinstance(constant, Encoded)]
        if sum(constant.byte_count for constant in large) <= MAX_BYTES_TWICE:
            for constant in large:
                constant.keep_in_memory()

    def run(self, model: Model, path: str, sample: Mapping[str, list[Array]]) -> Result:
        """Replace the file at `path`, which holds `model`, with the quantized one. `model` is used up.

        `sample` holds the user's inputs for verification, by signature. The result is measured on those too.
        """
        shutil.move(path, self._float_path)
        settings = self._settled(model)
        warnings = list(self._early_warnings(model))
        if settings.mode in ACTIVATION_TYPES:
            (INT8_EXPANSIONS if settings.mode == "int8" else INT16_EXPANSIONS).apply(model)
        exact = FloatOutputs(self._float_path, settings.xnnpack)
        trials = Trials(exact, path)
        has_data = self._samples or self._evaluation.samples or sample
        make_up = partial(seeded_samples, model, self._settings, self._float_path, self._samples_path)
        with Background(make_up, not has_data and fits_twice(exact.path)) as made_up:
            is_small = self._is_data_small and os.path.getsize(self._float_path) <= _SMALL_MODEL
            calibration = calibrate(model, self._samples, settings, self._probe_path, is_small)
            quantizer = calibration.quantizer
            if made_up.has_started:
                trials.write(quantizer, Recipe())
            tests = self._tests(model, calibration, sample) or [_seeded_test(made_up.result(), exact)]
        warnings += quantizer.warnings
        try:
            recipe = _choose_refinements(calibration, trials)

            def errors_of(recipe: Recipe) -> list[list[OutputError]]:
                return [_errors(model, quantizer, test, trials, recipe) for test in tests]

            mix = None
            if settings.mixed:
                search = Search(calibration, trials, recipe, settings)
                recipe = search.reaching(lambda tried: outcome.least_snr(errors_of(tried)))
                mix = search.report(recipe.mix)
            few = [sample for group in by_signature(tests[0].samples) for sample in group[:_LAYER_SAMPLES]]

            def layer_errors() -> list[LayerError]:
                best = trials.write(quantizer, recipe)
                return compare_layers(model, best, few, self._probe_path, settings.xnnpack) if few else []

            # It is written first, so that the other process finds it done.
            trials.write(quantizer, recipe)
            with Background(layer_errors, fits_twice(exact.path)) as by_layer:
                errors = errors_of(recipe)
                evaluated = trials.measure([Fold(quantizer, self._evaluation.samples)], recipe)
                best = trials.write(quantizer, recipe)
                report_progress("Measuring layers")
                layers = by_layer.result()
        except InterpreterError as error:
            raise ConverterError(
                f"the interpreter cannot run the {settings.mode} model: {error}. "
                "Exempt that operator with --keep-float, or use another mode"
            ) from error
        accuracy, doubts = accuracies(model, self._evaluation, evaluated)
        report = QuantizationReport(
            settings.mode or "",
            os.path.getsize(self._float_path),
            tuple(refinement.value for refinement in recipe.refinements),
            tests[0].inputs,
            tuple(errors[0]),
            tuple(layers),
            tuple(quantizer.float_operators()),
            tuple(accuracy),
            mix,
        )
        measurements = []
        for (inputs, used, _), found in zip(tests, errors, strict=True):
            is_users_data = inputs != _SEEDED
            poor = is_users_data and settings.mode in ACTIVATION_TYPES and any(map(outcome.is_poor, found))
            cause = advice_on_ranges(model, settings, self._samples, used) if poor else None
            measurements.append(
                outcome.Measurement(inputs, found, is_users_data, cause or outcome.advice_on_layers(report))
            )
        return Result(best.model, report, measurements, [*warnings, *doubts, *outcome.warnings_of(measurements)])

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
        known = {sample.digest for sample in self._samples}
        if repeated := sum(sample.digest in known for sample in self._evaluation.samples):
            yield (
                f"{repeated} of the {len(self._evaluation.samples)} evaluation samples are calibration samples too, "
                "which flatters the figures; evaluate on other data"
            )

    def _tests(self, model: Model, calibration: Calibration, sample: Mapping[str, list[Array]]) -> list[_Test]:
        """The report has the figures of the first."""
        tests = []
        if evaluation := self._evaluation.samples:
            tests.append(_Test(f"the {len(evaluation)} evaluation sample{'s' * (len(evaluation) > 1)}", evaluation))
        if {x.signature for x in self._samples} - {x.signature for x in evaluation}:
            unseen = samples_of(calibration.folds)
            tests.append(_Test(calibration.measured_on or _TOO_FEW, unseen or self._samples, calibration.folds))
        own = [
            store_sample(self._samples_path, index, _SAMPLE, sample[signature.key])
            for index, signature in enumerate(model.signatures)
            if signature.key in sample
        ]
        return [*tests, _Test(_SAMPLE, own)] if own else tests


def _seeded_test(seeded: Seeded, exact: FloatOutputs) -> _Test:
    if seeded.outputs:
        exact.keep(seeded.samples, seeded.outputs)
    return _Test(_SEEDED, seeded.samples)


def _choose_refinements(calibration: Calibration, trials: Trials) -> Recipe:
    """Start with every refinement, and drop each that does harm. Without samples to show that, use none."""
    folds, possible = calibration.folds[:_CHOOSING_FOLDS], calibration.quantizer.refinements
    best = Recipe(tuple(possible) if folds else ())
    # The first is cheap to leave out, because the weights stay as they were rounded.
    likely = [best.without(refinement) for refinement in best.refinements[1:] or best.refinements]
    with trials.measuring_beside(folds, likely):
        for done, refinement in enumerate(best.refinements):
            report_progress("Comparing methods", done, len(possible))
            tallies, fewer = trials.measure(folds, best), best.without(refinement)
            if outcome.is_clearly_better(samples_of(folds), trials.measure(folds, fewer), tallies):
                best = fewer
    return best


def _errors(model: Model, quantizer: Quantizer, test: _Test, trials: Trials, recipe: Recipe) -> list[OutputError]:
    """Cross-validation runs other models than the file, so the file is run too."""
    report_progress("Measuring")
    errors = outcome.output_errors(model, test.samples, trials.measure([Fold(quantizer, test.samples)], recipe))
    if not test.folds:
        return errors
    unseen = outcome.output_errors(model, test.samples, trials.measure(test.folds, recipe))
    return [outcome.estimate(*pair, len(test.folds)) for pair in zip(unseen, errors, strict=True)]
