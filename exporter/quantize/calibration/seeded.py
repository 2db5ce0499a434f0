"""Made-up inputs, to measure a quantization that has no calibration data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tflite_exporter.base.quantization import Range, Settings
from tflite_exporter.base.selection import plain_name
from tflite_exporter.quantize.affine import span_of
from tflite_exporter.quantize.calibration.probe import entries_of
from tflite_exporter.quantize.calibration.samples import Sample, store_sample
from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.pool import Pooled
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.verifier.flow import Role
from tflite_exporter.verifier.inputs import RECIPES, seeded_inputs
from tflite_exporter.verifier.shapes import candidate_shapes

_COUNT = 4
SEEDED = "seeded inputs"


class Seeded(NamedTuple):
    samples: list[Sample]
    # The float model's, if one new interpreter has run just these samples.
    outputs: list[list[Array]] | None


def seeded_samples(model: Model, settings: Settings, float_path: str, path: str) -> Seeded:
    """A few for each signature that runs on any."""
    samples, outputs = [], None
    for index, entry in enumerate(entries_of(float_path)):
        with Pooled(Runner, float_path, settings.xnnpack) as runner:
            for attempt, calls in enumerate(_calls(model.signatures[index], settings)):
                if found := _outputs(runner, entry, calls):
                    samples += [store_sample(path, index, SEEDED, inputs) for inputs in calls]
                    outputs = None if index or attempt else found
                    break
    return Seeded(samples, outputs)


def likeliest_samples(model: Model, settings: Settings, path: str) -> list[Sample]:
    """Those that `seeded_samples` tries first, for the first signature."""
    calls = next(_calls(model.signatures[0], settings), [])
    return [store_sample(path, 0, SEEDED, inputs) for inputs in calls]


def has_nan(outputs: Iterable[Array]) -> bool:
    return any(result.dtype.kind == "f" and np.isnan(result).any() for result in outputs)


def _calls(signature: Signature, settings: Settings) -> Iterator[list[list[Array]]]:
    """The inputs to try, best first."""
    values = signature.graph.inputs
    given = {plain_name(name): span for name, span in settings.input_ranges.items()}
    spans = [given.get(plain_name(n)) or _learnt_span(v) for n, v in zip(signature.input_names, values, strict=True)]
    roles = [Role()] * len(values)
    rng = np.random.default_rng(0)
    for shapes in candidate_shapes(values):
        for recipe in RECIPES:
            yield [
                [
                    rng.uniform(*span, x.shape).astype(np.float32) if span and value.dtype is FLOAT32 else x
                    for x, span, value in zip(
                        seeded_inputs(values, roles, shapes, recipe, seed), spans, values, strict=True
                    )
                ]
                for seed in range(_COUNT)
            ]


def _learnt_span(value: Value) -> Range | None:
    stored = (node.output for node, _ in value.uses if node.kind == "QUANTIZE")
    return next((span_of(x.quantization, x.dtype) for x in stored if x.quantization), None)


def _outputs(runner: Isolated[Runner], entry: SignatureInfo, calls: list[list[Array]]) -> list[list[Array]] | None:
    """None if the model fails on any of the calls, or gives NaN."""
    outputs = []
    for inputs in calls:
        try:
            outputs.append(runner.call(Runner.run_real, entry, inputs))
        except InterpreterError:
            return None
        if has_nan(outputs[-1]):
            return None
    return outputs
