"""Runs the written model and the source on the same inputs, and compares."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.graph.evaluate import Unknown
from tflite_exporter.readers.tflite.description import SignatureInfo, TensorInfo
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import is_static, shape_text
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.verifier import compare
from tflite_exporter.verifier.choose import choose_call
from tflite_exporter.verifier.inputs import sample_inputs
from tflite_exporter.verifier.locate import locate
from tflite_exporter.verifier.references import GraphReference, Invocation, Reference
from tflite_exporter.verifier.validate import lacks_kernel

# If rounding has to explain more than this share of an output, the run proves nothing about it.
_MAX_EXCUSED_SHARE = 0.25
_NOISY_PAIRS = 3
# XNNPACK takes quadratic time to prepare a wide graph, which beyond this is longer than the whole conversion.
_MAX_NODES_WITH_XNNPACK = 50_000
# Below this, in decibels, a quantized file does not count as computing what its source does.
_MIN_SNR = 10.0


class Verification(NamedTuple):
    """`status` is `passed`, `partly checked`, `not checked` or `skipped`. A mismatch is an error instead."""

    status: str
    runs: int = 0
    # The largest difference in any output, relative to that output's largest magnitude.
    max_error: float = 0.0
    compared: str = ""
    # The reason for each output that was not compared.
    not_checked: Mapping[str, str] = {}
    # For a quantized file, the lowest signal-to-noise ratio of any output, in decibels.
    snr: float | None = None
    warnings: tuple[str, ...] = ()


def verify_model(
    source: Model,
    path: str,
    entries: Sequence[SignatureInfo],
    sample: Mapping[str, Array] | None = None,
    quantized: bool = False,
    package: str = "ai_edge_litert",
    xnnpack: bool = True,
    references: Sequence[Reference] = (),
) -> Verification:
    """`entries` are the file's signatures, with inputs and outputs in the source's order."""
    xnnpack = xnnpack and sum(1 for _ in source.nodes()) <= _MAX_NODES_WITH_XNNPACK
    with Isolated(Runner, path, xnnpack, False, package) as runner:
        verifier = _Verifier(source, path, entries, runner, quantized, references)
        samples = [sample_inputs(sample, signature) if sample is not None else None for signature in source.signatures]
        if sample is not None and all(inputs is None for inputs in samples):
            names = dict.fromkeys(name for signature in source.signatures for name in signature.input_names)
            raise ConverterError(
                f"the sample has the arrays {', '.join(sample) or 'none'}, but the inputs are {', '.join(names)}; "
                "save one array under each input's name"
            )
        for second in (False, True):
            for signature, inputs in zip(source.signatures, samples, strict=True):
                verifier.check(signature, inputs, second)
    return verifier.summary(
        ("the sample" if sample is not None else "seeded inputs") + ", without XNNPACK" * (not xnnpack)
    )


class _Verifier:
    def __init__(
        self,
        source: Model,
        path: str,
        entries: Sequence[SignatureInfo],
        runner: Isolated[Runner],
        quantized: bool,
        references: Sequence[Reference],
    ) -> None:
        self._snr = math.inf if quantized else None
        self._source = source
        self._path = path
        self._entries = {signature.key: entry for signature, entry in zip(source.signatures, entries, strict=True)}
        self._runner = runner
        self._reference = GraphReference(source)
        self._independent = references
        self._runs = 0
        self._max_error = 0.0
        self._checked: set[str] = set()
        self._reasons: dict[str, str] = {}

    def check(self, signature: Signature, sample: list[Array] | None, second: bool) -> None:
        """The second round uses other sizes and switches, and shows whether state carries over."""
        inputs = signature.graph.inputs
        fixed = sample is not None or all(is_static(v.shape) and v.dtype is not dtypes.BOOL for v in inputs)
        if second and ((fixed and not self._reference.stateful) or not self._checked):
            return
        try:
            call, expected, telling = choose_call(self._reference, signature, sample, second)
            if all(isinstance(result, Unknown) for result in expected) and not self._independent:
                self._compare(call, expected, expected, sample is not None)
                return
            results = self._run(call, telling)
            self._compare(call, results, expected, sample is not None)
            for other in self._independent:
                self._compare(call, results, other.outputs(call), sample is not None, other)
            self._runs += 1
            self._reference.commit(call)
        except Unknown as reason:
            for label in self._labels(signature):
                self._reasons.setdefault(label, str(reason))

    def summary(self, inputs: str) -> Verification:
        missed = {label: reason for label, reason in self._reasons.items() if label not in self._checked}
        status = "not checked" if not self._checked else "partly checked" if missed else "passed"
        names = [f"a NumPy evaluation of {self._source.origin}", *(other.name for other in self._independent)]
        compared = f"the interpreter against {' and '.join(names)}, on {inputs}"
        return Verification(status, self._runs, self._max_error, compared, missed, self._snr if self._runs else None)

    def _labels(self, signature: Signature) -> list[str]:
        prefix = f"{signature.key}/" if len(self._source.signatures) > 1 else ""
        return [prefix + name for name in signature.output_names]

    def _run(self, call: Invocation, telling: bool) -> list[Any]:
        if any(
            value.dtype is dtypes.BFLOAT16 for value in (*call.signature.graph.inputs, *call.signature.graph.outputs)
        ):
            raise Unknown("the interpreter's Python interface cannot pass bfloat16")
        try:
            results: list[Any] = self._runner.call(Runner.run_real, self._entries[call.signature.key], call.inputs)
        except InterpreterError as error:
            if lacks_kernel(error):
                raise Unknown("the interpreter has no kernel for the model's custom or Flex operators") from error
            if not telling:
                raise Unknown(f"the inputs may not suit the model ({error}); give real ones with --sample") from error
            shapes = ", ".join(shape_text(array.shape) for array in call.inputs)
            raise ConverterError(
                f"verification failed: the source runs on inputs of shape {shapes}, but the interpreter fails: {error}"
            ) from error
        return results

    def _compare(
        self,
        call: Invocation,
        results: list[Any],
        expected: Sequence[Any],
        sampled: bool,
        other: Reference | None = None,
    ) -> None:
        noisy = cache(partial(self._reference.under_noise, call))
        for index, (label, got, wanted) in enumerate(zip(self._labels(call.signature), results, expected, strict=True)):
            try:
                if not isinstance(wanted, np.ndarray):
                    raise wanted if isinstance(wanted, Unknown) else Unknown("it is not a tensor")
                got = got.astype(object) if wanted.dtype.hasobject else got
                if self._snr is not None and got.shape == wanted.shape and not wanted.dtype.hasobject:
                    found = self._quantized_fault(got, wanted, sampled)
                else:
                    found = self._fault(got, wanted, index, noisy)
                if (
                    found is None
                    and not sampled
                    and _is_blank(wanted, self._entries[call.signature.key].outputs[index])
                ):
                    raise Unknown("it is empty or all NaN on seeded inputs; give real ones with --sample")
            except Unknown as reason:
                self._reasons.setdefault(label, str(reason))
                continue
            if found is not None and other is not None:
                raise ConverterError(f"verification against {other.name} failed for output {label!r}: {found}")
            if found is not None:
                place = "" if self._snr is not None else ". " + locate(self._reference, call, self._path, self._entries)
                raise ConverterError(f"verification failed for output {label!r}: {found}{place}")
            self._checked.add(label)
            self._max_error = max(self._max_error, compare.relative_error(got, wanted))

    def _fault(self, got: Array, wanted: Array, index: int, noisy: Callable[[int], list[list[Any]]]) -> str | None:
        tolerance = self._reference.tolerance
        found = compare.difference(got, wanted, tolerance)
        if found is None:
            return None
        runs: list[Any] = []
        for pair in range(_NOISY_PAIRS):
            runs += [results[index] for results in noisy(pair)]
            if compare.explained_by_rounding(got, wanted, runs, tolerance):
                break
        else:
            return found
        if got.shape != wanted.shape or compare.differing(got, wanted, tolerance).mean() > _MAX_EXCUSED_SHARE:
            raise Unknown("rounding alone changes it on these inputs; give others with --sample")
        return None

    def _quantized_fault(self, got: Array, wanted: Array, sampled: bool) -> str | None:
        snr = compare.signal_to_noise(got, wanted)
        self._snr = min(snr, math.inf if self._snr is None else self._snr)
        if snr >= _MIN_SNR:
            return None
        if not sampled:
            raise Unknown("seeded inputs may lie outside the ranges it was quantized for; give real ones with --sample")
        return f"its signal-to-noise ratio is {snr:.1f} dB, below {_MIN_SNR:g} dB"


def _is_blank(result: Array, declared: TensorInfo) -> bool:
    """Agreeing on such a result shows nothing, unless the output is always empty."""
    if not result.size:
        return 0 not in (declared.shape or ())
    return compare.is_inexact(result) and bool(np.isnan(result).all())
