"""Finds seeded inputs on which a finished file runs, knowing nothing but their types and shapes."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator

from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.runtime.isolation import DEFAULT_SECONDS, NO_ANSWER, InterpreterError, Isolated
from tflite_exporter.runtime.runner import TOO_LARGE, Runner
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import fresh_shape, is_static
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.limits import MAX_EVALUATED_BYTES
from tflite_exporter.verifier.flow import Role
from tflite_exporter.verifier.inputs import RECIPES, seeded_inputs
from tflite_exporter.verifier.shapes import Shapes, candidate_shapes
from tflite_exporter.verifier.validate import lacks_kernel


@contextlib.contextmanager
def seeded_run(
    path: str, signature: SignatureInfo, xnnpack: bool = True, seconds: float = DEFAULT_SECONDS
) -> Iterator[tuple[Isolated[Runner], list[Array]]]:
    """An interpreter that has just run the signature, and its inputs. If none suit, the first error is raised."""
    values = [Value(dtypes.from_name(info.dtype), fresh_shape(info.shape)) for info in signature.inputs]
    errors = []
    for shapes in _shapes_to_try(values):
        for recipe in RECIPES:
            inputs = seeded_inputs(values, [Role()] * len(values), shapes, recipe, seed=0)
            # A failure may leave an interpreter unusable, so each attempt has its own.
            with Isolated(Runner, path, xnnpack) as runner:
                runner.seconds, shapes_suit = seconds, False
                try:
                    runner.call(Runner.allocate, signature, shapes)
                    shapes_suit = True
                    runner.call(Runner.run, signature, inputs)
                except InterpreterError as error:
                    if lacks_kernel(error) or str(error).startswith((NO_ANSWER, TOO_LARGE)):
                        raise
                    errors.append(error)
                    if shapes_suit:
                        continue
                    break
                yield runner, inputs
                return
    raise errors[0] if errors else InterpreterError(f"{TOO_LARGE}: its inputs would not fit in memory")


def _shapes_to_try(values: list[Value]) -> Iterator[Shapes]:
    if not all(is_static(value.shape) for value in values):
        yield from candidate_shapes(values)
        return
    shapes = [tuple(map(int, value.dims)) for value in values]
    size = sum(math.prod(shape) * value.dtype.itemsize for shape, value in zip(shapes, values, strict=True))
    if size <= MAX_EVALUATED_BYTES:
        yield shapes
