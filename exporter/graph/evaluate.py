"""Runs a graph of TensorFlow operators with NumPy."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tflite_exporter.graph.in_place import spare_operand
from tflite_exporter.graph.memory import MemoryBudget, byte_count
from tflite_exporter.operators.core import registry
from tflite_exporter.operators.core.inference import run_kernel
from tflite_exporter.operators.tf.control.calls import CALLS
from tflite_exporter.schema.errors import Unsupported, at_node
from tflite_exporter.schema.ir.graph import Graph, Node, Value

# It sees each node's results, and returns those that the evaluation goes on with.
Observer: TypeAlias = Callable[[Node, list[Any]], list[Any]]
_CONDITIONALS = ("tf.If", "tf.StatelessIf", "tf.Case", "tf.StatelessCase")


class Unknown(Exception):
    """Stands for a result that cannot be computed, such as a random one. Its text is the reason."""


class OutOfTime(Exception):
    pass


class _Step:
    """What is the same each time that a node is evaluated."""

    def __init__(self, node: Node, last_reads: Sequence[Value]) -> None:
        self.node = node
        # The inputs that no later node needs.
        self.last_reads = last_reads
        self.operator = registry.find(node.op)
        self.types = [value.dtype for value in node.outputs]
        self.has_subgraphs = bool(node.subgraphs())


def _steps_of(graph: Graph) -> list[_Step]:
    steps, read_later = [], set(graph.outputs)
    for node in reversed(list(graph)):
        last_reads = {value for value in node.inputs if value.constant is None and value not in read_later}
        read_later |= last_reads
        steps.append(_Step(node, tuple(last_reads)))
    return steps[::-1]


class Evaluator:
    """Variables and tables keep their state from one `run` to the next."""

    def __init__(self, initializer: Graph | None = None, seconds: float = float("inf")) -> None:
        """A loop that runs for more than `seconds` raises `OutOfTime`."""
        self._state: dict[Any, Any] = {}
        self._spoiled: Unknown | None = None
        self.observer: Observer | None = None
        self._memory = MemoryBudget()
        self._steps: dict[Graph, list[_Step]] = {}
        self._deadline = time.monotonic() + seconds
        if initializer is not None:
            self.run(initializer, [])

    def fork(self, seconds: float) -> Evaluator:
        """One that starts from this state, with time of its own. Tables are shared, so it must not change them."""
        other = Evaluator(None, seconds)
        other._state, other._spoiled, other._memory = dict(self._state), self._spoiled, self._memory.copy()
        other._steps = self._steps
        return other

    def run(self, graph: Graph, inputs: Sequence[Any]) -> list[Any]:
        """Each result is an array or an `Unknown`. Inputs that TensorFlow would reject raise a `ConverterError`."""
        for value, given in zip(graph.inputs, inputs, strict=True):
            self._memory.note_given(value, given)
        with np.errstate(all="ignore"):
            return self._run(graph, inputs)

    def _run(self, graph: Graph, inputs: Sequence[Any]) -> list[Any]:
        if graph not in self._steps:
            self._steps[graph] = _steps_of(graph)
        live: dict[Value, Any] = dict(zip(graph.inputs, inputs, strict=True))
        held_outside = self._memory.held
        try:
            for step in self._steps[graph]:
                self._take(step, live)
            return self._read(graph.outputs, live)
        finally:
            self._memory.held = held_outside

    def _take(self, step: _Step, live: dict[Value, Any]) -> None:
        memory, inputs = self._memory, self._read(step.node.inputs, live)
        for value in step.last_reads:
            freed = byte_count(live.pop(value))
            if value.producer is not None:
                memory.held -= freed
        for value, result in zip(step.node.outputs, self._evaluate(step, inputs), strict=True):
            if value.uses:
                live[value] = result
                memory.held += byte_count(result)

    def _read(self, values: Sequence[Value], live: dict[Value, Any]) -> list[Any]:
        arrays = []
        for value in values:
            if value.constant is None:
                arrays.append(live[value])
            else:
                arrays.append(value.constant.array)
                self._memory.note_given(value, arrays[-1])
        return arrays

    def table_keys(self) -> list[Any]:
        """Those of all lookup tables that are filled."""
        return [key for entries in self._state.values() if isinstance(entries, dict) for key in entries]

    def _evaluate(self, step: _Step, inputs: list[Any]) -> list[Any]:
        node = step.node
        if node.op in CALLS:
            return self._run(node.attrs["f"], inputs)
        try:
            results = self._compute(step, inputs)
        except (Unknown, Unsupported) as reason:
            unknown = reason if isinstance(reason, Unknown) else Unknown(f"{node}: {reason}")
            if registry.has_effect(node):
                self._spoiled = self._spoiled or unknown
            return [unknown.with_traceback(None)] * len(node.outputs)
        except OutOfTime:
            raise
        except Exception as error:
            raise at_node(node, error) from error
        return self.observer(node, results) if self.observer else results

    def _compute(self, step: _Step, inputs: list[Any]) -> list[Any]:
        node, operator = step.node, step.operator
        if operator is None or operator.kernel is None:
            random = "Random" in node.kind or node.kind in ("Multinomial", "TruncatedNormal")
            raise Unknown(f"{node} is random" if random else f"{node} has no NumPy kernel")
        if not node.outputs and not registry.has_effect(node):
            return []
        # The branch that is taken need not read every input.
        _raise_first_unknown(inputs[:1] if node.op in _CONDITIONALS else inputs)
        if self._spoiled and operator.signature is not None and operator.signature.stateful:
            raise self._spoiled
        result_bytes = self._memory.check(operator, node, [] if step.has_subgraphs else inputs)
        attrs = {name: self._callable(attr) for name, attr in node.attrs.items()} if step.has_subgraphs else node.attrs
        if "state" in operator.kernel.keywords.names:
            attrs = {**attrs, "state": self._state}
        elif "out" in operator.kernel.keywords.names:
            attrs = {**attrs, "out": spare_operand(inputs, step.types[0], result_bytes)}
        return run_kernel(operator.kernel, inputs, attrs, step.types)

    def _callable(self, attr: Any) -> Any:
        if type(attr) is Graph:
            return partial(self._call, attr)
        return tuple(map(self._callable, attr)) if type(attr) is tuple else attr

    def _call(self, graph: Graph, *inputs: Any) -> list[Any]:
        if time.monotonic() > self._deadline:
            raise OutOfTime(graph.name)
        results = self._run(graph, inputs)
        _raise_first_unknown(results)
        return results


def _raise_first_unknown(items: Sequence[Any]) -> None:
    """In the caller, the loop's variable would still refer to the last array, which then could not be overwritten."""
    for item in items:
        if type(item) is Unknown:
            raise item
