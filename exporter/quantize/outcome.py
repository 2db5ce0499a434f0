"""Turns measurements into figures for each output, and into a verdict."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.measure import Tally, decibels
from tflite_exporter.quantize.report import POOR_SNR, OutputError, QuantizationReport
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.graph import Graph, Value
from tflite_exporter.schema.ir.model import Model

_POOR_AGREEMENT = 0.9
# Above this, a classifier changes its choice only where classes were all but tied.
_NEAR_TIE_SNR = 30.0
# A refinement is dropped only if that cuts the noise by this factor, and helps on more samples than chance would.
_CLEAR_GAIN = 1.25


def output_errors(model: Model, samples: Sequence[Sample], tallies: Sequence[Sequence[Tally]]) -> list[OutputError]:
    errors = []
    for (index, position), total in _totals(samples, tallies).items():
        signature = model.signatures[index]
        value, name = signature.graph.outputs[position], signature.output_names[position]
        real = value.dtype.is_float or value.dtype.is_complex
        chooses = total.rows and (not real or _is_classifier(value, signature.graph))
        errors.append(
            OutputError(
                f"{signature.key}/{name}" if len(model.signatures) > 1 else name,
                decibels(total.relative_noise) if real else None,
                total.agreeing / total.rows if chooses else None,
            )
        )
    return errors


def is_clearly_better(
    samples: Sequence[Sample], new: Sequence[Sequence[Tally]], old: Sequence[Sequence[Tally]]
) -> bool:
    """Each output counts in proportion to its own signal."""
    totals = _totals(samples, old)

    def losses(tallies: Sequence[Sequence[Tally]]) -> Iterator[float]:
        for sample, found in zip(samples, tallies, strict=True):
            wholes = (totals[sample.signature, position] for position in range(len(found)))
            yield sum(
                part.noise / whole.signal if whole.signal else (part.rows - part.agreeing) / max(whole.rows, 1)
                for part, whole in zip(found, wholes, strict=True)
            )

    after, before = list(losses(new)), list(losses(old))
    wins = sum((a < b) - (a > b) for a, b in zip(after, before, strict=True))
    if wins >= len(samples) ** 0.5:
        return sum(after) * _CLEAR_GAIN < sum(before)
    # A collapse on a few samples counts too.
    return decibels(sum(before)) < min(POOR_SNR, decibels(sum(after)) - 6)


def _totals(samples: Sequence[Sample], tallies: Sequence[Sequence[Tally]]) -> dict[tuple[int, int], Tally]:
    parts: dict[tuple[int, int], list[Tally]] = {}
    for sample, found in zip(samples, tallies, strict=True):
        for position, part in enumerate(found):
            parts.setdefault((sample.signature, position), []).append(part)
    return {key: functools.reduce(Tally.plus, parts[key]) for key in sorted(parts)}


def _is_classifier(value: Value, graph: Graph) -> bool:
    """Probabilities, or a row of scores that is not a reconstruction of an input."""
    shape = value.shape or ()
    if not shape or shape[-1] == 1:
        return False
    while value.producer and (kernels.shares_scale(value.producer) or value.producer.kind.endswith("QUANTIZE")):
        value = (kernels.data_inputs(value.producer))[0]
    if value.made_by("tfl.SOFTMAX", "tfl.LOG_SOFTMAX"):
        return True
    new_width = all((other.shape or ())[-1:] != shape[-1:] for other in graph.inputs)
    return len(shape) == 2 and new_width and value.made_by("tfl.FULLY_CONNECTED") is not None


def warnings_of(report: QuantizationReport) -> Iterator[str]:
    if not report.outputs:
        yield "the cost of quantization is unknown, because the model runs on no seeded inputs; give --calibration"
    for output in report.outputs:
        disagrees = output.top1_agreement is not None and output.top1_agreement < _POOR_AGREEMENT
        if disagrees if output.snr is None else output.snr < (_NEAR_TIE_SNR if disagrees else POOR_SNR):
            figures = f"{output.figures} on {report.measured_on}"
            yield f"quantization gives a poor result for {output.name!r}: {figures}. {_advice(report)}"


def check_min_snr(report: QuantizationReport, min_snr: float) -> None:
    measured = [(output.snr, output.name) for output in report.outputs if output.snr is not None]
    if not measured:
        raise ConverterError("--min-snr cannot be checked, because no float output could be measured; leave it out")
    snr, name = min(measured)
    if snr < min_snr:
        raise ConverterError(
            f"the signal-to-noise ratio of {name!r} is {snr:.1f} dB, below --min-snr {min_snr:g}. {_advice(report)}"
        )


def _advice(report: QuantizationReport) -> str:
    worst = ", ".join(repr(layer.name) for layer in report.worst_layers())
    finer = "int16x8" if report.mode == "int8" else "float16"
    mode = "" if report.mode == finer else f", or use --quantize {finer}"
    return f"Exempt the worst layers ({worst}) with --keep-float{mode}" if worst else "Try another mode"
