"""References that share no code with the readers, and so can see their mistakes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from typing import Protocol

import numpy as np

from tflite_exporter.graph.evaluate import Unknown
from tflite_exporter.readers.oracle import Oracle, Session
from tflite_exporter.runtime.isolation import FreshlyIsolated, InterpreterError, Isolated
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.verifier.compare import Precision, precision_of
from tflite_exporter.verifier.references import Invocation
from tflite_exporter.verifier.sample import Sample

_MAX_REASON_LENGTH = 300


class Reference(Protocol):
    name: str
    precision: Precision

    def outputs(self, call: Invocation) -> Sequence[Array | Unknown]:
        """It sees every call that changes the interpreter's state, in order."""


class FrameworkReference:
    """The source's own framework. It loads the source in the background, and lives as long as `cleanup`."""

    def __init__(self, oracle: Oracle, cleanup: ExitStack) -> None:
        self.name, self.precision = oracle.name, precision_of([oracle.precision])
        self._failure: Unknown | None = None
        self._run: Callable[[str, dict[str, Array], list[str]], list[Array]]
        self._errors: type[Exception]
        if oracle.in_process:
            # A live object runs the user's code, which may raise anything.
            session = cache(oracle.start)
            self._run, self._errors = lambda *call: _run(session(), *call), Exception
        else:
            child = cleanup.enter_context((FreshlyIsolated if oracle.fresh_process else Isolated)(oracle.start))
            self._run, self._errors = lambda *call: child.call(_run, *call), InterpreterError

    def outputs(self, call: Invocation) -> Sequence[Array | Unknown]:
        """After a failure it stays silent, because its state may then differ from the interpreter's."""
        key, _, input_names, output_names = call.signature
        if self._failure is None:
            try:
                return self._run(key, dict(zip(input_names, call.inputs, strict=True)), output_names)
            except self._errors as error:
                cause = " ".join(str(error).split())[:_MAX_REASON_LENGTH]
                self._failure = Unknown(f"{self.name} cannot load or run the source ({cause})")
        return [self._failure] * len(output_names)


def _run(session: Session, signature: str, inputs: dict[str, Array], outputs: list[str]) -> list[Array]:
    results = session.run(signature, inputs, outputs)
    if len(results) != len(outputs):
        raise ValueError(f"it gives {len(results)} outputs for {len(outputs)}")
    return [np.asarray(result, object if isinstance(result, bytes) else None) for result in results]


class SampleReference:
    """The outputs that the user expects of the first call of each signature."""

    name = "the sample's outputs"

    def __init__(self, sample: Sample) -> None:
        self._pending = dict(sample.outputs)
        arrays = [array for outputs in sample.outputs.values() for array in outputs if array is not None]
        self.precision = precision_of([dtypes.FLOAT16 for array in arrays if array.dtype == np.float16])

    def outputs(self, call: Invocation) -> Sequence[Array | Unknown]:
        signature = call.signature
        given = self._pending.pop(signature.key, [None] * len(signature.output_names))
        return [
            Unknown(f"the sample has no expected {name!r}") if array is None else _expected(array, value)
            for array, name, value in zip(given, signature.output_names, signature.graph.outputs, strict=True)
        ]


def _expected(array: Array, value: Value) -> Array:
    """A quantized output is compared in real numbers, and may be given in those or in its integers."""
    if value.quantization is None:
        return _as_type(array, value.dtype)
    return value.quantization.dequantize(array) if array.dtype.kind in "iu" else _as_type(array, dtypes.FLOAT32)


def _as_type(array: Array, dtype: dtypes.DType) -> Array:
    """People save numbers in whatever type they have them, so only the values count."""
    if dtype is dtypes.STRING:
        return dtypes.as_array(array, dtype) if array.dtype.kind in "OSU" else array
    if array.dtype.kind not in ("biufc" if dtype.is_complex else "biuf"):
        return array
    converted = dtypes.as_array(array, dtype)
    return converted if dtype.is_float or dtype.is_complex or np.array_equal(converted, array) else array
