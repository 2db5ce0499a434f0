"""What is in a source or a .tflite file, without converting or running it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tflite_exporter.base.files import PathLike
from tflite_exporter.base.options import Options
from tflite_exporter.base.outputs import Outputs
from tflite_exporter.base.scratch import scratch_folder, write_scratch_file, writing_scratch_files
from tflite_exporter.base.selection import Selection
from tflite_exporter.operators.core.key import OperatorKey, key_of
from tflite_exporter.passes.advice.random_layers import random_layer_warnings
from tflite_exporter.passes.advice.refusals import Advisor
from tflite_exporter.passes.foreign import ForeignOperators, Obstacle, admit_foreign_ops, find_obstacles
from tflite_exporter.passes.stages import lower_model
from tflite_exporter.readers.formats import open_source, read_model
from tflite_exporter.readers.provenance import Provenance, provenance_of, read_provenance
from tflite_exporter.readers.source import TFLITE, Source, errors_in, file_errors
from tflite_exporter.readers.tflite.description import SignatureInfo, TensorInfo, describe, parse
from tflite_exporter.readers.tflite.wiring import read_wiring
from tflite_exporter.reports.result import plain
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import known_sizes
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.writer.minimum_runtime import minimum_runtime

SHOWN_WHOLE = "a .tflite file is shown whole; leave out the flags that choose a part of a source"


class Inspection(NamedTuple):
    """For a source, `operators`, `weight_bytes`, `min_runtime` and `provenance` are those that its file would have."""

    format: str
    signatures: tuple[SignatureInfo, ...]
    operators: dict[OperatorKey, int]
    size: int
    weight_bytes: int
    min_runtime: str
    provenance: Provenance | None
    # Only a .tflite file has this: the size of each metadata entry.
    metadata: dict[str, int]
    # Only a source has these.
    source_operators: dict[str, int]
    obstacles: tuple[Obstacle, ...] = ()
    warnings: tuple[str, ...] = ()
    # The flags that get past the obstacles, in sentences.
    advice: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """What `inspect --json` prints. `inputs` and `outputs` are those of the first signature."""
        first = self.signatures[0]
        ends = {"inputs": plain(first.inputs), "outputs": plain(first.outputs)}
        return {**ends, **plain(self), "operators": plain(self.operators) or []}


def inspect(
    model: Any,
    *,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    values: Mapping[str, Any] | None = None,
    signatures: Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
    report: PathLike | None = None,
) -> Inspection:
    """Describe any source or any .tflite file. The other arguments mean what they do for `convert`."""
    return inspect_source(open_source(model), Selection.of(inputs, outputs, shapes, values, signatures, tags), report)


def inspect_source(source: Source, selection: Selection, report: PathLike | None = None) -> Inspection:
    with Outputs() as outputs:
        page = None if report is None else outputs.reserve(report)
        with file_errors(source.label), errors_in(source.label):
            if source.format == TFLITE:
                inspection, model = _inspect_file(source, selection), None
            else:
                inspection, model = _inspect_lowered(source, selection)
            outputs.spare([source.path, *(model.files if model else ())])
            if page:
                outputs.write(page, _page(source, inspection, model))
    return inspection


def _inspect_lowered(source: Source, selection: Selection) -> tuple[Inspection, Model]:
    as_read = read_model(source, selection)
    model = lower_model(as_read)
    obstacles = find_obstacles(model)
    operators = Counter(key_of(node) for node in model.nodes() if node.op.startswith("tfl."))
    inspection = Inspection(
        source.format,
        tuple(
            SignatureInfo(key, _tensors(input_names, graph.inputs), _tensors(output_names, graph.outputs), position)
            for position, (key, graph, input_names, output_names) in enumerate(model.signatures)
        ),
        dict(sorted(operators.items())),
        _size(source, as_read.files),
        _weight_bytes(model),
        minimum_runtime(model),
        provenance_of(source),
        {},
        dict(sorted((as_read.source_operators or Counter(node.kind for node in as_read.nodes())).items())),
        tuple(obstacles),
        (*model.warnings, *random_layer_warnings(as_read, model)),
        tuple(Advisor(source, selection, Options()).advice(as_read, obstacles) if obstacles else ()),
    )
    return inspection, model


def _inspect_file(source: Source, selection: Selection) -> Inspection:
    if any(selection):
        raise ConverterError(SHOWN_WHOLE)
    file = describe(source.content(), source.label)
    sizes = {name: len(content) for name, content in file.metadata.items()}
    provenance = read_provenance(file.metadata)
    return Inspection(
        TFLITE, file.signatures, file.operators, file.size, file.weight_bytes, file.min_runtime, provenance, sizes, {}
    )


def _page(source: Source, inspection: Inspection, model: Model | None) -> bytes:
    """The page is drawn from a .tflite file, so a source is written to one, with Flex and custom operators allowed."""
    from tflite_exporter.reports.page.render import Findings, render_page
    from tflite_exporter.writer.flatbuffer import write_model

    findings = Findings(
        source,
        inspection.signatures,
        inspection.warnings,
        model,
        obstacles=inspection.obstacles,
        advice=inspection.advice,
    )
    if source.path and model is None:
        return render_page(source.path, findings)
    with scratch_folder() as folder:
        path = os.path.join(folder, "model.tflite")
        if model is None:
            # Damage is found here, so that its message does not name the temporary file.
            parse(source.read_bytes(), source.label, read_wiring)
            write_scratch_file(path, source.read_bytes())
        else:
            try:
                admit_foreign_ops(model, allow_custom_ops=True, allow_flex_ops=True)
            except ForeignOperators:
                return render_page(None, findings)
            with writing_scratch_files():
                write_model(model, path)
        return render_page(path, findings)


def _tensors(names: Sequence[str], values: Sequence[Value]) -> tuple[TensorInfo, ...]:
    return tuple(TensorInfo(name, v.dtype.name, known_sizes(v.shape)) for name, v in zip(names, values, strict=True))


def _size(source: Source, files: Sequence[str]) -> int:
    if source.path is None:
        return len(source.read_bytes())
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(source.path) for name in names]
    return sum(map(os.path.getsize, filter(os.path.isfile, paths or {source.path, *files})))


def _weight_bytes(model: Model) -> int:
    constants = {value.constant for graph in model.graphs() for value in graph.values()}
    return sum(constant.byte_count for constant in constants if constant is not None)
