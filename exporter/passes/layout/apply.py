"""Rebuilds the chosen nodes on transposed operands. The transposes that then meet cancel."""

from __future__ import annotations

from tflite_exporter.graph.prune import remove_unused
from tflite_exporter.graph.transposes import Roots, compose, permutation_of
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import Order
from tflite_exporter.operators.support.axes import with_rank
from tflite_exporter.operators.support.permuting import inverse
from tflite_exporter.passes.layout.candidates import Candidate, Candidates
from tflite_exporter.passes.layout.choose import choose
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model


def choose_layouts(model: Model) -> None:
    for graph in model.graphs():
        # The subgraphs of an unsupported node are still those of the graph as read.
        if any(node.unsupported and node.subgraphs() for node in graph):
            return
    for graph in model.graphs():
        if any(map(permutation_of, graph)):
            candidates = Candidates(graph)
            if chosen := {node: candidates[node] for node in choose(graph, candidates)}:
                _Rebuilder(graph).run(chosen)


class _Rebuilder:
    def __init__(self, graph: Graph) -> None:
        self._b = Builder(graph)
        self._roots = Roots()

    def run(self, chosen: dict[Node, Candidate]) -> None:
        b = self._b
        for node in b.graph:
            b.move_before(node)
            if node in chosen:
                results = self._transposed_node(node, chosen[node])
            elif (permutation := permutation_of(node)) and permutation_of(node.inputs[0].producer):
                results = [self._transpose(node.inputs[0], permutation)]
            elif node.op == "tf.Shape" and permutation_of(node.inputs[0].producer):
                root, permutation = self._roots[node.inputs[0]]
                results = [b.tf.GatherV2(b.tf.Shape(root, out_type=node.output.dtype), permutation, 0)]
            else:
                continue
            for old, new in zip(node.outputs, results, strict=True):
                old.replace_with(new)
        remove_unused(b.graph)

    def _transposed_node(self, node: Node, candidate: Candidate) -> list[Value]:
        b, change = self._b, candidate.change
        inputs = list(node.inputs)
        for position in candidate.data:
            inputs[position] = self._operand(node.inputs[position], candidate.order)
        for position, content in change.inputs.items():
            inputs[position] = b.value(content, node.inputs[position].dtype)
        for position, order in change.reordered.items():
            inputs[position] = b.tf.GatherV2(node.inputs[position], order, 0)
        results = [Value(old.dtype, tuple(old.dims[axis] for axis in change.result)) for old in node.outputs]
        stored = b.finish(node.op, inputs, results, {**node.attrs, **change.attrs})
        return [self._transpose(value, inverse(change.result)) for value in stored]

    def _operand(self, value: Value, order: Order) -> Value:
        missing = len(order) - value.rank
        if not missing:
            return self._transpose(value, order)
        # Broadcasting adds leading axes of size 1, so only those that move behind a longer axis need to exist.
        sizes = with_rank(value, len(order))
        first = next((at for at, axis in enumerate(order) if sizes[axis] != 1), None)
        if first is None:
            return value
        for _ in range(missing):
            value = self._b.tf.ExpandDims(value, 0)
        stored = self._transpose(value, order)
        return self._b.tf.Squeeze(stored, squeeze_dims=tuple(range(first))) if first and stored.constant else stored

    def _transpose(self, value: Value, order: Order) -> Value:
        root, permutation = self._roots[value]
        return self._b.tf.Transpose(root, compose(permutation, order)) if order else root
