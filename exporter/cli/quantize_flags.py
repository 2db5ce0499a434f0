"""The flags of quantization, and its lines in the summary."""

from __future__ import annotations

import argparse
from collections import Counter
from typing import TYPE_CHECKING

from tflite_exporter.base.quantization import BLOCK_MULTIPLE, DEFAULT_BLOCK_SIZE, IO_TYPES, MODES, Settings
from tflite_exporter.base.text import byte_text
from tflite_exporter.schema.errors import ConverterError

if TYPE_CHECKING:
    from tflite_exporter.quantize.report import QuantizationReport

_MAX_LISTED = 12


def add_quantize_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("quantization").add_argument
    add("--quantize", choices=MODES, help="int8 and int16x8 need --calibration, or ranges learnt in training")
    add("--calibration", metavar="PATH", help="typical inputs: an .npy, an .npz, or a folder of those or of images")
    add("--evaluate", metavar="PATH", help="other data in those forms, perhaps with labels, to measure the result")
    add("--mean", type=numbers, metavar="M[,M,M]", help="the model takes (pixel - mean) / std; default: 0")
    add("--std", type=numbers, metavar="S[,S,S]", help="default: 1, which leaves pixels from 0 to 255")
    add("--io-type", choices=IO_TYPES, default="float32", help="the type of float inputs and outputs")
    add("--keep-float", metavar="REGEX", help="do not quantize layers whose name or operator matches")
    add("--integer-only", action="store_true", help="fail if an operator has to stay float")
    add("--per-tensor-dense", action="store_true", help="one scale for each dense layer, for older runtimes")
    sizes = f"a multiple of {BLOCK_MULTIPLE}, or 0 for a whole channel; default: {DEFAULT_BLOCK_SIZE}"
    add("--block-size", type=int, metavar="N", help=f"how many int4 weights share a scale: {sizes}")
    add("--min-snr", type=float, metavar="DB", help="fail if an output's signal-to-noise ratio is lower")
    add("--mixed", action="store_true", help="reach --min-snr by taking the most sensitive layers out of int8")
    add("--sparse", action="store_true", help="store pruned weights without their zeros, in float or in any mode")


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def settings_of(arguments: argparse.Namespace) -> Settings:
    settings = Settings(
        arguments.quantize,
        arguments.calibration,
        input_type=arguments.io_type,
        output_type=arguments.io_type,
        keep_float=arguments.keep_float,
        mean=arguments.mean,
        std=arguments.std,
        integer_only=arguments.integer_only,
        per_channel_dense=not arguments.per_tensor_dense,
        block_size=arguments.block_size,
        min_snr=arguments.min_snr,
        mixed=arguments.mixed,
        sparse=arguments.sparse,
        evaluation=arguments.evaluate,
    )
    try:
        settings.check()
    except ConverterError as error:
        arguments.usage_error(str(error))
    return settings


def quantization_rows(report: QuantizationReport | None) -> list[tuple[str, str]]:
    if report is None:
        return []
    rows = [("quantization", f"{report.mode}, from {byte_text(report.float_size)} in float")]
    rows += [("quantization", f"with {', '.join(report.methods)}")] if report.methods else []
    if report.mix is not None:
        rows += [("mixed", report.mix.figures)]
        rows += [("mixed", f"{x.name} ({x.operator}): {x.precision}") for x in report.mix.layers[:_MAX_LISTED]]
        more = len(report.mix.layers) - _MAX_LISTED
        rows += [("mixed", f"and {more} more, which --report lists")] if more > 0 else []
    rows += [("signal to noise", f"{output.name}: {output.figures}") for output in report.outputs]
    rows += [("signal to noise", f"on {report.measured_on}")] if report.outputs else []
    rows += [("accuracy", f"{entry.output}: {entry.figures}") for entry in report.accuracy]
    rows += [("worst layers", f"{x.name} ({x.operator}): {x.own_snr:.1f} dB") for x in report.worst_layers()]
    left = Counter((entry.operator, entry.reason) for entry in report.float_operators)
    return rows + [("left in float", f"{count} {operator}: {reason}") for (operator, reason), count in left.items()]
