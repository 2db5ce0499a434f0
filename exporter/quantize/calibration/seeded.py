"""Made-up inputs, to measure a quantization that has no calibration data."""

from __future__ import annotations

import numpy as np

from tflite_exporter.base.quantization import Range, Settings
from tflite_exporter.base.selection import plain_name
from tflite_exporter.quantize.affine import span_of
from tflite_exporter.quantize.calibration.probe import entries_of
from tflite_exporter.quantize.calibration.samples import Sample, store_sample
from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.verifier.flow import Role
from tflite_exporter.verifier.inputs import RECIPES, seeded_inputs
from tflite_exporter.verifier.shapes import candidate_shapes

_COUNT = 4


def seeded_samples(model: Model, settings: Settings, float_path: str, path: str) -> list[Sample]:
    """A few for each signature that runs on any."""
    samples = []
    for index, entry in enumerate(entries_of(float_path)):
        with Isolated(Runner, float_path, settings.xnnpack) as runner:
            calls = _calls(model.signatures[index], entry, settings, runner)
        samples += [store_sample(path, index, "seeded inputs", inputs) for inputs in calls]
    return samples


def _calls(
    signature: Signature, entry: SignatureInfo, settings: Settings, runner: Isolated[Runner]
) -> list[list[Array]]:
    values = signature.graph.inputs
    given = {plain_name(name): span for name, span in settings.input_ranges.items()}
    spans = [given.get(plain_name(n)) or _learnt_span(v) for n, v in zip(signature.input_names, values, strict=True)]
    roles = [Role()] * len(values)
    rng = np.random.default_rng(0)
    for shapes in candidate_shapes(values):
        for recipe in RECIPES:
            calls = [
                [
                    rng.uniform(*span, x.shape).astype(np.float32) if span and value.dtype is FLOAT32 else x
                    for x, span, value in zip(
                        seeded_inputs(values, roles, shapes, recipe, seed), spans, values, strict=True
                    )
                ]
                for seed in range(_COUNT)
            ]
            if all(_suits(runner, entry, inputs) for inputs in calls):
                return calls
    return []


def _learnt_span(value: Value) -> Range | None:
    stored = (node.output for node, _ in value.uses if node.kind == "QUANTIZE")
    return next((span_of(x.quantization, x.dtype) for x in stored if x.quantization), None)


def _suits(runner: Isolated[Runner], entry: SignatureInfo, inputs: list[Array]) -> bool:
    try:
        results = runner.call(Runner.run, entry, inputs)
    except InterpreterError:
        return False
    return not any(result.dtype.kind == "f" and np.isnan(result).any() for result in results)
