"""What the outputs of a run hold, in a few figures."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tflite_exporter.inference.run import Run
from tflite_exporter.reports.result import plain
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import Array

_SHOWN_VALUES = 10


def summary_dict(result: Run) -> dict[str, Any]:
    """What `run --json` prints."""
    outputs = [
        {"name": name, "dtype": dtypes.from_numpy(array.dtype).name, "shape": list(array.shape), **_figures(array)}
        for name, array in result.outputs.items()
    ]
    predictions = plain(result.predictions)
    for guess in (guess for prediction in predictions for guess in prediction["guesses"]):
        guess["score"] = _finite(guess["score"])
        guess["box"] = guess["box"] and list(map(_finite, guess["box"]))
    return {"outputs": outputs, "predictions": predictions, "warnings": list(result.warnings)}


def summary_text(array: Array) -> list[str]:
    """A line with the type and the range, and one with the first values."""
    line, figures = f"{dtypes.from_numpy(array.dtype)}{shape_text(array.shape)}", _figures(array)
    if array.size > 1 and figures["min"] is not None:
        low, high, mean = (_value_text(figures[key]) for key in ("min", "max", "mean"))
        line += f", from {low} to {high}, mean {mean}"
        if array.size == array.shape[-1] and not figures["not_finite"]:
            line += f", largest at index {array.argmax()}"
    line += f", {figures['not_finite']} NaN or infinite" if figures["not_finite"] else ""
    values = " ".join(map(_value_text, array.ravel()[:_SHOWN_VALUES].tolist()))
    return [line, values + " ..." * (array.size > _SHOWN_VALUES)] if array.size else [line]


def _figures(array: Array) -> dict[str, Any]:
    """The range and mean of the finite values. Text and complex numbers have no range."""
    finite = array[np.isfinite(array)] if array.dtype.kind in "biufc" else array
    figures: dict[str, Any] = {"min": None, "max": None, "mean": None, "not_finite": array.size - finite.size}
    if array.dtype.kind in "biuf" and finite.size:
        figures.update(min=finite.min().item(), max=finite.max().item(), mean=float(finite.mean(dtype=np.float64)))
    return figures


def _value_text(value: Any) -> str:
    if isinstance(value, bytes):
        return repr(value.decode(errors="backslashreplace"))
    return f"{value:.4g}" if isinstance(value, float | complex) else str(value)


def _finite(number: float) -> float | None:
    """JSON has neither NaN nor infinity."""
    return number if math.isfinite(number) else None
