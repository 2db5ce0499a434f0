"""Finds inputs on which a comparison shows something."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.graph.evaluate import OutOfTime, Unknown
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Signature
from tflite_exporter.verifier.compare import is_inexact
from tflite_exporter.verifier.inputs import RECIPES, candidate_shapes, seeded_inputs
from tflite_exporter.verifier.references import GraphReference, Invocation

# A model may give NaN or nothing on any made-up input, so the search for better ones is short.
_MAX_POOR_TRIES = 3


class Choice(NamedTuple):
    """`telling` inputs are known to suit the model, so an interpreter that fails on them is at fault."""

    call: Invocation
    expected: list[Any]
    telling: bool


def choose_call(reference: GraphReference, signature: Signature, sample: list[Array] | None, second: bool) -> Choice:
    """The sample, or else the first seeded inputs that the source accepts, and that give neither NaN nor nothing."""
    if sample is not None:
        try:
            return _try(reference, Invocation(signature, sample))[0]
        except ConverterError as error:
            raise ConverterError(f"the source itself fails on the sample: {error}") from error
    inputs = signature.graph.inputs
    poor: list[Choice] = []
    problem = "they are too large to make up"
    for shapes in candidate_shapes(inputs, second):
        for recipe in RECIPES if inputs else RECIPES[:1]:
            try:
                choice, emptied = _try(
                    reference, Invocation(signature, seeded_inputs(inputs, shapes, recipe, int(second)))
                )
            except ConverterError as error:
                problem = str(error)
                continue
            if not emptied and not any(map(_is_poor, choice.expected)):
                return choice
            poor.append(choice._replace(telling=False))
            if len(poor) == _MAX_POOR_TRIES:
                return poor[0]
            if emptied:
                break
    if not poor:
        raise Unknown(f"no seeded inputs suit the model ({problem}); give real ones with --sample")
    return poor[0]


def _try(reference: GraphReference, call: Invocation) -> tuple[Choice, bool]:
    """Also returns whether a float tensor on the way was empty, which XNNPACK may not take."""
    emptied = False

    def watch(node: Node, results: list[Any]) -> list[Any]:
        nonlocal emptied
        emptied = emptied or (bool(results) and _is_empty_float(results[0]))
        return results

    try:
        expected = reference.evaluate(call, watch)
    except OutOfTime as loop:
        raise Unknown(f"the loop {loop} runs for too long in NumPy") from None
    # What NumPy cannot evaluate has not shown that it accepts these inputs.
    return Choice(call, expected, not any(isinstance(result, Unknown) for result in expected)), emptied


def _is_empty_float(result: Any) -> bool:
    return isinstance(result, np.ndarray) and not result.size and is_inexact(result)


def _is_poor(result: Any) -> bool:
    return isinstance(result, np.ndarray) and (not result.size or (is_inexact(result) and bool(np.isnan(result).any())))
