"""Finds the parts of a loop that counts through the steps of sequences, whichever framework wrote it."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_exporter.graph.prune import add_loop_variable
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.tf.array.reshaping import RESHAPES
from tflite_exporter.passes.control_flow.counters import is_counter
from tflite_exporter.schema.ir.dims import Size, at_most
from tflite_exporter.schema.ir.graph import Graph, Node, Value, all_graphs
from tflite_exporter.schema.ir.model import Model


class Scan:
    """A specialised While whose `counters` run from 0 to `steps`. Positions are those of its variables."""

    def __init__(self, graph: Graph, loop: Node, counters: list[Value], steps: Size) -> None:
        self.graph, self.loop, self.counters, self.steps = graph, loop, counters, steps
        self.cond: Graph = loop.attrs["cond"]
        self.body: Graph = loop.attrs["body"]

    def before(self) -> Builder:
        return builder_before(self.graph, self.loop)

    def after(self) -> Builder:
        b = builder_before(self.graph, self.loop.next)
        b.scope = self.loop.name
        return b

    def outside(self, value: Value) -> Value | None:
        """For an input of the body that never changes, the tensor that the loop is given."""
        variables = zip(self.loop.inputs, self.body.inputs, self.body.outputs, strict=True)
        return next((outer for outer, given, result in variables if given is value is result), None)

    def sequence_of(self, row: Value) -> Value | None:
        """The tensor outside the loop of which `row` is the current step."""
        read = row.made_by("tf.GatherV2")
        if read is None or read.inputs[1] not in self.counters or not read.inputs[2].is_all(0):
            return None
        sequence = self.outside(read.inputs[0])
        return sequence if sequence and (sequence.shape or ())[:1] == (self.steps,) else None

    def collected(self, position: int) -> Value | None:
        """The row that each step writes, if this variable is a list that only collects one row for each step."""
        items = self.body.inputs[position]
        write = self.body.outputs[position].only_from("tf.XlaDynamicUpdateSlice")
        if write is None or list(items.uses) != [(write, 0)] or self.cond.inputs[position].uses:
            return None
        corner, row = write.inputs[2].made_by("tf.Pack"), _without_first_axis(write.inputs[1])
        if corner is None or row is None or corner.inputs[0] not in self.counters:
            return None
        fills_list = items.shape == (self.steps, *row.dims) and all(start.is_all(0) for start in corner.inputs[1:])
        return row if fills_list else None

    def overwritten(self, position: int) -> Value | None:
        """The row that each step writes, if this variable is a one-row list that the loop only overwrites."""
        items, result = self.body.inputs[position], self.body.outputs[position]
        if items.uses or self.cond.inputs[position].uses or items.shape != result.shape:
            return None
        return _without_first_axis(result)

    def add_variable(self, start: Value, result: Value | None = None) -> Value:
        """Returns the body's input. Without a `result` for the next step, the variable never changes."""
        add_loop_variable(self.loop, start, start.type)
        for graph in (self.cond, self.body):
            graph.inputs.append(start.type.new())
        self.body.outputs = [*self.body.outputs, result or self.body.inputs[-1]]
        return self.body.inputs[-1]

    def add_sequence(self, sequence: Value, reader: Node) -> Value:
        """Pass `sequence` into the loop. Returns its current step, computed before `reader` in the body."""
        return builder_before(self.body, reader).tf.GatherV2(self.add_variable(sequence), self.counters[0], 0)


def builder_before(graph: Graph, node: Node) -> Builder:
    b = Builder(graph)
    b.move_before(node)
    return b


def scans(model: Model) -> Iterator[Scan]:
    """Inner loops come first. The caller may change each loop, and remove it."""
    for graph in reversed(model.graphs()):
        for loop in graph:
            if loop.op == "tf.While" and loop.in_graph and _converts(loop):
                counters = [at for at, start in enumerate(loop.inputs) if is_counter(loop, at) and start.is_all(0)]
                steps = _steps(loop, counters)
                if steps is not None:
                    yield Scan(graph, loop, [loop.attrs["body"].inputs[position] for position in counters], steps)


def _converts(loop: Node) -> bool:
    return not loop.unsupported and not any(
        node.unsupported for graph in all_graphs(loop.subgraphs()) for node in graph
    )


def _steps(loop: Node, counters: list[int]) -> Size | None:
    """How often the body runs, if the condition does nothing but hold counters below known limits."""
    cond: Graph = loop.attrs["cond"]
    limits: list[Size] = []
    tests = list(cond.outputs)
    for test in tests:
        if both := test.made_by("tf.LogicalAnd"):
            tests += [operand for operand in both.inputs if operand not in tests and not operand.is_all(True)]
            continue
        less = test.made_by("tf.Less")
        if less is None or less.inputs[0] not in [cond.inputs[position] for position in counters]:
            return None
        known = _fixed_value(loop, less.inputs[1]).known_elements()
        if known is None or len(known) != 1:
            return None
        limits += known
    return next((least for least in limits if all(at_most(least, limit) for limit in limits)), None)


def _fixed_value(loop: Node, value: Value) -> Value:
    """For an input of the condition that never changes, the tensor outside."""
    cond, body = loop.attrs["cond"], loop.attrs["body"]
    for outer, in_cond, given, result in zip(loop.inputs, cond.inputs, body.inputs, body.outputs, strict=True):
        if in_cond is value and given is result:
            return outer
    return value


def _without_first_axis(value: Value) -> Value | None:
    reshape = value.made_by(*RESHAPES)
    row = reshape and reshape.inputs[0]
    return row if row and row.shape is not None and value.shape == (1, *row.shape) else None
