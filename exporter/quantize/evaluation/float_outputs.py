"""What the float model gives on the samples, kept for all the quantized models that are compared with it."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.quantize.calibration.probe import are_few_enough, entries_of
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.runtime.pool import Pooled
from tflite_exporter.runtime.runner import LITERT, Runner, threads_for
from tflite_exporter.schema.ir.dtypes import Array


class FloatOutputs:
    def __init__(self, path: str, xnnpack: bool) -> None:
        self.path, self.xnnpack = path, xnnpack
        # By the whole list, because a model with state gives what the earlier samples have led to.
        self._kept: dict[tuple[Sample, ...], list[list[Array]] | None] = {}

    def keep(self, samples: Sequence[Sample], outputs: list[list[Array]]) -> None:
        """`outputs` come from a new interpreter that has run just these samples."""
        self._kept[tuple(samples)] = outputs if are_few_enough(outputs) else None

    def of(self, samples: Sequence[Sample]) -> list[list[Array]] | None:
        """For each sample, or None if they are too large to keep."""
        if tuple(samples) not in self._kept:
            self._kept[tuple(samples)] = self._run(samples)
        return self._kept[tuple(samples)]

    def _run(self, samples: Sequence[Sample]) -> list[list[Array]] | None:
        entries, outputs = entries_of(self.path), []
        threads = threads_for(self.path) if self.xnnpack else 1
        with Pooled(Runner, self.path, self.xnnpack, False, LITERT, threads) as runner:
            for sample in samples:
                outputs.append(runner.call(Runner.run_real, entries[sample.signature], sample.load()))
                if not are_few_enough(outputs[-1:] * len(samples)):
                    return None
        return outputs
