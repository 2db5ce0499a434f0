"""Runs the written model on chosen inputs, and holds each output against every reference."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.graph.evaluate import Unknown
from tflite_exporter.readers.tflite.description import TensorInfo
from tflite_exporter.runtime.isolation import InterpreterError
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import Signature
from tflite_exporter.verifier import compare, flow
from tflite_exporter.verifier.choose import Choice, Chooser
from tflite_exporter.verifier.head_start import HeadStart
from tflite_exporter.verifier.independent import Reference
from tflite_exporter.verifier.inner import InnerTensors
from tflite_exporter.verifier.inputs import nudged
from tflite_exporter.verifier.interpreter import Interpreter, Subject
from tflite_exporter.verifier.judge import MIN_SNR, Judge, gross_fault
from tflite_exporter.verifier.references import GraphReference, Invocation
from tflite_exporter.verifier.validate import NO_KERNEL, lacks_kernel
from tflite_exporter.verifier.verdict import Record


class Bench(NamedTuple):
    """What all signatures share."""

    subject: Subject
    interpreter: Interpreter
    reference: GraphReference
    independent: Sequence[Reference]
    head_start: HeadStart | None = None


class Trial(NamedTuple):
    call: Invocation
    results: list[Array]
    expected: list[Any]
    # The positions of the outputs that agreed with a reference.
    agreed: list[int]


class Trials:
    """Those of one signature. A mismatch is an error, and everything else goes into `records`."""

    def __init__(self, bench: Bench, signature: Signature, labels: Sequence[str], sample: list[Array] | None) -> None:
        self.bench, self.signature, self.sample = bench, signature, sample
        self.records = list(map(Record, labels))
        self.chooser = Chooser(bench.reference, signature, self._run_ahead)
        self.runs = 0

    @cached_property
    def _flow(self) -> tuple[list[flow.Dependence], set[Value]]:
        return flow.dependence(self.signature.graph, self.bench.reference.stateful)

    @property
    def dependence(self) -> list[flow.Dependence]:
        """How each output depends on the inputs."""
        return self._flow[0]

    @cached_property
    def inner(self) -> InnerTensors:
        return InnerTensors(self.bench.reference, self.bench.interpreter, self._flow[1])

    @cached_property
    def needs_second_run(self) -> bool:
        """It uses other sizes and switches, and shows whether state carries over."""
        return self.bench.reference.stateful or (self.sample is None and self.chooser.has_second_inputs)

    def nudge(self, call: Invocation) -> Invocation:
        return call._replace(inputs=nudged(call.inputs, self.chooser.roles))

    def attempt(self, second: bool) -> Trial | None:
        """A run on the sample, or on seeded inputs. The second has other sizes and switches."""
        try:
            choice = self._seeded(second) if self.sample is None else self.chooser.sampled(self.sample)
        except Unknown as reason:
            self._note([reason] * len(self.records))
            return None
        return self.run(choice)

    def run(self, choice: Choice) -> Trial | None:
        reference, independent = self.bench.reference, self.bench.independent
        expected = [result if _is_comparable(result) else _why_not(result) for result in choice.expected]
        try:
            if all(isinstance(result, Unknown) for result in expected) and not independent:
                self._note(expected)
                return None
            results = self._interpret(choice)
        except Unknown as reason:
            self._note([reason] * len(self.records))
            return None
        choice, judge = choice._replace(expected=expected), Judge(reference, choice.call)
        agreed = self._compare(choice, results, expected, judge, None)
        for other in independent:
            agreed += self._compare(choice, results, other.outputs(choice.call), judge, other)
        self.runs += 1
        reference.commit(choice.call)
        return Trial(choice.call, results, expected, sorted(set(agreed)))

    def _seeded(self, second: bool) -> Choice:
        if self._runs_ahead and not second:
            calls = list(filter(None, map(self.chooser.likeliest, (False, True)[: 1 + self.needs_second_run])))
            nudged = [] if self.bench.subject.quantized else list(map(self.nudge, calls[:1]))
            # The nudged inputs have the sizes of the first, so this order saves one resizing.
            self.bench.interpreter.run_ahead([*calls[:1], *nudged, *calls[1:]])
        head_start = self.bench.head_start
        return self.chooser.seeded(second, head_start.take(self.signature.key, second) if head_start else None)

    @property
    def _runs_ahead(self) -> bool:
        """Whether the interpreter works on another core while NumPy does."""
        return self.bench.subject.runs_ahead and not self.bench.reference.stateful

    def _run_ahead(self, call: Invocation) -> None:
        if self._runs_ahead:
            is_nudged = call.rescaled and not self.bench.subject.quantized
            self.bench.interpreter.run_ahead([call, self.nudge(call)] if is_nudged else [call])

    def _note(self, reasons: Sequence[Any]) -> None:
        for record, reason in zip(self.records, reasons, strict=True):
            record.reasons.setdefault(self.bench.reference.name, str(reason))

    def _interpret(self, choice: Choice) -> list[Array]:
        graph = self.signature.graph
        if any(value.dtype is dtypes.BFLOAT16 for value in (*graph.inputs, *graph.outputs)):
            raise Unknown("the interpreter's Python interface cannot pass bfloat16")
        # The interpreter would hand over every output, also one that is too large to compare.
        for result in choice.expected:
            if isinstance(result, np.ndarray) and not _is_comparable(result):
                raise _why_not(result)
        try:
            return self.bench.interpreter.run(choice.call)
        except InterpreterError as error:
            if lacks_kernel(error):
                raise Unknown(NO_KERNEL) from error
            if not choice.telling:
                raise Unknown(f"the inputs may not suit the model ({error}); give real ones with --sample") from error
            shapes = ", ".join(shape_text(array.shape) for array in choice.call.inputs)
            raise ConverterError(
                f"verification failed: the source runs on inputs of shape {shapes}, but the interpreter fails: {error}"
            ) from error

    def _compare(
        self, choice: Choice, results: list[Array], expected: Sequence[Any], judge: Judge, other: Reference | None
    ) -> list[int]:
        """Returns the positions of the outputs that agree. Without `other`, the reference is NumPy."""
        name = (other or self.bench.reference).name
        declared = self.bench.subject.entries[self.signature.key].outputs
        agreed = []
        for index, (record, got, wanted) in enumerate(zip(self.records, results, expected, strict=True)):
            try:
                if isinstance(wanted, Unknown):
                    raise wanted
                got = got.astype(object) if wanted.dtype.hasobject and got.dtype.kind == "S" else got
                # An app's expected outputs come from other kernels, or from the float model.
                is_noisy = self.bench.subject.quantized or (other is not None and self.bench.reference.is_quantized)
                if is_noisy and got.shape == wanted.shape and wanted.dtype.kind not in "OSU":
                    found = self._quantized_fault(record, got, wanted)
                elif other is None:
                    found = judge.fault(got, wanted, index, self.bench.reference.precision)
                    if found and self.sample is None and not choice.defined:
                        raise Unknown(f"{found}, but seeded inputs may not suit the source; give a --sample")
                else:
                    found = self._independent_fault(choice, index, got, wanted, judge, other)
                if found is None and self.sample is None and _is_blank(wanted, declared[index]):
                    raise Unknown("it is empty or all NaN on seeded inputs; give real ones with --sample")
            except Unknown as reason:
                record.reasons.setdefault(name, str(reason))
                continue
            if found is not None:
                raise self._failure(choice, index, found, other)
            agreed.append(index)
            record.agreed[name] = None
            if got.dtype == wanted.dtype or self.bench.subject.quantized:
                record.max_error = max(record.max_error, compare.relative_error(got, wanted))
        return agreed

    def _independent_fault(
        self, choice: Choice, index: int, got: Array, wanted: Array, judge: Judge, other: Reference
    ) -> str | None:
        """Such a reference has checked an output only if it agrees within the tolerance."""
        precision, centre = max(self.bench.reference.precision, other.precision), choice.expected[index]
        # A framework may compute in another float type than the file, which the reader has warned of.
        if compare.is_inexact(got) and compare.is_inexact(wanted) and got.dtype.kind != "c" != wanted.dtype.kind:
            wanted = wanted.astype(got.dtype)
        if isinstance(centre, Unknown):
            return gross_fault(got, wanted, precision.tolerance, centre)
        if compare.difference(got, wanted, precision.tolerance) is None:
            return None
        if self.sample is None and not (choice.defined and choice.telling):
            raise Unknown(f"{other.name} differs on seeded inputs whose result is not defined; give a --sample")
        try:
            if found := judge.fault(got, wanted, index, precision, centre):
                return found
        except Unknown as reason:
            raise Unknown(f"{other.name} differs, but {reason}") from None
        raise Unknown(f"{other.name} differs, though only as far as rounding explains; give other inputs with --sample")

    def _quantized_fault(self, record: Record, got: Array, wanted: Array) -> str | None:
        snr = compare.signal_to_noise(got, wanted)
        (record.snrs if snr >= MIN_SNR else record.low_snrs).append(snr)
        if snr >= MIN_SNR:
            return None
        if self.sample is None:
            raise Unknown(low_snr_reason(snr))
        return f"its signal-to-noise ratio is {snr:.1f} dB, below {MIN_SNR:g} dB"

    def _failure(self, choice: Choice, index: int, found: str, other: Reference | None) -> ConverterError:
        label = self.records[index].label
        if other is None:
            place = "" if self.bench.subject.quantized else f". {self.inner.locate(choice.call)}"
            return ConverterError(f"verification failed for output {label!r}: {found}{place}")
        agrees = self.bench.reference.name in self.records[index].agreed
        cause = ". The file agrees with the graph as read, so either that reference is wrong or the source was misread"
        return ConverterError(f"verification against {other.name} failed for output {label!r}: {found}{cause * agrees}")


def low_snr_reason(snr: float) -> str:
    return (
        f"its signal-to-noise ratio is {snr:.1f} dB on seeded inputs, so it is wrong, or was quantized for other "
        "ranges; give real inputs with --sample"
    )


def _is_comparable(result: Any) -> bool:
    return isinstance(result, np.ndarray) and result.nbytes <= compare.MAX_COMPARED_BYTES


def _why_not(result: Any) -> Unknown:
    if isinstance(result, np.ndarray):
        return Unknown(f"an output of shape {shape_text(result.shape)} is too large to compare; give a smaller --shape")
    return result if isinstance(result, Unknown) else Unknown("it is not a tensor")


def _is_blank(result: Array, declared: TensorInfo) -> bool:
    """Agreeing on such a result shows nothing, unless the output is always empty."""
    if not result.size:
        return 0 not in (declared.shape or ())
    return compare.is_inexact(result) and bool(np.isnan(result).all())
