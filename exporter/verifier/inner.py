"""Compares inner tensors, by their names: to find where a wrong model departs, and where the outputs say little."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tflite_exporter.graph.evaluate import Unknown
from tflite_exporter.runtime.isolation import InterpreterError
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.verifier import compare
from tflite_exporter.verifier.interpreter import Interpreter
from tflite_exporter.verifier.judge import INNER, Judge
from tflite_exporter.verifier.liveliness import Response, response
from tflite_exporter.verifier.references import GraphReference, Invocation

# The interpreter keeps all of its tensors or none, so a model that computes more than this is not looked into.
_MAX_COMPUTED_BYTES = 2**30
_MAX_KEPT_BYTES = 2**27
_MAX_LATEST_BYTES = 2**24


class InnerTensors:
    def __init__(self, reference: GraphReference, interpreter: Interpreter, computed: Collection[Value]) -> None:
        """`computed` are the tensors that depend on the inputs. Weights may have their names, but another layout."""
        self._reference, self._interpreter, self._computed = reference, interpreter, computed

    def locate(self, call: Invocation) -> str:
        """A sentence that names the first source node whose tensor in the file has other content."""
        wanted = self._record(call, _MAX_KEPT_BYTES)
        (tensors,) = self._read([call], wanted)
        for value, array in wanted.items():
            if value in tensors and compare.difference(tensors[value], array, self._reference.precision.tolerance):
                return f"The first that differs is {value.producer}"
        return "No inner tensor that could be compared by its name, without the XNNPACK delegate, differs"

    def lively(self, call: Invocation, nudged: Invocation, names_hold: bool) -> set[Value]:
        """Those of the last float tensors that agree with the source, and that respond to the inputs.

        `names_hold` if a tensor of the file has the content of the source's tensor of that name, as in our files.
        Then a difference is an error.
        """
        wanted = {v: array for v, array in self._record(call, _MAX_LATEST_BYTES).items() if array.dtype.kind == "f"}
        tensors, others = self._read([call, nudged], wanted)
        pairs = [
            (v, _unclamped(tensors[v], array), array)
            for v, array in wanted.items()
            if v in tensors and tensors[v].shape == array.shape
        ]
        tolerance = self._reference.precision.tolerance
        wrong = next((pair for pair in pairs if _has_other_values(pair[1], pair[2], tolerance)), None)
        if wrong and names_hold:
            self._fail_unless_rounding(call, *wrong)
        lively = set()
        for value, got, array in pairs:
            # A signal may fade through the layers of an untrained model, and still be exact.
            size = compare.typical_size(array)
            gain = np.float64(1 / size if 0 < size < compare.SMALLEST_TYPICAL else 1)
            agrees = not compare.differing(got * gain, array * gain, tolerance).any()
            if agrees and value in others and response(got * gain, others[value] * gain, tolerance) is Response.LIVELY:
                lively.add(value)
        return lively

    def _fail_unless_rounding(self, call: Invocation, value: Value, got: Array, wanted: Array) -> None:
        judge = Judge(self._reference, call, value)
        try:
            found = judge.fault(got.astype(wanted.dtype), wanted, INNER, self._reference.precision)
        except Unknown:
            return
        if found:
            raise ConverterError(
                f"verification failed inside the model, where the outputs hide it, at {value.producer}: {found}"
            )

    def _record(self, call: Invocation, limit: int) -> dict[Value, Array]:
        """The last tensors that the source computes, up to `limit` bytes, in their order."""
        kept: dict[Value, Array] = {}
        names: Counter[str] = Counter()
        total = held = 0

        def record(node: Node, results: list[Any]) -> list[Any]:
            nonlocal total, held
            for value, result in zip(node.outputs, results, strict=True):
                names[value.name] += 1
                if value in self._computed and isinstance(result, np.ndarray) and not result.dtype.hasobject:
                    total += result.nbytes
                    if value not in kept and result.nbytes <= limit:
                        kept[value] = result
                        held += result.nbytes
            while held > limit:
                held -= kept.pop(next(iter(kept))).nbytes
            return results

        self._reference.trace(call, record)
        # A name that occurs twice, as in a function that is called twice, identifies nothing.
        unique = {value: array for value, array in kept.items() if value.name and names[value.name] == 1}
        return unique if total <= _MAX_COMPUTED_BYTES else {}

    def _read(self, calls: Sequence[Invocation], values: Collection[Value]) -> list[dict[Value, Array]]:
        """The file's tensors after each call. There are none after a call that fails without XNNPACK."""
        by_name = {value.name: value for value in values}
        found: list[dict[Value, Array]] = [{} for _ in calls]
        if by_name:
            with self._interpreter.keeping_tensors() as interpreter:
                for tensors, call in zip(found, calls, strict=True):
                    try:
                        tensors.update((by_name[n], x) for n, x in interpreter.tensors(call, list(by_name)).items())
                    except InterpreterError:
                        break
        return found


def _unclamped(got: Array, wanted: Array) -> Array:
    """The runtime's own kernels give the largest finite float for infinity."""
    if got.dtype != np.float32:
        return got
    return np.where((np.abs(got) == np.finfo(np.float32).max) & (got != wanted), np.copysign(np.inf, got), got)


def _has_other_values(got: Array, wanted: Array, tolerance: float) -> bool:
    """In any order, because the file may keep a tensor in another layout."""
    return bool(compare.differing(np.sort(got, axis=None), np.sort(wanted, axis=None), tolerance).any())
