"""Orders the operators of a model so that its tensors need less memory."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.registry import has_effect
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.targets.micro.planner import buffers_of, is_planned, planned_bytes, scratch_bytes, tensor_bytes

# The search keeps this many partial orders, and fewer where it would otherwise extend more than `_MAX_EXTENSIONS`.
_BEAM_WIDTH = 256
_MAX_EXTENSIONS = 200_000


def order_for_memory(model: Model) -> bool:
    """An order is kept only if Micro's own plan for it is smaller. Returns whether any graph has changed."""
    graphs = model.graphs()
    least = before = planned_bytes(buffers_of(graphs[0]))
    for graph in reversed(graphs):
        best = list(graph)
        for order in _Search(graph).orders():
            if order != best:
                _arrange(graph, order)
                if (size := planned_bytes(buffers_of(graphs[0]))) < least:
                    least, best = size, order
        _arrange(graph, best)
    return least < before


def _arrange(graph: Graph, order: Sequence[Node]) -> None:
    for node in order:
        node.unlink()
        graph.append(node)


def _is_stateful(node: Node) -> bool:
    """Nodes that read or change state keep their order. Any custom operator may be one."""
    inner = node.with_nested()
    return has_effect(node) or any(
        traits(other).stateful
        or other.op == "tfl.CUSTOM"
        or any(value.role == "variable" for value in (*other.inputs, *other.outputs))
        for other in inner
    )


class _Prefix(NamedTuple):
    """The start of an order. Sets of nodes are bit masks of their numbers."""

    peak: int
    alive: int
    done: int
    ready: int
    last: int
    before: _Prefix | None


class _Search:
    """Builds orders one node at a time, and counts the bytes that are alive at once."""

    def __init__(self, graph: Graph) -> None:
        self._nodes = nodes = list(graph)
        numbers = {node: number for number, node in enumerate((*nodes, graph.end))}
        # For each node, those that must run before it, and those that wait for it.
        self._needs = [0] * len(nodes)
        self._waiting: list[list[int]] = [[] for _ in nodes]
        stateful_nodes = list(filter(_is_stateful, nodes))
        edges = [(value.producer, node) for node in nodes for value in node.inputs if value.producer]
        for earlier, later in dict.fromkeys((*edges, *itertools.pairwise(stateful_nodes))):
            self._needs[numbers[later]] |= 1 << numbers[earlier]
            self._waiting[numbers[earlier]].append(numbers[later])

        def readers(value: Value) -> int:
            return sum({1 << numbers[node] for node, _ in value.uses})

        self._operands = [
            [(readers(value), tensor_bytes(value)) for value in dict.fromkeys(node.inputs) if is_planned(value)]
            for node in nodes
        ]
        self._kept = [sum(tensor_bytes(x) for x in node.outputs if is_planned(x) and x.uses) for node in nodes]
        self._running = [
            sum(map(tensor_bytes, filter(is_planned, node.outputs)))
            + sum(scratch_bytes(node))
            + max((planned_bytes(buffers_of(subgraph)) for subgraph in node.subgraphs()), default=0)
            for node in nodes
        ]
        given = sum(tensor_bytes(value) for value in graph.inputs if value.uses)
        ready = sum(1 << number for number, needs in enumerate(self._needs) if not needs)
        self._start = _Prefix(given, given, 0, ready, -1, None)
        self._outputs = [numbers[value.producer] for value in graph.outputs if value.producer]

    def orders(self) -> Iterator[list[Node]]:
        """Candidate orders. The planner leaves gaps, so the fewest bytes alive need not make the smallest plan."""
        yield self._by_beam_search()
        yield self._depth_first()

    def _by_beam_search(self) -> list[Node]:
        beam = [self._start]
        for _ in self._nodes:
            extended: dict[int, _Prefix] = {}
            extensions = itertools.chain.from_iterable(map(self._extensions, beam))
            for longer in itertools.islice(extensions, 1 + _MAX_EXTENSIONS // len(self._nodes)):
                if longer.done not in extended or longer.peak < extended[longer.done].peak:
                    extended[longer.done] = longer
            beam = heapq.nsmallest(_BEAM_WIDTH, extended.values(), key=lambda prefix: (prefix.peak, prefix.alive))
        order, prefix = [], beam[0]
        while prefix.before is not None:
            order.append(self._nodes[prefix.last])
            prefix = prefix.before
        return order[::-1]

    def _extensions(self, prefix: _Prefix) -> Iterator[_Prefix]:
        for number in _set_bits(prefix.ready):
            done = prefix.done | 1 << number
            freed = sum(size for readers, size in self._operands[number] if not readers & ~done)
            released = sum(1 << other for other in self._waiting[number] if not self._needs[other] & ~done)
            yield _Prefix(
                max(prefix.peak, prefix.alive + self._running[number]),
                prefix.alive + self._kept[number] - freed,
                done,
                prefix.ready & ~done | released,
                number,
                prefix,
            )

    def _depth_first(self) -> list[Node]:
        """Each branch runs to its end before the next starts, which suits graphs too wide for the search."""
        order, done = [], 0
        pending = [*range(len(self._nodes))[::-1], *self._outputs[::-1]]
        while pending:
            number = pending[-1]
            if missing := self._needs[number] & ~done:
                pending += reversed(list(_set_bits(missing)))
            elif not done >> pending.pop() & 1:
                done |= 1 << number
                order.append(self._nodes[number])
        return order


def _set_bits(mask: int) -> Iterator[int]:
    """The positions of the set bits, from the lowest."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
