"""The written model in the interpreter, addressed by the source's signatures."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np

from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.runtime.background import PARALLEL_FROM_BYTES
from tflite_exporter.runtime.isolation import DEFAULT_SECONDS, InterpreterError, Isolated
from tflite_exporter.runtime.runner import LITERT, Runner, prepared, threads_for
from tflite_exporter.runtime.weight_cache import WeightCacheRunner
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.verifier.references import Invocation

_MAX_KEPT_CALLS = 6


class Subject(NamedTuple):
    """The file under test, and how to run it."""

    path: str
    # The file's signatures by the source's keys, with inputs and outputs in the source's order.
    entries: Mapping[str, SignatureInfo]
    package: str = LITERT
    xnnpack: bool = True
    quantized: bool = False
    # Whether its tensors are named as we name them: each after the source's tensor with the same content.
    names_hold: bool = True
    # Whether it is run on inputs while NumPy has yet to accept them.
    runs_ahead: bool = False
    # The file in which XNNPACK keeps its packed weights, if not in memory.
    weight_cache: str | None = None


class WeightCacheError(Exception):
    """A run with a weight cache has failed, which need not be the model's fault."""


def suits_running_ahead(model: Model, path: str) -> bool:
    """For a model as it is written: it is large, and no inputs can start a loop or an allocation without bounds."""
    shapes = (value.shape for node in model.nodes() for value in node.outputs)
    return (
        os.path.getsize(path) >= PARALLEL_FROM_BYTES
        and all(shape is not None and is_static(shape[1:]) for shape in shapes)
        and not any(node.subgraphs() for node in model.nodes())
    )


class Interpreter(ExitStack):
    """It starts in the background. After a failure it starts again, and replays `history`, a list that grows."""

    def __init__(self, subject: Subject, history: Sequence[Invocation], keep_tensors: bool = False) -> None:
        super().__init__()
        self._subject, self._history, self._keep_tensors = subject, history, keep_tensors
        self._runner = self._start(prepares=subject.runs_ahead and not keep_tensors)
        self._is_current = not history
        # The calls that are running ahead, and the latest that have done so, with their results.
        self._running: Sequence[Invocation] = ()
        self._finished: deque[tuple[Invocation, list[Array]]] = deque(maxlen=_MAX_KEPT_CALLS)

    def run_ahead(self, calls: Sequence[Invocation]) -> None:
        """Start calls of one signature that `run` will probably be asked for. The model must have no state.

        Nothing has shown yet that the inputs suit the model, so a failure is left for `run` to meet again.
        """
        known = [*self._running, *(call for call, _ in self._finished)]
        calls = [call for call in calls if not any(_is_same(call, other) for other in known)]
        if calls:
            self._collect()
        if calls and self._is_current:
            entry = self._subject.entries[calls[0].signature.key]
            try:
                self._runner.send(Runner.run_each, (entry, list(map(self._fed, calls))), {})
                self._running = calls
            except InterpreterError:
                self._is_current = False

    def run(self, call: Invocation, seconds: float = DEFAULT_SECONDS) -> list[Array]:
        self._collect()
        for other, results in self._finished:
            if _is_same(call, other):
                return results
        try:
            if not self._is_current:
                self.close()
                self._runner, self._is_current = self._start(), True
                for earlier in self._history:
                    self._invoke(earlier)
            self._runner.seconds = seconds
            return self._invoke(call)
        except InterpreterError as error:
            self._is_current = False
            if self._subject.weight_cache:
                raise WeightCacheError from error
            raise

    def keeping_tensors(self) -> Interpreter:
        """Another one in the same state, without XNNPACK, whose `tensors` can be read."""
        return Interpreter(self._subject._replace(xnnpack=False, weight_cache=None), self._history, keep_tensors=True)

    def tensors(self, call: Invocation, names: Sequence[str]) -> dict[str, Array]:
        """Make the call, and read those of these tensors that the file has. Outputs also go by the source's names."""
        outputs = zip(call.signature.graph.outputs, self.run(call), strict=True)
        tensors = self._runner.call(Runner.tensors, self._subject.entries[call.signature.key].subgraph, set(names))
        return tensors | {value.name: array for value, array in outputs if value.name in names}

    def _collect(self) -> None:
        running, self._running = self._running, ()
        try:
            self._finished.extend(zip(running, self._runner.receive() if running else (), strict=True))
        except InterpreterError:
            self._is_current = False

    def _invoke(self, call: Invocation) -> list[Array]:
        return self._runner.call(Runner.run_real, self._subject.entries[call.signature.key], self._fed(call))

    def _fed(self, call: Invocation) -> list[Array]:
        """The integers of a quantized input of the source stand for real numbers, which the file may take otherwise."""
        entry, inputs = self._subject.entries[call.signature.key], list(call.inputs)
        for position, (value, info) in enumerate(zip(call.signature.graph.inputs, entry.inputs, strict=False)):
            if value.quantization and all(value.quantization.scales) and (info.scale or "float" in info.dtype):
                inputs[position] = value.quantization.dequantize(inputs[position])
        return inputs

    def _start(self, prepares: bool = False) -> Isolated[Runner]:
        """With `prepares`, XNNPACK packs the weights while the first inputs are being made."""
        path, entries, package, xnnpack = self._subject[:4]
        threads = threads_for(path) if self._subject.runs_ahead and xnnpack else 1
        make: Callable[[], Runner] = partial(Runner, path, xnnpack, self._keep_tensors, package, threads)
        if self._subject.weight_cache:
            make = partial(WeightCacheRunner, path, self._subject.weight_cache, threads)
        return self.enter_context(Isolated(prepared, make, list(entries.values())[:1] if prepares else []))


def _is_same(call: Invocation, other: Invocation) -> bool:
    return other.signature is call.signature and all(map(np.array_equal, other.inputs, call.inputs))
