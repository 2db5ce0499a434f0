"""Divides the nodes that can run on int8 into blocks, each of which takes one precision."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.support.multiplications import multiply_accumulates
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.calibration.statistics import Spread
from tflite_exporter.quantize.plan.mix import Mix, Precision
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node, Value

# Each block is measured, so in a larger graph the neighbours that cost least are joined.
_MAX_BLOCKS = 64
# Speed counts for more than size.
_WEIGHTS_PART = 0.5


class Block(NamedTuple):
    nodes: tuple[Node, ...]
    # What leaving int8 costs: its share of the model's work, and a part of its share of the weights.
    cost: float


class Division:
    def __init__(self, nodes: Collection[Node], in_int16: Collection[Node], spreads: Mapping[Value, Spread]) -> None:
        """`nodes` are in the order of their graphs. `in_int16` has those that can run on that type."""
        self._nodes, self._in_int16 = nodes, in_int16
        self._movers = [node for node in nodes if _only_moves(node)]
        computing = [node for node in nodes if not _only_moves(node)]
        work = _shares([macs_of(x, spreads) + math.prod(_total_shape(x.outputs[0], spreads)) + 1 for x in computing])
        weights = _shares([sum(value.constant.size for value in x.inputs if value.constant) for x in computing])
        costs = work + _WEIGHTS_PART * weights
        self.blocks = [Block((node,), float(cost)) for node, cost in zip(computing, costs, strict=True)]
        while len(self.blocks) > _MAX_BLOCKS:
            costs = np.array([block.cost for block in self.blocks])
            at = int(np.argmin(costs[:-1] + costs[1:]))
            first, second = self.blocks[at : at + 2]
            self.blocks[at : at + 2] = [Block(first.nodes + second.nodes, first.cost + second.cost)]

    def mix(self, precisions: Sequence[Precision]) -> Mix:
        """From the precision of each block. A node that only moves elements needs no more than both its sides have."""
        given = {
            node: self._possible(node, precision)
            for block, precision in zip(self.blocks, precisions, strict=True)
            for node in block.nodes
        }
        # What lies outside the plan is in float, or is an end of the graph.
        most = max(precisions, default=Precision.INT8)
        for node in self._movers:
            makers = [value.producer for value in kernels.data_inputs(node) if value.constant is None]
            given[node] = max(given.get(maker, most) if maker else most for maker in makers)
        for node in reversed(self._movers):
            readers = [reader for value in node.outputs for reader, _ in value.uses if reader.kind != "SHAPE"]
            wanted = max((given.get(reader, most) for reader in readers), default=most)
            given[node] = self._possible(node, min(given[node], wanted))
        return Mix.of(given.items())

    def conversions(self, mix: Mix) -> int:
        """How many times a tensor changes its precision between two nodes."""
        given = dict(mix.raised)
        return sum(
            len({given.get(reader) for reader, _ in value.uses if reader in self._nodes} - {given.get(node)})
            for node in self._nodes
            for value in node.outputs
        )

    def _possible(self, node: Node, precision: Precision) -> Precision:
        return Precision.INT8 if precision is Precision.INT16 and node not in self._in_int16 else precision


def _shares(counts: Sequence[int]) -> Array:
    return np.array(counts, np.float64) / max(sum(counts), 1)


def macs_of(node: Node, spreads: Mapping[Value, Spread]) -> int:
    """Its multiply-accumulates, over all samples and every iteration of a loop."""
    shapes = {position: _total_shape(value, spreads) for position, value in enumerate(node.inputs)}
    result = _total_shape(node.outputs[0], spreads)
    return multiply_accumulates(node.kind, shapes, result, bool(node.attrs.get("adj_x")))


def _total_shape(value: Value, spreads: Mapping[Value, Spread]) -> tuple[int, ...]:
    """That of all the tensors that calibration saw in its place, stacked."""
    if value.constant is not None:
        return value.constant.shape
    if value not in spreads:
        return (0,)
    last = [size if isinstance(size, int) and size else 1 for size in (value.shape or ())[-2:]]
    return (spreads[value].seen * len(spreads[value].lows) // math.prod(last), *last)


def _only_moves(node: Node) -> bool:
    """Looking rows up in a table does more: it decides how the table is stored."""
    computed = any(value.constant is None for value in kernels.data_inputs(node))
    return computed and kernels.shares_scale(node) and (traits(node).selects or traits(node).reshapes)
