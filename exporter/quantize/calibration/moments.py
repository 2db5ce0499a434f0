"""The mean and covariance of the inputs of dense layers. They are kept on disk, and read one layer at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tflite_exporter.base.progress import report_progress
from tflite_exporter.base.scratch import writing_scratch_files
from tflite_exporter.quantize.calibration.probe import Probe, ProbeFile, write_probe
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.runtime.pool import Pooled
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model

# Covariances are kept only within this many neighbouring columns, which bounds their memory.
_SPAN = 4096
# Inputs are added to the files whenever so many elements are waiting.
_WAITING_BUDGET = 2**25


class Moments(NamedTuple):
    """Those of one tensor's rows."""

    path: str
    rows: int
    mean: Array

    def spans(self) -> Iterator[slice]:
        width = len(self.mean)
        return (slice(start, min(start + _SPAN, width)) for start in range(0, width, _SPAN))

    def scatter(self, span: slice) -> Array:
        """The sum of the outer products of the rows less their mean."""
        scatter: Array = np.load(self._file(span))
        return scatter

    def with_rows(self, rows: Array) -> Moments:
        """Updates the files. Each part is taken about its own mean, so that a large mean costs no precision."""
        mean, total = rows.mean(0, dtype=np.float64), self.rows + len(rows)
        drift = (mean - self.mean) * np.sqrt(self.rows * len(rows) / total)
        centred = np.concatenate([rows - mean.astype(np.float32), drift[None].astype(np.float32)])
        for span in self.spans():
            scatter = centred[:, span].T @ centred[:, span]
            with writing_scratch_files():
                np.save(self._file(span), scatter + self.scatter(span) if self.rows else scatter)
        return Moments(self.path, total, self.mean + (mean - self.mean) * len(rows) / total)

    def _file(self, span: slice) -> str:
        return f"{self.path}.{span.start}.npy"


def gather_moments(
    model: Model, layers: Iterable[Node], samples: Sequence[Sample], path: str, xnnpack: bool
) -> dict[Value, Moments]:
    """For the first input of each of these layers that the samples reach. The files' names start with `path`."""
    widths = {node.inputs[0]: int(node.inputs[1].dims[1]) for node in layers if node.inputs[0].constant is None}
    if not widths:
        return {}
    watched = {value: number for number, value in enumerate(widths)}
    empty = [Moments(f"{path}.{watched[value]}", 0, np.zeros(width)) for value, width in widths.items()]
    with Pooled(_Gatherer, write_probe(model, watched, path, xnnpack), empty) as gatherer:
        for done, sample in enumerate(samples):
            report_progress("Gathering covariances", done, len(samples))
            gatherer.call(_Gatherer.observe, sample)
        found = gatherer.call(_Gatherer.results)
    return {value: moments for value, moments in zip(widths, found, strict=True) if moments.rows}


class _Gatherer:
    """Lives in the interpreter's process."""

    def __init__(self, file: ProbeFile, moments: list[Moments]) -> None:
        self._probe = Probe(file)
        self._moments = moments
        self._waiting: dict[int, list[Array]] = {}
        self._waiting_size = 0

    def observe(self, sample: Sample) -> None:
        for number, x in self._probe.tensors(sample.signature, sample.load()):
            if x.size and np.isfinite(x).all():
                self._waiting.setdefault(number, []).append(x.reshape(-1, len(self._moments[number].mean)).copy())
                self._waiting_size += x.size
            if self._waiting_size > _WAITING_BUDGET:
                self._flush()

    def results(self) -> list[Moments]:
        self._flush()
        return self._moments

    def _flush(self) -> None:
        while self._waiting:
            number, parts = self._waiting.popitem()
            self._moments[number] = self._moments[number].with_rows(np.concatenate(parts))
        self._waiting_size = 0
