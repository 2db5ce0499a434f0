"""Turns measurements into figures for each output, and into a verdict."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.evaluation.interval import snr_interval
from tflite_exporter.quantize.evaluation.measure import Tally, decibels
from tflite_exporter.quantize.report import POOR_SNR, OutputError, QuantizationReport
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.graph import Graph, Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.verifier.judge import MIN_SNR
from tflite_exporter.verifier.verdict import Verification, output_labels, status_of

_POOR_AGREEMENT = 0.9
# Above this, a classifier changes its choice only where classes were all but tied.
_NEAR_TIE_SNR = 30.0
# A refinement is dropped only if that cuts the noise by this factor, and helps on more samples than chance would.
_CLEAR_GAIN = 1.25
# Below this, in decibels, an output is noise.
_NOISE_SNR = 3.0
_MIN_EQUAL_INTEGERS = 0.5


class Measurement(NamedTuple):
    """The quantized file against the float model, on one set of inputs."""

    inputs: str
    outputs: Sequence[OutputError]
    is_users_data: bool
    # What to change if the result is poor.
    advice: str


def output_errors(model: Model, samples: Sequence[Sample], tallies: Sequence[Sequence[Tally]]) -> list[OutputError]:
    errors = []
    for (index, position), parts in _by_output(samples, tallies).items():
        total = functools.reduce(Tally.plus, parts)
        signature = model.signatures[index]
        value = signature.graph.outputs[position]
        real = value.dtype.is_float or value.dtype.is_complex
        chooses = total.rows and (not real or _is_classifier(value, signature.graph))
        errors.append(
            OutputError(
                output_labels(model, signature)[position],
                decibels(total.relative_noise) if real else None,
                total.agreeing / total.rows if chooses else None,
                total.max_error / total.max_size if total.max_size else 0.0,
                snr_interval(parts),
            )
        )
    return errors


def worst_noise(samples: Sequence[Sample], tallies: Sequence[Sequence[Tally]]) -> float:
    """Relative to the signal, at the noisiest output of real numbers."""
    totals = (functools.reduce(Tally.plus, parts) for parts in _by_output(samples, tallies).values())
    return max((total.relative_noise for total in totals), default=0.0)


def least_snr(tests: Iterable[Iterable[OutputError]]) -> float:
    return min((output.snr for outputs in tests for output in outputs if output.snr is not None), default=math.inf)


def estimate(unseen: OutputError, seen: OutputError, folds: int) -> OutputError:
    """From the folds' figure, and the file's own on samples that it has learnt from. That counts alone if it is worse.

    Cross-validated models have learnt from less than the file. To make up for that, the file's own noise has the
    weight of one fold.
    """
    if (seen.snr or 0, seen.top1_agreement or 0) < (unseen.snr or 0, unseen.top1_agreement or 0):
        return seen
    if folds < 2 or unseen.snr is None or seen.snr is None:
        return unseen
    snr = decibels(((folds - 1) * 10 ** (-unseen.snr / 10) + 10 ** (-seen.snr / 10)) / folds)
    interval, rise = unseen.snr_interval, snr - unseen.snr
    return unseen._replace(
        snr=snr, snr_interval=interval and (round(interval[0] + rise, 2), round(interval[1] + rise, 2))
    )


def is_clearly_better(
    samples: Sequence[Sample], new: Sequence[Sequence[Tally]], old: Sequence[Sequence[Tally]]
) -> bool:
    """Each output counts in proportion to its own signal."""
    totals = {key: functools.reduce(Tally.plus, parts) for key, parts in _by_output(samples, old).items()}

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


def _by_output(samples: Sequence[Sample], tallies: Sequence[Sequence[Tally]]) -> dict[tuple[int, int], list[Tally]]:
    parts: dict[tuple[int, int], list[Tally]] = {}
    for sample, found in zip(samples, tallies, strict=True):
        for position, part in enumerate(found):
            parts.setdefault((sample.signature, position), []).append(part)
    return {key: parts[key] for key in sorted(parts)}


def origin_of(value: Value) -> Value:
    """The tensor whose elements this one only passes on."""
    while value.producer and (kernels.shares_scale(value.producer) or value.producer.kind.endswith("QUANTIZE")):
        value = (kernels.data_inputs(value.producer))[0]
    return value


def _is_classifier(value: Value, graph: Graph) -> bool:
    """Probabilities, or a row of scores that is not a reconstruction of an input."""
    shape = value.shape or ()
    if not shape or shape[-1] == 1:
        return False
    value = origin_of(value)
    if value.made_by("tfl.SOFTMAX", "tfl.LOG_SOFTMAX"):
        return True
    new_width = all((other.shape or ())[-1:] != shape[-1:] for other in graph.inputs)
    return len(shape) == 2 and new_width and value.made_by("tfl.FULLY_CONNECTED") is not None


def is_poor(output: OutputError) -> bool:
    disagrees = output.top1_agreement is not None and output.top1_agreement < _POOR_AGREEMENT
    return disagrees if output.snr is None else output.snr < (_NEAR_TIE_SNR if disagrees else POOR_SNR)


def warnings_of(measurements: Sequence[Measurement]) -> Iterator[str]:
    if not any(measurement.outputs for measurement in measurements):
        yield "the cost of quantization is unknown, because the model runs on no seeded inputs; give --calibration"
    for inputs, outputs, _, advice in measurements:
        for output in filter(is_poor, outputs):
            yield f"quantization gives a poor result for {output.name!r}: {output.figures} on {inputs}. {advice}"


def check_snr(measurements: Sequence[Measurement], min_snr: float | None) -> None:
    """Fail if an output is below `min_snr`. Without one, fail if the result is noise on the user's own data."""
    if min_snr is not None and not any(x.snr is not None for found in measurements for x in found.outputs):
        raise ConverterError("--min-snr cannot be checked, because no float output could be measured; leave it out")
    for inputs, outputs, is_users_data, advice in measurements:
        measured = sorted((output.snr, output.name) for output in outputs if output.snr is not None)
        if not measured:
            continue
        snr, name = measured[0]
        figure = f"the signal-to-noise ratio of {name!r} is {snr:.1f} dB"
        if min_snr is not None and snr < min_snr:
            raise ConverterError(f"{figure}, below --min-snr {min_snr:g}. {advice}")
        if min_snr is None and is_users_data and measured[-1][0] < _NOISE_SNR:
            raise ConverterError(
                f"the quantized model gives noise: on {inputs}, {figure}. {advice}. "
                f"To write it all the same, give --min-snr {math.floor(snr) - 1}"
            )


