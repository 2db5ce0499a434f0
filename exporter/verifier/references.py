"""The reference that is always there: NumPy on the graph as read."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tflite_exporter.graph.evaluate import Evaluator, Observer, OutOfTime
from tflite_exporter.operators.core.registry import has_effect
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node, Value, all_graphs
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.verifier.compare import RoundingNoise, precision_of

EVALUATION_SECONDS = 60.0


class Invocation(NamedTuple):
    signature: Signature
    inputs: Sequence[Array]
    # The positions of inputs that were made up at another scale. Whole numbers in them stand for any real data.
    rescaled: Sequence[int] = ()


class GraphReference:
    """NumPy on the graph as read. It alone can choose inputs, locate a fault and judge rounding.

    Each evaluation starts afresh and replays `history`, so a failed or noisy one leaves no trace.
    """

    name = "NumPy"
    # Whether it can see a mistake of the reader.
    is_independent = False

    def __init__(self, source: Model) -> None:
        self.phrase = f"a NumPy evaluation of {source.origin}"
        self._initializer = source.initializer
        nodes = [node for graph in all_graphs(signature.graph for signature in source.signatures) for node in graph]
        self.stateful = any(has_effect(node) for node in nodes if not node.subgraphs())
        self.precision = precision_of({value.dtype for node in nodes for value in node.outputs})
        # Only a .tflite source can be.
        self.is_quantized = any(value.quantization for node in nodes for value in node.inputs if source.stored)
        self._has_tables = any(node.op == "tf.LookupTableFindV2" for node in nodes)
        self.history: list[Invocation] = []

    def evaluate(
        self,
        call: Invocation,
        observer: Observer | None = None,
        seconds: float = EVALUATION_SECONDS,
        history_observer: Observer | None = None,
    ) -> list[Any]:
        evaluator = Evaluator(self._initializer, seconds) if self.stateful else self._initialized.fork(seconds)
        evaluator.observer = history_observer
        for earlier in self.history:
            evaluator.run(earlier.signature.graph, earlier.inputs)
        evaluator.observer = observer
        return evaluator.run(call.signature.graph, call.inputs)

    def checks_inputs(self, signature: Signature) -> bool:
        """Whether it rejects all inputs for which the source has no defined result."""
        return True

    def trace(self, call: Invocation, observer: Observer) -> None:
        """Show the observer the results of each node."""
        self.evaluate(call, observer)

    @cached_property
    def _initialized(self) -> Evaluator:
        return Evaluator(self._initializer, EVALUATION_SECONDS)

    @cached_property
    def table_keys(self) -> list[Any]:
        return self._initialized.table_keys() if self._has_tables else []

    def commit(self, call: Invocation) -> None:
        """The interpreter has made this call too."""
        if self.stateful:
            self.history.append(call)

    def under_noise(self, call: Invocation, size: float, trial: int, inner: Value | None = None) -> list[Any]:
        """The outputs and then `inner`, all rounded a little differently. A failed run gives None for each."""
        noise = RoundingNoise(size, trial)
        kept = None

        def disturb(node: Node, results: list[Any]) -> list[Any]:
            nonlocal kept
            results = noise(node, results)
            if inner is not None and inner.producer is node:
                kept = results[node.outputs.index(inner)]
            return results

        try:
            noisy = call._replace(inputs=[noise.disturb(x, at in call.rescaled) for at, x in enumerate(call.inputs)])
            return [*self.evaluate(noisy, disturb, history_observer=noise), kept]
        except (ConverterError, OutOfTime):
            return [None] * (len(call.signature.output_names) + 1)
