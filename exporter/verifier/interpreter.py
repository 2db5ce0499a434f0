"""The written model in the interpreter, addressed by the source's signatures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.runtime.isolation import DEFAULT_SECONDS, InterpreterError, Isolated
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.verifier.references import Invocation

LITERT = "ai_edge_litert"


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


class Interpreter(ExitStack):
    """It starts in the background. After a failure it starts again, and replays `history`, a list that grows."""

    def __init__(self, subject: Subject, history: Sequence[Invocation], keep_tensors: bool = False) -> None:
        super().__init__()
        self._subject, self._history, self._keep_tensors = subject, history, keep_tensors
        self._runner = self._start()
        self._is_current = not history

    def run(self, call: Invocation, seconds: float = DEFAULT_SECONDS) -> list[Array]:
        try:
            if not self._is_current:
                self.close()
                self._runner, self._is_current = self._start(), True
                for earlier in self._history:
                    self._invoke(earlier)
            self._runner.seconds = seconds
            return self._invoke(call)
        except InterpreterError:
            self._is_current = False
            raise

    def keeping_tensors(self) -> Interpreter:
        """Another one in the same state, without XNNPACK, whose `tensors` can be read."""
        return Interpreter(self._subject._replace(xnnpack=False), self._history, keep_tensors=True)

    def tensors(self, call: Invocation, names: Sequence[str]) -> dict[str, Array]:
        """Make the call, and read those of these tensors that the file has. Outputs also go by the source's names."""
        outputs = zip(call.signature.graph.outputs, self.run(call), strict=True)
        tensors = self._runner.call(Runner.tensors, self._subject.entries[call.signature.key].subgraph, set(names))
        return tensors | {value.name: array for value, array in outputs if value.name in names}

    def _invoke(self, call: Invocation) -> list[Array]:
        """The integers of a quantized input of the source stand for real numbers, which the file may take otherwise."""
        entry, inputs = self._subject.entries[call.signature.key], list(call.inputs)
        for position, (value, info) in enumerate(zip(call.signature.graph.inputs, entry.inputs, strict=False)):
            if value.quantization and all(value.quantization.scales) and (info.scale or "float" in info.dtype):
                inputs[position] = value.quantization.dequantize(inputs[position])
        return self._runner.call(Runner.run_real, entry, inputs)

    def _start(self) -> Isolated[Runner]:
        path, _, package, xnnpack = self._subject[:4]
        return self.enter_context(Isolated(Runner, path, xnnpack, self._keep_tensors, package))
