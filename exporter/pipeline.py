"""The way of a model from its source to a verified file."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tflite_exporter.description import SignatureInfo, describe_file
from tflite_exporter.options import Options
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


def convert_to_file(source: Source, path: str, options: Options) -> Report:
    """Write the model to `path`, a scratch file that the caller keeps only if this returns."""
    options.quantization.check()
    sample = load_sample(options.sample) if options.sample is not None else None
    with errors_in(source.label), contextlib.ExitStack() as cleanup:
        as_read = _read(source, options)
        job = _quantization_job(as_read, options.quantization, cleanup)
        model = lower_model(as_read)
        admit_foreign_ops(model, allow_custom_ops=options.allow_custom_ops, allow_flex_ops=options.allow_flex_ops)
        with open(path, "w+b") as file:
            write_model(model, file)
        description = describe_file(path)
        entries = tuple(map(_labelled, description.signatures, model.signatures))
        verification = verify_model(as_read, path, entries, sample) if options.verify else Verification("skipped")
        warnings = [] if verification.status == "passed" else validate(path, description)
        quantization = None
        if job is not None:
            model, quantization = job.run(model, path)
            description = describe_file(path)
            entries = tuple(map(_labelled, description.signatures, model.signatures))
            warnings = validate(path, description)
    return Report(
        source.format,
        entries,
        description.operators,
        description.size,
        description.min_runtime,
        verification,
        (*model.warnings, *_rank_warnings(model), *warnings),
        quantization,
    )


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


def _labelled(entry: SignatureInfo, signature: Signature) -> SignatureInfo:
    """Outputs that share a tensor keep their own names, in the user's order."""
    outputs = zip(entry.outputs, signature.output_names, strict=True)
    return entry._replace(outputs=tuple(info._replace(name=name) for info, name in outputs))


def _rank_warnings(model: Model) -> Iterator[str]:
    for signature in model.signatures:
        for name, value in zip(signature.input_names, signature.graph.inputs, strict=True):
            if value.shape is None:
                yield f"input {name!r} has no shape, so it is a scalar until it is resized; give one with --shape"