def verdict_on(measurements: Sequence[Measurement], of_float_model: Verification, model: Model) -> Verification:
    """That on the quantized file. An output is checked if the float model's was, and the file stays close to that."""
    if of_float_model.status == "skipped":
        return of_float_model
    outputs = [output for measurement in measurements for output in measurement.outputs]
    labels = [label for signature in model.signatures for label in output_labels(model, signature)]
    measured = {output.name for output in outputs}
    reasons = {
        name: "the quantized file was not run for it; give --calibration" for name in labels if name not in measured
    }
    for measurement in measurements:
        for output in measurement.outputs:
            far = output.top1_agreement is not None and output.top1_agreement < _MIN_EQUAL_INTEGERS
            if far if output.snr is None else output.snr < MIN_SNR:
                reasons[output.name] = (
                    f"quantized, it is far from the float model: {output.figures} on {measurement.inputs}"
                )
    reasons.update(of_float_model.not_checked)
    inputs = " and ".join(measurement.inputs for measurement in measurements)
    return of_float_model._replace(
        status=status_of(labels, reasons),
        max_error=max((output.max_error for output in outputs), default=0.0),
        compared=f"the quantized file against the float model, on {inputs}; in float, {of_float_model.compared}",
        not_checked=reasons,
        snr=min((output.snr for output in outputs if output.snr is not None), default=None),
    )


def advice_on_layers(report: QuantizationReport) -> str:
    if report.mix is not None:
        return (
            "A mix stops at --min-snr, or where it can go no further: integer inputs and outputs add noise of their "
            "own, and --integer-only allows only the int16 kernels that the runtime has. "
            "Leave out --io-type or --integer-only, or change --min-snr"
        )
    worst = ", ".join(repr(layer.name) for layer in report.worst_layers())
    finer = "int16x8" if report.mode == "int8" else "float16"
    mode = "" if report.mode == finer else f", or use --quantize {finer}"
    mode += ", or give --mixed and --min-snr with the figure that you need" if report.mode == "int8" else ""
    return f"Exempt the worst layers ({worst}) with --keep-float{mode}" if worst else "Try another mode"
