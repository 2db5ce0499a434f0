"""Finds why a quantized model is poor, where the cause lies in the ranges that it was given and not in its layers."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.base.quantization import Range, Settings
from tflite_exporter.base.selection import plain_name
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.schema.ir.model import Model

# A range does not fit if this share of the data's span lies outside it, or if it is this many times as wide.
_MAX_CLIPPED_SHARE = 0.25
_MAX_WIDTH_FACTOR = 16


def advice_on_ranges(
    model: Model, settings: Settings, calibration: Sequence[Sample], measured: Sequence[Sample]
) -> str | None:
    """For a model with integer activations, which is poor on the user's samples `measured`."""
    given = {plain_name(name): span for name, span in settings.input_ranges.items()}
    calibrated = _input_ranges(model, calibration)
    for name, (low, high) in _input_ranges(model, measured).items():
        span = given.get(name) or calibrated.get(name)
        if span is None or low == high:
            continue
        covered = (min(high, span[1]) - max(low, span[0])) / (high - low)
        if covered > 1 - _MAX_CLIPPED_SHARE and span[1] - span[0] < _MAX_WIDTH_FACTOR * (high - low):
            continue
        mismatch = f"{name!r} from {span[0]:.3g} to {span[1]:.3g}, but the data runs from {low:.3g} to {high:.3g}"
        if name not in given:
            return f"The likely cause: the calibration data has {mismatch}; prepare both in the same way"
        flags = "--mean and --std" if settings.mean or settings.std else "the input statistics"
        return f"The likely cause: {flags} describe {mismatch}; correct them, or scale the data to match"
    if settings.default_range and not calibration:
        return "The likely cause: the default ranges do not fit the model; give --calibration"
    return None


def _input_ranges(model: Model, samples: Sequence[Sample]) -> dict[str, Range]:
    ranges: dict[str, Range] = {}
    for sample in samples:
        names = map(plain_name, model.signatures[sample.signature].input_names)
        for name, array in zip(names, sample.load(), strict=True):
            if array.dtype.kind == "f" and array.size:
                low, high = float(array.min()), float(array.max())
                known = ranges.get(name, (low, high))
                ranges[name] = min(low, known[0]), max(high, known[1])
    return ranges
