"""Verifies a .tflite file that exists already, whichever converter wrote it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tflite_exporter.base.files import PathLike
from tflite_exporter.base.scratch import scratch_folder, write_scratch_file
from tflite_exporter.base.selection import Selection, plain_name
from tflite_exporter.readers.formats import oracle_of, read_model
from tflite_exporter.readers.provenance import read_provenance, source_mismatch
from tflite_exporter.readers.source import GRAPH_DEF, ONNX, SAVED_MODEL, TFLITE, Source, errors_in
from tflite_exporter.readers.tflite.description import (
    Description,
    SignatureInfo,
    TensorInfo,
    describe_file,
)
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import fresh_shape, may_equal, shape_text
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.verifier.interpreter import Subject
from tflite_exporter.verifier.original import Original
from tflite_exporter.verifier.rounding import rounds_otherwise
from tflite_exporter.verifier.sample import load_sample, match_sample
from tflite_exporter.verifier.verdict import Verification, framework_warnings
from tflite_exporter.verifier.verify import verify_model


def verify_existing(
    source: Source,
    converted: Source,
    selection: Selection,
    sample: PathLike | Mapping[str, Any] | None,
    against_framework: bool,
) -> Verification:
    if converted.format != TFLITE:
        raise ConverterError(f"{converted.label}: this is not a .tflite file; name the source first, then the .tflite")
    arrays = None if sample is None else load_sample(sample)
    with scratch_folder() as folder:
        path = converted.path or os.path.join(folder, "model.tflite")
        if converted.data is not None:
            write_scratch_file(path, converted.data)
        description = describe_file(path)
        model = _read_matching(source, description, selection)
        with errors_in(source.label):
            original = model.stored and Original(model.stored, folder)
        with errors_in(converted.label):
            other_source = None if source.read else source_mismatch(description.metadata, source)
            # Another .tflite file of the same model may use a name for another tensor.
            is_ours = read_provenance(description.metadata) is not None and not (original and other_source)
            lossy = rounds_otherwise(path, original.path if original else None)
            try:
                entries = {signature.key: _match(signature, description.signatures) for signature in model.signatures}
                subject = Subject(path, entries, quantized=lossy, names_hold=is_ours)
                oracle = oracle_of(source, model, selection, against_framework)
                verification = verify_model(model, subject, match_sample(arrays, model), oracle, original)
            except ConverterError as error:
                note = f". Note that {other_source}" if other_source and not original else ""
                raise ConverterError(f"{error}{note}") from error
    # Two .tflite files are often made from one model, and neither from the other.
    warnings = (
        None if original else other_source,
        *verification.warnings,
        *framework_warnings(verification, against_framework),
    )
    return verification._replace(warnings=tuple(filter(None, warnings)))


def _read_matching(source: Source, description: Description, selection: Selection) -> Model:
    """Read the part of the source that the file's own names point to, unless the user chose one."""
    first = description.signatures[0]
    if source.format == SAVED_MODEL and selection.signatures is None and first.key:
        return read_model(source, selection._replace(signatures=[entry.key for entry in description.signatures]))
    if source.format == TFLITE and selection.signatures is None and first.key:
        # The file may have only some of the source's signatures, or call its one signature otherwise.
        with contextlib.suppress(ConverterError):
            return read_model(source, selection._replace(signatures=[entry.key for entry in description.signatures]))
    if source.format in (GRAPH_DEF, ONNX) and not source.read:
        inputs, outputs = ([info.name for info in infos] for infos in (first.inputs, first.outputs))
        # Another converter may have renamed the tensors. Then the source's own ends are used.
        with contextlib.suppress(ConverterError):
            named = selection._replace(inputs=selection.inputs or inputs, outputs=selection.outputs or outputs)
            return read_model(source, named)
    return read_model(source, selection)


def _match(signature: Signature, entries: Sequence[SignatureInfo]) -> SignatureInfo:
    """The file's signature with its tensors in the source's order. The source takes the shapes that the file fixes."""
    entry = next((entry for entry in entries if entry.key == signature.key), entries[0] if len(entries) == 1 else None)
    if entry is None:
        keys = ", ".join(entry.key for entry in entries)
        raise ConverterError(f"it has no signature {signature.key!r}, only {keys}; choose among them with --signature")
    inputs = _in_order("input", signature.input_names, signature.graph.inputs, entry.inputs)
    for value, info in zip(signature.graph.inputs, inputs, strict=True):
        if info.shape is not None and (value.shape is None or value.rank == len(info.shape)):
            _check_layout(info, value)
            fixed = fresh_shape(info.shape) or ()
            value.shape = tuple(
                ours if theirs is None else theirs
                for ours, theirs in zip(value.shape or fixed, info.shape, strict=True)
            )
    outputs = _in_order("output", signature.output_names, signature.graph.outputs, entry.outputs)
    return entry._replace(inputs=inputs, outputs=outputs)


def _check_layout(info: TensorInfo, value: Value) -> None:
    sizes, shape = fresh_shape(info.shape) or (), value.shape or ()
    moved = (*shape[:1], *shape[2:], *shape[1:2])
    if not all(map(may_equal, sizes, shape)) and all(map(may_equal, sizes, moved)):
        raise ConverterError(
            f"its input {info.name!r} is {shape_text(info.shape)}, but the source's is {shape_text(shape)}; "
            "add --channels-last"
        )


def _in_order(
    role: str, names: Sequence[str], values: Sequence[Value], infos: Sequence[TensorInfo]
) -> tuple[TensorInfo, ...]:
    by_name = {plain_name(info.name): info for info in infos}
    for labels in (names, [value.name for value in values]):
        if all(plain_name(label) in by_name for label in labels) and (role == "output" or len(names) == len(infos)):
            return tuple(by_name[plain_name(label)] for label in labels)
    if len(names) != len(infos):
        raise ConverterError(
            f"its {role}s are {', '.join(by_name) or 'none'}, but the source's are {', '.join(names) or 'none'}; "
            f"check that it was made from this source, or name them with --{role}s"
        )
    return tuple(infos)
