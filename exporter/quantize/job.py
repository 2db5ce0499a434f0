"""One quantization, from checking its data to reporting its cost."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.base.progress import report_progress
from tflite_exporter.base.quantization import AUTOMATIC, Settings
from tflite_exporter.base.scratch import writing_scratch_files
from tflite_exporter.base.selection import plain_name
from tflite_exporter.passes.expansions.integer_kernels import INT8_EXPANSIONS, INT16_EXPANSIONS
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.calibration.samples import Data, Sample, read_data, store_sample
from tflite_exporter.quantize.calibration.seeded import SEEDED, likeliest_samples, seeded_samples
from tflite_exporter.quantize.calibration.statistics import Statistics
from tflite_exporter.quantize.evaluation import outcome
from tflite_exporter.quantize.evaluation.accuracy import accuracies
from tflite_exporter.quantize.evaluation.causes import advice_on_ranges
from tflite_exporter.quantize.evaluation.float_outputs import FloatOutputs
from tflite_exporter.quantize.evaluation.folds import Calibration, Fold, calibrate, samples_of
from tflite_exporter.quantize.evaluation.layers import LayerComparison
from tflite_exporter.quantize.evaluation.measure import Tally
from tflite_exporter.quantize.evaluation.random_seeds import lend_seed, remove_seed
from tflite_exporter.quantize.evaluation.refinements import choose_refinements
from tflite_exporter.quantize.evaluation.shortcut import measure_in_one_pass, suits_shortcut
from tflite_exporter.quantize.evaluation.trials import Trials
from tflite_exporter.quantize.kernels import ACTIVATION_TYPES
from tflite_exporter.quantize.mixed.search import Search
from tflite_exporter.quantize.modes import Candidate, Quantizer, Recipe, has_learnt_ranges
from tflite_exporter.quantize.report import LayerError, MixReport, OutputError, QuantizationReport
from tflite_exporter.quantize.written_weights import reading_weights_from
from tflite_exporter.runtime.background import Background, fits_twice
from tflite_exporter.runtime.isolation import InterpreterError
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.writer.flatbuffer import write_model

# A job is cross-validated if the float model and the calibration data take no more bytes than this.
_SMALL_MODEL, _SMALL_DATA = 2**23, 2**25
_PIXEL_RANGE = (0.0, 255.0)
_SAMPLE = "the sample"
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


class _Found(NamedTuple):
    """The model that was written last, and its measurements."""

    quantizer: Quantizer
    recipe: Recipe
    best: Candidate
    tests: list[_Test]
    # For each test.
    errors: list[list[OutputError]]
    layers: list[LayerError]
    # For each evaluation sample, a tally for each output.
    evaluated: Sequence[Sequence[Tally]] = ()
    mix: MixReport | None = None


class Job:
    def __init__(self, source: Model, settings: Settings, folder: str) -> None:
        """Reads and checks the user's data. `folder` is for scratch files."""
        self.float_path, self._seeded_path, self._samples_path, self._probe_path = (
            os.path.join(folder, name) for name in ("float.tflite", "seeded.tflite", "samples", "probe.tflite")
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

    @property
    def has_data(self) -> bool:
        return bool(self._samples or self._evaluation.samples)

    def run(self, model: Model, starts: Mapping[Constant, int], path: str, sample: Mapping[str, list[Array]]) -> Result:
        """Write the quantized model to `path`.

        The float `model` is used up. It must have been written to `float_path`, with its large constants at `starts`.
        `sample` holds the user's inputs for verification, by signature. The result is measured on those too.
        """
        with reading_weights_from(self.float_path, starts):
            settings = self._settled(model)
            warnings = list(self._early_warnings(model))
            if seed := lend_seed(model):
                with writing_scratch_files():
                    write_model(model, self._seeded_path)
            if settings.mode in ACTIVATION_TYPES:
                (INT8_EXPANSIONS if settings.mode == "int8" else INT16_EXPANSIONS).apply(model)
            trials = Trials(FloatOutputs(self._seeded_path if seed else self.float_path, settings.xnnpack), path)
            by_layer = LayerComparison(model, self.float_path, self._probe_path, settings.xnnpack)
            found = None if sample else self._by_shortcut(model, settings, trials, by_layer)
            found = found or self._search(model, settings, trials, by_layer, sample)
            result = self._result(model, settings, found, warnings)
            if seed:
                remove_seed(result.model, seed)
                write_model(result.model, path)
            return result

    def _by_shortcut(
        self, model: Model, settings: Settings, trials: Trials, by_layer: LayerComparison
    ) -> _Found | None:
        # In the modes with integer activations, the model is no longer the one that was written.
        if self.has_data or settings.mode in ACTIVATION_TYPES or not suits_shortcut(model, self.float_path):
            return None
        if not (samples := likeliest_samples(model, self._settings, self._samples_path)):
            return None
        quantizer = Quantizer(model, settings, Statistics())
        with trials.reading(quantizer, Recipe()) as candidate:
            report_progress("Measuring")
            measured = measure_in_one_pass(by_layer, candidate, samples, trials, settings.xnnpack)
        if measured is None:
            return None
        errors = outcome.output_errors(model, samples, measured.tallies)
        return _Found(quantizer, Recipe(), candidate, [_Test(SEEDED, samples)], [errors], measured.layers)

    def _search(
        self,
        model: Model,
        settings: Settings,
        trials: Trials,
        by_layer: LayerComparison,
        sample: Mapping[str, list[Array]],
    ) -> _Found:
        """Calibrate, choose the best recipe, and measure it."""
        is_small = self._is_data_small and os.path.getsize(self.float_path) <= _SMALL_MODEL
        calibration = calibrate(model, self._samples, settings, self._probe_path, trials.exact, is_small)
        quantizer = calibration.quantizer
        tests = self._tests(model, calibration, sample) or [self._seeded_test(model, trials.exact)]

        def errors_of(recipe: Recipe) -> list[list[OutputError]]:
            return [_errors(model, quantizer, test, trials, recipe) for test in tests]

        def compare_layers() -> list[LayerError]:
            return by_layer.run(trials.write(quantizer, recipe), tests[0].samples).layers

        try:
            recipe, mix = choose_refinements(calibration, trials), None
            if settings.mixed:
                search = Search(calibration, trials, recipe, settings)
                recipe = search.reaching(lambda tried: outcome.least_snr(errors_of(tried)))
                mix = search.report(recipe.mix)
            # The other process keeps its view of this file while cross-validation writes others in its place.
            with trials.reading(quantizer, recipe):
                comparison = Background(compare_layers, fits_twice(self.float_path))
            with comparison:
                errors = errors_of(recipe)
                evaluated = trials.measure([Fold(quantizer, self._evaluation.samples)], recipe)
                with trials.reading(quantizer, recipe) as best:
                    report_progress("Measuring layers")
                    layers = comparison.result()
        except InterpreterError as error:
            raise ConverterError(
                f"the interpreter cannot run the {settings.mode} model: {error}. "
                "Exempt that operator with --keep-float, or use another mode"
            ) from error
        return _Found(quantizer, recipe, best, tests, errors, layers, evaluated, mix)

    def _result(self, model: Model, settings: Settings, found: _Found, warnings: Sequence[str]) -> Result:
        quantizer, recipe, best, tests, errors, layers, evaluated, mix = found
        accuracy, doubts = accuracies(model, self._evaluation, evaluated)
        report = QuantizationReport(
            settings.mode or "",
            os.path.getsize(self.float_path),
            tuple(refinement.value for refinement in recipe.refinements),
            tests[0].inputs,
            tuple(errors[0]),
            tuple(layers),
            tuple(quantizer.float_operators()),
            tuple(accuracy),
            mix,
        )
        measurements = []
        for (inputs, used, _), outputs in zip(tests, errors, strict=True):
            is_users_data = inputs != SEEDED
            poor = is_users_data and settings.mode in ACTIVATION_TYPES and any(map(outcome.is_poor, outputs))
            cause = advice_on_ranges(model, settings, self._samples, used) if poor else None
            measurements.append(
                outcome.Measurement(inputs, outputs, is_users_data, cause or outcome.advice_on_layers(report))
            )
        warnings = [*warnings, *quantizer.warnings, *doubts, *outcome.warnings_of(measurements)]
        return Result(best.model, report, measurements, warnings)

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

    def _seeded_test(self, model: Model, exact: FloatOutputs) -> _Test:
        samples, outputs = seeded_samples(model, self._settings, exact.path, self._samples_path)
        if outputs:
            exact.keep(samples, outputs)
        return _Test(SEEDED, samples)


def _errors(model: Model, quantizer: Quantizer, test: _Test, trials: Trials, recipe: Recipe) -> list[OutputError]:
    """Cross-validation runs other models than the file, so the file is run too."""
    report_progress("Measuring")
    errors = outcome.output_errors(model, test.samples, trials.measure([Fold(quantizer, test.samples)], recipe))
    if not test.folds:
        return errors
    unseen = outcome.output_errors(model, test.samples, trials.measure(test.folds, recipe))
    return [outcome.estimate(*pair, len(test.folds)) for pair in zip(unseen, errors, strict=True)]
