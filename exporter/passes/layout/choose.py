"""Decides which candidates to take. A tensor costs one transpose for each further form in which it is read."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import TypeAlias

from tflite_exporter.graph.transposes import permutation_of
from tflite_exporter.operators.core.registry import Order
from tflite_exporter.passes.layout.candidates import Candidates
from tflite_exporter.passes.layout.cut import SINK, SOURCE, Network
from tflite_exporter.schema.ir.graph import Graph, Node, Value

# A tensor's axes as they are stored, with None for one of size 1, since those are all alike.
Form: TypeAlias = tuple[int | None, ...]
_TRANSPOSE_COST, _RESHAPE_COST = 4, 1


def choose(graph: Graph, candidates: Candidates) -> list[Node]:
    """The nodes on the source's side of the cut run transposed."""
    # For each form of a tensor: the nodes that need it if they stay as they are, and those that do if transposed.
    readers: dict[tuple[Value, Form], tuple[list[Hashable], list[Hashable]]] = defaultdict(lambda: ([], []))
    for node in (*graph, graph.end):
        for root, plain, transposed in _reads(node, candidates):
            # The sink stands for a reader that has no choice.
            readers[root, plain][0].append(SINK if plain == transposed else node)
            if plain != transposed:
                readers[root, transposed][1].append(node)
    network = Network()
    for (root, form), (if_plain, if_transposed) in readers.items():
        _add_costs(network, root, form, [] if SINK in if_plain else if_transposed, if_plain, candidates)
    chosen = network.source_side()
    return [node for node in candidates if node in chosen]


def _reads(node: Node, candidates: Candidates) -> Iterator[tuple[Value, Form, Form]]:
    if permutation_of(node) or node.op == "tf.Shape":
        return
    candidate = candidates.get(node)
    for position, value in enumerate(node.inputs):
        if value.constant is None and value.shape:
            root, permutation = candidates.roots[value]
            plain = _form(root, permutation)
            if candidate is None or position not in candidate.data:
                yield root, plain, plain
            else:
                padded = (None,) * (len(candidate.order) - value.rank) + plain
                yield root, plain, tuple(padded[axis] for axis in candidate.order)


def _form(root: Value, order: Order) -> Form:
    return tuple(None if root.dims[axis] == 1 else axis for axis in order)


def _add_costs(
    network: Network,
    root: Value,
    form: Form,
    if_transposed: list[Hashable],
    if_plain: list[Hashable],
    candidates: Candidates,
) -> None:
    """Add the cost of making `root` available in `form`. It is exact if no node changes, and else an upper bound."""
    producer = root.producer if root.producer in candidates else None
    made = _form(root, tuple(range(root.rank)))
    made_transposed = _form(root, candidates[producer].change.result) if producer else made
    plain_cost, transposed_cost = _cost(made, form), _cost(made_transposed, form)
    # One part is paid however the producer runs, and the rest depends on that.
    least, saving = min(plain_cost, transposed_cost), plain_cost - transposed_cost
    if if_plain:
        some_plain = SINK if SINK in if_plain else object()
        for reader in if_plain:
            network.add(some_plain, reader, math.inf)
        if saving > 0 and some_plain is SINK:
            network.add(SOURCE, producer, saving)
        elif some_plain is not SINK:
            network.add(SOURCE, some_plain, plain_cost)
        if saving < 0:
            network.add(producer, some_plain, -saving)
    if if_transposed:
        some_transposed = object()
        for reader in if_transposed:
            network.add(reader, some_transposed, math.inf)
        network.add(some_transposed, SINK, least if saving > 0 else transposed_cost)
        if saving > 0:
            network.add(some_transposed, producer, saving)


def _cost(made: Form, wanted: Form) -> int:
    if made == wanted:
        return 0
    moves = [axis for axis in made if axis is not None] != [axis for axis in wanted if axis is not None]
    return _TRANSPOSE_COST if moves else _RESHAPE_COST
