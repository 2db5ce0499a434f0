"""The functions that Python programs call."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from tflite_exporter.base.files import PathLike
from tflite_exporter.base.options import Options
from tflite_exporter.base.quantization import Settings, number_list, type_name
from tflite_exporter.base.scratch import scratch_folder
from tflite_exporter.base.selection import Selection
from tflite_exporter.pipeline import convert_to_file
from tflite_exporter.readers.formats import open_source
from tflite_exporter.readers.source import Source, read_file
from tflite_exporter.reports.result import Conversion
from tflite_exporter.verifier.verdict import Verification


def convert(
    source: Any,
    *,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    values: Mapping[str, Any] | None = None,
    signatures: Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
    channels_last: bool | Sequence[str] = False,
    transforms: str = "",
    allow_custom_ops: bool = False,
    allow_flex_ops: bool = False,
    sample: PathLike | Mapping[str, Any] | None = None,
    verify: bool = True,
    against_framework: bool = False,
    quantize: str | None = None,
    calibration: Any = None,
    evaluate: Any = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    io_type: Any = "float32",
    keep_float: str | None = None,
    integer_only: bool = False,
    per_tensor_dense: bool = False,
    block_size: int | None = None,
    min_snr: float | None = None,
    mixed: bool = False,
    report: PathLike | None = None,
    sparse: bool = False,
    runtime: str | None = None,
    target: str | None = None,
    c_array: PathLike | None = None,
    labels: PathLike | Sequence[str] | None = None,
    description: str = "",
    dump: PathLike | None = None,
) -> Conversion:
    """Convert a path, bytes, a GraphDef or ModelProto message or a live model. docs/python.md describes the arguments.

    Every failure is a `ConverterError`.
    """
    selection = Selection.of(inputs, outputs, shapes, values, signatures, tags, channels_last)
    quantization = Settings(
        quantize,
        calibration,
        input_type=type_name(io_type),
        output_type=type_name(io_type),
        keep_float=keep_float,
        mean=number_list(mean),
        std=number_list(std),
        integer_only=integer_only,
        per_channel_dense=not per_tensor_dense,
        block_size=block_size,
        min_snr=min_snr,
        mixed=mixed,
        sparse=sparse,
        evaluation=evaluate,
    )
    options = Options(
        selection,
        allow_custom_ops,
        allow_flex_ops,
        verify,
        sample,
        quantization,
        transforms,
        runtime=runtime,
        target=target,
        c_array=c_array,
        labels=labels,
        description=description,
        dump=dump,
        against_framework=against_framework,
        report=report,
    )
    return convert_with(source, options)


def verify(
    source: Any,
    model: PathLike | bytes,
    *,
    inputs: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    values: Mapping[str, Any] | None = None,
    signatures: Sequence[str] | None = None,
    tags: Sequence[str] | None = None,
    channels_last: bool | Sequence[str] = False,
    sample: PathLike | Mapping[str, Any] | None = None,
    against_framework: bool = False,
) -> Verification:
    """Compare a .tflite file from any converter with its source. A mismatch is a `ConverterError`."""
    from tflite_exporter.verifier.existing import verify_existing

    selection = Selection.of(inputs, outputs, shapes, values, signatures, tags, channels_last)
    return verify_existing(_open(source), open_source(model), selection, sample, against_framework)


def convert_with(source: Any, options: Options) -> Conversion:
    opened = _open(source)
    with scratch_folder() as folder:
        path = os.path.join(folder, "model.tflite")
        report = convert_to_file(opened, path, options, is_scratch=True)
        return Conversion(read_file(path), report)


def _open(source: Any) -> Source:
    if isinstance(source, str | os.PathLike | bytes | Source):
        return open_source(source)
    from tflite_exporter.readers.live import live_source

    return live_source(source) or open_source(source)
