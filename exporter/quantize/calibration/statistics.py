"""What the float model's tensors hold on the calibration data, gathered in bounded memory."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.base.progress import report_progress
from tflite_exporter.base.quantization import Settings
from tflite_exporter.operators.composites.lstm import CELL_STATE, LSTM
from tflite_exporter.operators.core.builtin import Product, product_of
from tflite_exporter.quantize.calibration.lstm_insides import Lstm
from tflite_exporter.quantize.calibration.moments import Moments, gather_moments
from tflite_exporter.quantize.calibration.observer import Extremes, Gathered, Observer
from tflite_exporter.quantize.calibration.probe import gives_outputs
from tflite_exporter.quantize.calibration.row_files import StoredRows
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.calibration.summaries import worth_summarizing, write_summarizing_probe
from tflite_exporter.quantize.kernels import ACTIVATION_TYPES
from tflite_exporter.quantize.patches import PatchShape, patch_shape_of
from tflite_exporter.runtime.isolation import InterpreterError
from tflite_exporter.runtime.pool import Pooled
from tflite_exporter.runtime.turns import Steps, in_turns, side_by_side, step
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model


class Spread(NamedTuple):
    """A tensor's values. Its channels are the last axis, or are all one if the size of that is unknown."""

    lows: Array
    highs: Array
    # A random choice of the `seen` rows of channels that were seen.
    rows: Array
    seen: int
    # The least of the maxima along the last axis, for a tensor that a softmax reads.
    least_peak: float


class Statistics(NamedTuple):
    spreads: Mapping[Value, Spread] = {}
    # A random choice of what each layer multiplies by its weights.
    patches: Mapping[Node, Array] = {}
    # Of all that dense layers multiply by their weights. Rounding to int4 needs more than a random choice.
    moments: Mapping[Value, Moments] = {}


class Observed(NamedTuple):
    """What one part of the samples gives. Its rows and patches are still in the file at `path`."""

    path: str
    extremes: Mapping[Value, Extremes]
    rows: Mapping[Value, StoredRows]
    patches: Mapping[Node, StoredRows]
    moments: Mapping[Value, Moments]
    # For each sample, if all were held out and the probe could give them.
    outputs: list[list[Array]] | None


def observe(
    model: Model,
    parts: Sequence[Sequence[Sample]],
    held_out: Sequence[Sample],
    settings: Settings,
    path: str,
    total: int,
) -> list[Observed]:
    """Runs each part of the samples. Each part gets its share of the memory that a `total` of samples have.

    Samples that are `held_out` give no patches. Only modes with integer activations gather ranges.
    """
    made = [v for graph in model.graphs() for v in (*graph.inputs, *(v for node in graph for v in node.outputs))]
    layers = [(node, window) for node in model.nodes() if (window := patch_shape_of(node))]
    layers = [(node, window) for node, window in layers if node.inputs[0].dtype is FLOAT32]
    made = [value for value in made if value.dtype is FLOAT32 and value.role is None]
    lstms = [node for node in model.nodes() if node.op == LSTM and settings.mode == "int8"]
    values = [*made, *(node.inputs[CELL_STATE] for node in lstms)] if settings.mode in ACTIVATION_TYPES else []
    watched = {v: number for number, v in enumerate(dict.fromkeys([*values, *(n.inputs[0] for n, _ in layers)]))}
    tensors = [(_channels(value), any(node.kind == "SOFTMAX" for node, _ in value.uses)) for value in values]
    windows = [(watched[node.inputs[0]], window) for node, window in layers]
    insides = [Lstm.of(node, watched, factors) for factors, node in enumerate(lstms, len(watched))]
    for node, lstm in zip(lstms, insides, strict=True):
        layers.append((node, PatchShape(lstm.weights.shape[1])))
        windows.append((lstm.factors, layers[-1][1]))
    summarized = {
        v: number for number, v in enumerate(worth_summarizing(model, set(values)), len(watched) + len(lstms))
    }
    summaries = {number: watched[value] for value, number in summarized.items()}
    shown = {value: number for value, number in watched.items() if value.role is None}
    probe = write_summarizing_probe(model, shown, summarized, path, settings.xnnpack)
    half = _middle(parts)

    def gather(positions: range) -> Steps[list[Gathered]]:
        gathered = []
        for position in positions:
            samples = parts[position]
            keeps_outputs = gives_outputs(model) and samples == held_out
            share = len(samples) / total
            with Pooled(Observer, probe, tensors, summaries, windows, insides, share, keeps_outputs) as observer:
                for done, sample in enumerate(samples):
                    # The second half advances with the first.
                    if position < half:
                        report_progress("Calibrating", done, len(samples))
                    try:
                        arguments = sample, sample not in held_out, (done + 1) / len(samples)
                        yield from step(observer, Observer.observe, *arguments)
                    except InterpreterError as error:
                        raise ConverterError(f"{sample.origin}: the float model cannot run on it: {error}") from error
                gathered.append((yield from step(observer, Observer.results, f"{path}.rows.{position}")))
        return gathered

    first, second = gather(range(half)), gather(range(half, len(parts)))
    halves = side_by_side(first, second, path) if len(parts) > 1 else in_turns(first)
    dense = [node for node, _ in layers if settings.mode == "int4" and product_of(node) is Product.DENSE]
    return [
        Observed(
            found.path,
            {values[number]: extremes for number, extremes in found.extremes.items()},
            {values[number]: rows for number, rows in found.rows.items()},
            {layers[number][0]: rows for number, rows in found.patches.items()},
            gather_moments(model, dense, [x for x in part if x not in held_out], path, settings.xnnpack),
            found.outputs,
        )
        for part, found in zip(parts, itertools.chain(*halves), strict=True)
    ]


def _middle(parts: Sequence[Sequence[Sample]]) -> int:
    """How many of the parts hold about half of all samples."""
    totals = list(itertools.accumulate(map(len, parts)))
    return 1 + min(range(len(parts)), key=lambda at: abs(2 * totals[at] - totals[-1]))


def _channels(value: Value) -> int:
    return value.shape[-1] if value.shape and isinstance(value.shape[-1], int) and value.shape[-1] else 1
