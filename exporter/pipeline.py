"""The way of a model from its source to a verified file."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tflite_exporter.description import Description, SignatureInfo, describe_file
from tflite_exporter.files import PathLike
from tflite_exporter.options import Options
from tflite_exporter.outputs import Outputs
from tflite_exporter.passes.foreign import admit_foreign_ops
from tflite_exporter.passes.optimize import lower_model
from tflite_exporter.provenance import provenance_metadata
from tflite_exporter.quantize.settings import Settings
from tflite_exporter.readers.source import Source, errors_in, read_model
from tflite_exporter.result import Report
from tflite_exporter.schema.model import Model, Signature
from tflite_exporter.verifier.inputs import load_sample
from tflite_exporter.verifier.validate import validate
from tflite_exporter.verifier.verify import Verification, verify_model
from tflite_exporter.writer.flatbuffer import write_model

if TYPE_CHECKING:
    from tflite_exporter.quantize.job import Job
    from tflite_exporter.targets.c_array import CArray
    from tflite_exporter.targets.deployment import Deployment


def convert_to_file(source: Source, output: PathLike, options: Options) -> Report:
    """Write the model to `output`, and the other files that the options name: all of them, or none."""
    options.quantization.check()
    with Outputs() as outputs:
        draft = outputs.reserve(output)
        c_array = _c_array(options.c_array, outputs)
        if options.quantization.report is not None:
            outputs.note(options.quantization.report)
        report = _convert(source, draft, options, outputs)
        if c_array:
            warnings = c_array.write(draft, report.operators, report.target)
            report = report._replace(warnings=(*report.warnings, *warnings))
    return report


def _convert(source: Source, path: str, options: Options, outputs: Outputs) -> Report:
    deployment = _deployment(options)
    settings = deployment.quantization(options.quantization) if deployment else options.quantization
    package = "tflite_runtime" if deployment and deployment.interpreter else "ai_edge_litert"
    sample = load_sample(options.sample) if options.sample is not None else None
    with errors_in(source.label), contextlib.ExitStack() as cleanup:
        as_read = _read(source, options)
        outputs.spare([source.path, *as_read.files, options.sample, settings.calibration])
        if deployment:
            deployment.fix_shapes(as_read)
        job = _quantization_job(as_read, settings, cleanup)
        model = lower_model(as_read)
        admit_foreign_ops(model, allow_custom_ops=options.allow_custom_ops, allow_flex_ops=options.allow_flex_ops)
        if deployment:
            deployment.adapt(model)
        _write(model, path)
        description = _describe(model, path)
        verification = Verification("skipped")
        if options.verify:
            verification = verify_model(as_read, path, description.signatures, sample, package=package)
        warnings = [] if verification.status == "passed" else validate(path, description, package)
        quantization = None
        if job is not None:
            model, quantization = job.run(model, path)
            if deployment and deployment.admit(model):
                _write(model, path)
            description = _describe(model, path)
            warnings = validate(path, description, package)
    return Report(
        source.format,
        description.signatures,
        description.operators,
        description.size,
        description.min_runtime,
        verification,
        (*model.warnings, *_rank_warnings(model), *warnings),
        quantization,
        deployment.report(model) if deployment else None,
    )


def _deployment(options: Options) -> Deployment | None:
    if options.runtime is None and options.target is None:
        return None
    from tflite_exporter.targets.deployment import Deployment

    return Deployment(options.runtime, options.target)


def _c_array(stem: PathLike | None, outputs: Outputs) -> CArray | None:
    if stem is None:
        return None
    from tflite_exporter.targets.c_array import CArray

    return CArray(stem, outputs)


def _read(source: Source, options: Options) -> Model:
    readable, selection, notes = source, options.selection, list[str]()
    if options.transforms:
        from tflite_exporter.transforms.runner import transform_for_export

        readable, selection, notes = transform_for_export(source, options.transforms, selection)
    model = read_model(readable, selection)
    model.warnings += notes
    model.metadata.update(provenance_metadata(source))
    return model


def _quantization_job(source: Model, settings: Settings, cleanup: contextlib.ExitStack) -> Job | None:
    """Making the job checks the calibration data, so that bad data fails before any other work."""
    if settings.mode is None:
        return None
    from tflite_exporter.quantize.job import Job

    return Job(source, settings, cleanup.enter_context(tempfile.TemporaryDirectory()))


def _write(model: Model, path: str) -> None:
    with open(path, "w+b") as file:
        write_model(model, file)


def _describe(model: Model, path: str) -> Description:
    description = describe_file(path)
    return description._replace(signatures=tuple(map(_labelled, description.signatures, model.signatures)))


def _labelled(entry: SignatureInfo, signature: Signature) -> SignatureInfo:
    """Outputs that share a tensor keep their own names, in the user's order."""
    outputs = zip(entry.outputs, signature.output_names, strict=True)
    return entry._replace(outputs=tuple(info._replace(name=name) for info, name in outputs))


def _rank_warnings(model: Model) -> Iterator[str]:
    for signature in model.signatures:
        for name, value in zip(signature.input_names, signature.graph.inputs, strict=True):
            if value.shape is None:
                yield f"input {name!r} has no shape, so it is a scalar until it is resized; give one with --shape"
