"""References: what computes the source's outputs, for the written model to be compared with."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple, Protocol

from tflite_exporter.graph.evaluate import Evaluator, Observer, OutOfTime, Unknown
from tflite_exporter.operators.core.registry import has_effect
from tflite_exporter.readers.oracle import Oracle, Session
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import all_graphs
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.verifier.compare import RoundingNoise, precision_of

EVALUATION_SECONDS = 60.0


class Invocation(NamedTuple):
    signature: Signature
    inputs: Sequence[Array]


class Reference(Protocol):
    """One that shares no code with the readers, and so can see their mistakes."""

    name: str

    def outputs(self, call: Invocation) -> Sequence[Array | Unknown]:
        """It sees every call that the interpreter makes, in order."""


class OracleReference:
    """A framework in a child process, which lives as long as `cleanup`."""

    def __init__(self, oracle: Oracle, cleanup: ExitStack) -> None:
        self.name = oracle.name
        self._session = cleanup.enter_context(Isolated(oracle.start))

    def outputs(self, call: Invocation) -> Sequence[Array | Unknown]:
        key, _, input_names, output_names = call.signature
        try:
            return self._session.call(_run, key, dict(zip(input_names, call.inputs, strict=True)), output_names)
        except InterpreterError as error:
            return [Unknown(f"{self.name} cannot run the source: {error}")] * len(output_names)


def _run(session: Session, signature: str, inputs: dict[str, Array], outputs: list[str]) -> Sequence[Array]:
    return session.run(signature, inputs, outputs)


class GraphReference:
    """NumPy on the graph as read. It alone can choose inputs, locate a fault and judge rounding.

    Each evaluation starts afresh and replays `history`, so a failed or noisy one leaves no trace.
    """

    def __init__(self, source: Model) -> None:
        self._initializer = source.initializer
        nodes = [node for graph in all_graphs(signature.graph for signature in source.signatures) for node in graph]
        self.stateful = any(has_effect(node) for node in nodes if not node.subgraphs())
        self.tolerance, self._noise = precision_of({value.dtype for node in nodes for value in node.outputs})
        self.history: list[Invocation] = []

    def evaluate(self, call: Invocation, observer: Observer | None = None, observe_history: bool = False) -> list[Any]:
        evaluator = Evaluator(self._initializer, EVALUATION_SECONDS)
        for earlier in self.history:
            evaluator.observer = observer if observe_history else None
            evaluator.run(earlier.signature.graph, earlier.inputs)
        evaluator.observer = observer
        return evaluator.run(call.signature.graph, call.inputs)

    def commit(self, call: Invocation) -> None:
        """The interpreter has made this call too."""
        if self.stateful:
            self.history.append(call)

    def under_noise(self, call: Invocation, pair: int) -> list[list[Any]]:
        """Two runs in which everything is rounded a little differently. A failed run gives None for each output."""
        runs: list[list[Any]] = []
        for trial in (2 * pair, 2 * pair + 1):
            noise = RoundingNoise(self._noise, trial)
            try:
                runs.append(self.evaluate(call._replace(inputs=list(map(noise.disturb, call.inputs))), noise, True))
            except (ConverterError, OutOfTime):
                runs.append([None] * len(call.signature.output_names))
        return runs
