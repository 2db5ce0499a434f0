"""The way of a model from its source to a verified file."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from tflite_exporter.base.files import PathLike, write_file
from tflite_exporter.base.garbage import rare_garbage_collection
from tflite_exporter.base.options import Options
from tflite_exporter.base.outputs import Outputs
from tflite_exporter.base.progress import report_progress
from tflite_exporter.base.scratch import scratch_folder, writing_scratch_files
from tflite_exporter.passes.advice.random_layers import random_layer_warnings
from tflite_exporter.passes.control_flow.loop_parameters import with_scalar_inputs
from tflite_exporter.passes.duplicate_signatures import merge_duplicate_signatures
from tflite_exporter.passes.foreign import admit_foreign_ops
from tflite_exporter.passes.stages import finish_stage, lower_model
from tflite_exporter.readers.formats import oracle_of, read_model
from tflite_exporter.readers.oracle import Oracle
from tflite_exporter.readers.provenance import is_slow_to_hash, provenance_metadata
from tflite_exporter.readers.source import Source, errors_in
from tflite_exporter.readers.tflite.description import Description, Parser, SignatureInfo, describe_file, parse_file
from tflite_exporter.reports.result import Report
from tflite_exporter.runtime.background import Background, first_and_second, fits_twice, has_large_weights
from tflite_exporter.runtime.isolation import starting_ahead
from tflite_exporter.runtime.pool import pooling_processes
from tflite_exporter.runtime.runner import LITERT, needed_modules
from tflite_exporter.schema.errors import ConverterError, InternalError
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.model import Goal, Model, Signature
from tflite_exporter.verifier.sample import Sample, load_sample, match_sample
from tflite_exporter.verifier.validate import too_new, validate
from tflite_exporter.verifier.verdict import Verification, framework_warnings
from tflite_exporter.writer.flatbuffer import write_model

if TYPE_CHECKING:
    from tflite_exporter.quantize.job import Job, Result
    from tflite_exporter.quantize.report import QuantizationReport
    from tflite_exporter.reports.dump import Dump
    from tflite_exporter.targets.cpp.c_array import CArray
    from tflite_exporter.targets.deployment import Deployment
    from tflite_exporter.verifier.head_start import HeadStart
    from tflite_exporter.verifier.original import Original
    from tflite_exporter.writer.metadata.annotation import Annotation


def convert_to_file(source: Source, output: PathLike, options: Options, is_scratch: bool = False) -> Report:
    """Write the model to `output`, and the other files that the options name: all of them, or none.

    `is_scratch` says that `output` is a temporary file, whose name means nothing to the user.
    """
    options.quantization.check()
    with rare_garbage_collection(), Outputs() as outputs:
        draft = os.fspath(output) if is_scratch else outputs.reserve(output)
        depfile = None if options.depfile is None else outputs.reserve(options.depfile)
        c_array = _c_array(options.c_array, outputs)
        page = None if options.report is None else outputs.reserve(options.report)
        conversion = _Conversion(source, draft, options)
        data = options.quantization.calibration, options.quantization.evaluation
        with writing_scratch_files() if is_scratch else outputs.writing(draft), errors_in(source.label), conversion:
            as_read = conversion.read()
            read = [source.path, *as_read.files, options.sample, options.labels]
            outputs.spare([*read, *data])
            model, report = conversion.convert(as_read)
        if c_array:
            warnings = c_array.write(draft, report.operators, report.target)
            report = report._replace(warnings=(*report.warnings, *warnings))
        if page:
            from tflite_exporter.reports.page.render import Findings, render_page

            findings = Findings.of_conversion(source, model, report)
            with errors_in(source.label):
                content = render_page(draft, findings)
            outputs.write(page, content)
        if depfile:
            from tflite_exporter.reports.depfile import depfile_bytes

            outputs.write(depfile, depfile_bytes(output, read, *data))
    return report


class _Conversion(contextlib.ExitStack):
    """Leaving its `with` block ends the processes that it has started, and deletes its scratch files."""

    def __init__(self, source: Source, path: str, options: Options) -> None:
        """Checks the options, and reads the small files that they name. The model is written to `path`."""
        super().__init__()
        self._source, self._path, self._options = source, path, options
        self._deployment = deployment = _deployment(options)
        self._settings = deployment.quantization if deployment else options.quantization
        self._package = "tflite_runtime" if deployment and deployment.interpreter else LITERT
        self._xnnpack = deployment is None or deployment.uses_xnnpack
        self._dump = _dump(options.dump)
        self._annotation = _annotation(options)
        self._sample = None if options.sample is None else load_sample(options.sample)
        # What the reader is given, which --transforms changes.
        self._readable, self._selection = source, options.selection

    def read(self) -> Model:
        report_progress("Reading")
        self._provenance = Background(partial(provenance_metadata, self._source), is_slow_to_hash(self._source))
        self.enter_context(self._provenance)
        self.enter_context(starting_ahead(*needed_modules(self._package)))
        notes: list[str] = []
        if self._options.transforms:
            from tflite_exporter.transforms.runner import transform_for_export

            self._readable, self._selection, notes = transform_for_export(
                self._source, self._options.transforms, self._selection
            )
        with self._advice(None):
            model = read_model(self._readable, self._selection)
        model.warnings += notes
        model.sparse_weights = self._settings.sparse
        settings, options = self._settings, self._options
        model.goal = Goal(settings.likely_mode, settings.integer_only, options.target == "micro", options.runtime)
        if self._deployment:
            self._deployment.prepare(model)
        if model.stored:
            self._adopt(model)
        else:
            merge_duplicate_signatures(model)
        finish_stage("read", model, self._dump)
        return model

    def _adopt(self, model: Model) -> None:
        """Fit the ends and the metadata of a .tflite source to the options, and take the defaults that it has."""
        from tflite_exporter.reconvert.ends import make_ends_float
        from tflite_exporter.writer.metadata.inherited import fit_metadata, with_inherited_normalization

        fit_metadata(model)
        if self._settings.mode in ("int8", "int16x8"):
            make_ends_float(model)
        if self._settings.mode or self._annotation:
            self._settings = with_inherited_normalization(model, self._settings)
            self._annotation = _annotation(self._options._replace(quantization=self._settings))

    def convert(self, as_read: Model) -> tuple[Model, Report]:
        """Returns the model as it was written, too."""
        head_start = self._head_start(as_read)
        job = self._quantization_job(as_read)
        original = self._original(as_read)
        model = self._lower(as_read)
        if any(
            old.shape is None and new.shape == ()
            for (_, old), (_, new) in zip(as_read.inputs(), model.inputs(), strict=True)
        ):
            as_read, head_start = with_scalar_inputs(as_read), None
        path = job.float_path if job else self._path
        with writing_scratch_files() if job else contextlib.nullcontext():
            starts = _write(model, path)
        description = _describe(model, path)
        sample = match_sample(self._sample if self._options.verify else None, as_read)
        verify, verifies_in_fork = self._verifier(as_read, model, path, original, description, sample, head_start)

        def check() -> tuple[Verification, list[str]]:
            found = verify()
            return found, [] if found.status == "passed" else self._validate(path, description, original)

        quantization = None
        if job:
            # A job with data keeps the cores busy by itself, and a failed check should not have to wait for it.
            is_concurrent = verifies_in_fork and not job.has_data
            run = partial(job.run, model, starts, self._path, sample.inputs)
            checked, result = first_and_second(check, run, is_concurrent)
            model, quantization, verification = self._accept(result, checked[0])
            if self._deployment and self._deployment.admit(model):
                _write(model, self._path)
            description = _describe(model, self._path)
            warnings = self._validate(self._path, description, original)
        else:
            verification, warnings = check()
        warnings += [*verification.warnings, *framework_warnings(verification, self._options.against_framework)]
        if self._settings.sparse and all(key.name != "DENSIFY" for key in description.operators):
            warnings.append("no weights have enough zeros to be smaller in sparse form; prune the model first")
        if self._annotation:
            warnings += self._annotation.warnings(model, description.signatures[0])
        if model.packed_files:
            from tflite_exporter.writer.metadata.labels import pack_files

            pack_files(model.packed_files, self._path)
        return model, Report(
            self._source.format,
            description.signatures,
            description.operators,
            os.path.getsize(self._path),
            description.min_runtime,
            verification,
            (*model.warnings, *_rank_warnings(model), *warnings),
            quantization,
            self._deployment.report(model) if self._deployment else None,
        )

    def _quantization_job(self, as_read: Model) -> Job | None:
        """Making the job checks the calibration data, so that bad data fails before any other work."""
        if self._settings.mode is None:
            return None
        from tflite_exporter.quantize.job import Job

        # A large model keeps two interpreters busy at once.
        self.enter_context(pooling_processes(*needed_modules(LITERT), count=2 if has_large_weights(as_read) else 1))
        settings = self._annotation.quantization(as_read, self._settings) if self._annotation else self._settings
        return Job(as_read, settings, self.enter_context(scratch_folder()))

    def _original(self, as_read: Model) -> Original | None:
        if not as_read.stored:
            return None
        from tflite_exporter.verifier.original import Original

        return Original(as_read.stored, self.enter_context(scratch_folder()))

    def _head_start(self, as_read: Model) -> HeadStart | None:
        if not self._options.verify or self._sample is not None or as_read.stored:
            return None
        from tflite_exporter.verifier.head_start import HeadStart

        head_start = HeadStart(as_read)
        self.enter_context(head_start)
        return head_start

    def _validate(self, path: str, description: Description, original: Original | None) -> list[str]:
        if original and original.too_new and (reason := too_new(path)):
            return [f"the result was not loaded, because {reason}"]
        return validate(path, description, self._package)

    def _accept(self, result: Result, of_float_model: Verification) -> tuple[Model, QuantizationReport, Verification]:
        from tflite_exporter.quantize.evaluation.outcome import check_snr, verdict_on

        model, report, measurements, warnings = result
        model.warnings += warnings
        finish_stage("quantize", model, self._dump)
        try:
            check_snr(measurements, self._settings.min_snr)
        except ConverterError as error:
            self._explain_noise(error, model, report)
            raise
        return model, report, verdict_on(measurements, of_float_model, model)

    def _explain_noise(self, error: ConverterError, model: Model, report: QuantizationReport) -> None:
        """The page is written although the conversion fails, because it shows which layers are to blame."""
        if self._options.report is None:
            return
        from tflite_exporter.reports.page.render import Findings, render_page

        signatures = _describe(model, self._path).signatures
        findings = Findings(self._source, signatures, model.warnings, model, failure=str(error), quantization=report)
        write_file(self._options.report, render_page(self._path, findings))

    def _lower(self, as_read: Model) -> Model:
        report_progress("Converting")
        options, deployment = self._options, self._deployment
        for_target = list(deployment.stages()) if deployment else []
        if as_read.stored:
            from tflite_exporter.reconvert.stages import reconvert_model

            model = reconvert_model(as_read, self._settings, options.target, for_target, self._dump)
        else:
            with self._advice(as_read):
                model = lower_model(as_read, for_target, self._xnnpack, self._dump)
                admit_foreign_ops(
                    model, allow_custom_ops=options.allow_custom_ops, allow_flex_ops=options.allow_flex_ops
                )
        model.metadata.update(self._provenance.result())
        model.warnings += random_layer_warnings(as_read, model)
        if deployment:
            deployment.admit(model)
        if self._annotation:
            self._annotation.describe(model)
        return model

    @contextlib.contextmanager
    def _advice(self, as_read: Model | None) -> Iterator[None]:
        try:
            yield
        except InternalError:
            raise
        except ConverterError as error:
            from tflite_exporter.passes.advice.refusals import Advisor

            raise Advisor(self._readable, self._selection, self._options).explain(error, as_read) from error

    def _verifier(
        self,
        as_read: Model,
        model: Model,
        path: str,
        original: Original | None,
        description: Description,
        sample: Sample,
        head_start: HeadStart | None,
    ) -> tuple[Callable[[], Verification], bool]:
        """What verifies the file at `path`, and whether that is worth a process of its own and can run in a fork."""
        if not self._options.verify:
            return partial(Verification, "skipped"), False
        from tflite_exporter.verifier.interpreter import Subject, suits_running_ahead
        from tflite_exporter.verifier.verify import verify_model

        report_progress("Verifying")
        entries = {
            signature.key: entry for signature, entry in zip(as_read.signatures, description.signatures, strict=False)
        }
        oracle = oracle_of(self._readable, as_read, self._selection, self._options.against_framework)
        runs_ahead = suits_running_ahead(model, path)
        subject = Subject(path, entries, self._package, self._xnnpack, runs_ahead=runs_ahead)
        if original:
            subject = subject._replace(quantized=self._may_round_otherwise(path, original))
        is_live = isinstance(oracle, Oracle) and oracle.in_process
        in_fork = head_start is not None and head_start.has_started and fits_twice(path) and not is_live
        return partial(verify_model, as_read, subject, sample, oracle, original, head_start), in_fork

    def _may_round_otherwise(self, path: str, original: Original) -> bool:
        """Only these flags change how a quantized source computes."""
        from tflite_exporter.verifier.rounding import rounds_otherwise

        is_changed = self._deployment or self._settings.mode or self._settings.sparse or self._selection.channels_last
        if not is_changed or not parse_file(original.path, Parser.scales):
            return False
        return self._package != LITERT or rounds_otherwise(path, original.path)


def _deployment(options: Options) -> Deployment | None:
    if options.runtime is None and options.target is None:
        return None
    from tflite_exporter.targets.deployment import Deployment

    return Deployment(options.runtime, options.target, options.quantization)


def _dump(folder: PathLike | None) -> Dump | None:
    if folder is None:
        return None
    from tflite_exporter.reports.dump import Dump

    return Dump(folder)


def _c_array(stem: PathLike | None, outputs: Outputs) -> CArray | None:
    if stem is None:
        return None
    from tflite_exporter.targets.cpp.c_array import CArray

    return CArray(stem, outputs)


def _annotation(options: Options) -> Annotation | None:
    settings = options.quantization
    if not options.description and all(given is None for given in (options.labels, settings.mean, settings.std)):
        return None
    from tflite_exporter.writer.metadata.annotation import Annotation

    return Annotation(options.labels, options.description, settings)


def _write(model: Model, path: str) -> dict[Constant, int]:
    report_progress("Writing")
    return write_model(model, path)


def _describe(model: Model, path: str) -> Description:
    """In the file, the aliases of a signature come after all others."""
    description = describe_file(path)
    entries = tuple(map(_labelled, description.signatures, model.signatures))
    return description._replace(signatures=entries + description.signatures[len(entries) :])


def _labelled(entry: SignatureInfo, signature: Signature) -> SignatureInfo:
    """Outputs that share a tensor keep their own names, in the user's order."""
    outputs = zip(entry.outputs, signature.output_names, strict=True)
    return entry._replace(outputs=tuple(info._replace(name=name) for info, name in outputs))


def _rank_warnings(model: Model) -> Iterator[str]:
    for name, value in model.inputs():
        if value.shape is None:
            yield f"input {name!r} has no shape, so it is a scalar until it is resized; give one with --shape"
