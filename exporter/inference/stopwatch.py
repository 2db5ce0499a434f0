"""Times one model. It lives in a child process that holds nothing else, so that its memory can be measured."""

from __future__ import annotations

import importlib
import time
from collections.abc import Sequence

import psutil

from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.runtime.runner import open_interpreter, resize_inputs, set_inputs
from tflite_exporter.schema.ir.dtypes import Array


class Stopwatch:
    """All times are in seconds."""

    def __init__(self, signature: SignatureInfo, inputs: Sequence[Array]) -> None:
        self._signature, self._inputs = signature, inputs
        # Neither the time nor the memory of this import is the model's.
        importlib.import_module("ai_edge_litert.interpreter")
        self._bytes_before = _resident_bytes()

    def load(self, path: str, threads: int) -> float:
        """Open the file, apply the delegate and allocate the tensors."""
        start = time.perf_counter()
        self._interpreter = open_interpreter(path, threads=threads)
        self._wrapper = self._interpreter._interpreter
        resize_inputs(self._wrapper, self._signature, [array.shape for array in self._inputs])
        self._wrapper.AllocateTensors(self._signature.subgraph)
        return time.perf_counter() - start

    def run_once(self) -> float:
        set_inputs(self._wrapper, self._signature, self._inputs)
        invoke, subgraph = self._wrapper.Invoke, self._signature.subgraph
        start = time.perf_counter()
        invoke(subgraph)
        return time.perf_counter() - start

    def run_for(self, seconds: float) -> list[float]:
        """At least one run."""
        end = time.perf_counter() + seconds
        latencies = [self.run_once()]
        while time.perf_counter() < end:
            latencies.append(self.run_once())
        return latencies

    def added_bytes(self) -> int:
        return max(_resident_bytes() - self._bytes_before, 0)


def _resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)
