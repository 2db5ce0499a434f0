"""Runs probes of the float model and the quantized one side by side. It lives in the interpreter's process."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tflite_exporter.quantize.affine import span_of
from tflite_exporter.quantize.calibration.probe import Probe, ProbeFile
from tflite_exporter.quantize.calibration.samples import Sample
from tflite_exporter.quantize.evaluation.measure import Tally, tally
from tflite_exporter.runtime.runner import to_stored
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Quantization


class Form(NamedTuple):
    """How the quantized model holds a tensor."""

    quantization: Quantization | None
    gain: Array | None
    saturates: bool

    def compare(self, exact: Array, got: Array) -> Tally:
        gain = 1 if self.gain is None else self.gain
        if self.quantization is not None:
            if self.saturates:
                low, high = span_of(self.quantization, dtypes.from_numpy(got.dtype))
                exact = exact.clip(low / gain, high / gain)
            got = self.quantization.dequantize(got)
            if self.gain is not None:
                got /= self.gain
        return tally(exact, np.asarray(got), is_output=False)


class Probes(NamedTuple):
    """The same section of both models. They watch the tensors that `forms` has, by number."""

    exact: ProbeFile
    quantized: ProbeFile
    forms: Mapping[int, Form]


class Comparer:
    def __init__(self, samples: Sequence[Sample], others: Sequence[Sample], threads: int, is_cut: bool) -> None:
        """Only the float model runs on the `others`."""
        self._threads, self._is_cut = threads, is_cut
        self._signatures = [sample.signature for sample in (*samples, *others)]
        # For each sample, what the next section of the float model takes, and that of the quantized one.
        self._exact = [sample.load() for sample in (*samples, *others)]
        self._quantized = self._exact[: len(samples)]
        self._tallies: dict[int, Tally] = {}

    def compare(self, files: Probes) -> None:
        """Run the next section."""
        if self._is_cut and not all(array.size for arrays in (*self._exact, *self._quantized) for array in arrays):
            raise ValueError("some kernels treat an empty input otherwise than an empty inner tensor")
        exact_probe, probe = Probe(files.exact, self._threads), Probe(files.quantized, self._threads)
        for at, entry in enumerate(self._signatures):
            wanted = exact_probe.tensors(entry, self._exact[at])
            if at < len(self._quantized):
                found = probe.tensors(entry, to_stored(files.quantized.entries[entry].info, self._quantized[at]))
                # Once the two take different branches, or leave a loop at different times, nothing is comparable.
                pairs = itertools.takewhile(lambda pair: pair[0][0] == pair[1][0], zip(wanted, found, strict=False))
                for (number, exact), (_, got) in pairs:
                    total = self._tallies.get(number, Tally())
                    self._tallies[number] = total.plus(files.forms[number].compare(exact, got))
                self._quantized[at] = probe.outputs()
            self._exact[at] = exact_probe.outputs()

    def tallies(self) -> dict[int, Tally]:
        return self._tallies

    def float_outputs(self) -> list[list[Array]]:
        """After the last section."""
        return self._exact
