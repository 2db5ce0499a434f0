"""Runs the written model and the source on the same inputs, and compares."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial

from tflite_exporter.base.scratch import scratch_folder
from tflite_exporter.readers.oracle import NoOracle, Oracle
from tflite_exporter.runtime.runner import LITERT
from tflite_exporter.runtime.weight_cache import WEIGHT_CACHE_FROM_BYTES
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.verifier.flow import Dependence
from tflite_exporter.verifier.head_start import HeadStart
from tflite_exporter.verifier.independent import FrameworkReference, Reference, SampleReference
from tflite_exporter.verifier.interpreter import Interpreter, Subject, WeightCacheError
from tflite_exporter.verifier.original import Original, OriginalReference
from tflite_exporter.verifier.references import GraphReference
from tflite_exporter.verifier.sample import Sample
from tflite_exporter.verifier.search import bring_to_life
from tflite_exporter.verifier.trials import Bench, Trial, Trials
from tflite_exporter.verifier.verdict import Verification, output_labels, summarise

# LiteRT's XNNPACK takes quadratic time to prepare a wide graph, which beyond this is longer than the whole conversion.
_MAX_NODES_WITH_XNNPACK = 50_000


def verify_model(
    source: Model,
    subject: Subject,
    sample: Sample,
    oracle: Oracle | NoOracle,
    original: Original | None = None,
    head_start: HeadStart | None = None,
) -> Verification:
    """A mismatch with any reference is a `ConverterError`. `original` is the file of a .tflite source."""
    if subject.package == LITERT and sum(1 for _ in source.nodes()) > _MAX_NODES_WITH_XNNPACK:
        subject = subject._replace(xnnpack=False)
    if original and subject.xnnpack and not original.runs_with_xnnpack():
        subject = subject._replace(xnnpack=False)
    verify = partial(_verify, source, sample, oracle, original, head_start)
    if subject.package == LITERT and subject.xnnpack and os.path.getsize(subject.path) >= WEIGHT_CACHE_FROM_BYTES:
        # Only a pass counts. Any other verdict is left to the interpreter.
        with scratch_folder() as folder, suppress(ConverterError, WeightCacheError):
            verification = verify(subject._replace(weight_cache=os.path.join(folder, "packed weights")))
            if verification.status == "passed":
                return verification
    return verify(subject)


def _verify(
    source: Model,
    sample: Sample,
    oracle: Oracle | NoOracle,
    original: Original | None,
    head_start: HeadStart | None,
    subject: Subject,
) -> Verification:
    with ExitStack() as cleanup:
        reference = (
            OriginalReference(source, original, subject.xnnpack, cleanup) if original else GraphReference(source)
        )
        interpreter = cleanup.enter_context(Interpreter(subject, reference.history))
        independent: list[Reference] = [FrameworkReference(oracle, cleanup)] if isinstance(oracle, Oracle) else []
        if any(array is not None for outputs in sample.outputs.values() for array in outputs):
            independent.append(SampleReference(sample))
        bench = Bench(subject, interpreter, reference, independent, head_start)
        made: dict[Trials, list[Trial]] = {
            Trials(bench, signature, output_labels(source, signature), sample.inputs.get(signature.key)): []
            for signature in source.signatures
        }
        for second in (False, True):
            for trials, runs in made.items():
                if second and not (trials.needs_second_run and any(r.agreed for t in made for r in t.records)):
                    continue
                runs += filter(None, [trials.attempt(second)])
        for trials, runs in made.items():
            if runs and trials.sample is None:
                bring_to_life(trials, runs)
    verification = summarise(
        [record for trials in made for record in trials.records],
        sum(trials.runs for trials in made),
        reference,
        [other.name for other in independent],
        ("the sample" if sample.inputs else "seeded inputs") + ", without XNNPACK" * (not subject.xnnpack),
        oracle.reason if isinstance(oracle, NoOracle) else "",
    )
    warnings = [*sample.warnings, *(warning for trials in made for warning in _warnings(trials))]
    return verification._replace(warnings=tuple(warnings))


def _warnings(trials: Trials) -> Iterator[str]:
    for record, dependence in zip(trials.records, trials.dependence, strict=True):
        if dependence is Dependence.NONE and trials.signature.graph.inputs:
            yield (
                f"output {record.label!r} depends on no input; "
                "unless it is meant to be constant, check how the source was exported"
            )
