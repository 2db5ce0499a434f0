"""Finds TensorFlow 1's conditionals: a Switch makes one of its outputs dead, and a Merge takes the input that lives."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from tflite_exporter.readers.tensorflow.node_index import CONTROL, Endpoint, NodeIndex
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.tensors import decode_tensor

# A set of conditions. Each is a predicate tensor and the value that it has.
Facts: TypeAlias = frozenset[tuple[Endpoint, bool]]
_ALWAYS: Facts = frozenset()


class Choice(NamedTuple):
    """Merges that together make one If."""

    predicate: Endpoint
    merges: list[str]


class Conditions:
    """For each tensor of a graph without loops, the facts under which it is alive."""

    def __init__(self, index: NodeIndex, order: Sequence[str], fed: Collection[Endpoint]) -> None:
        self._index = index
        self._fed = fed
        self._positions = {name: position for position, name in enumerate(order)}
        self._needs: dict[str, Facts] = {}
        self._predicates: dict[str, Endpoint] = {}
        self.constant_facts = _ALWAYS
        for name in order:
            if index.op(name) == "Switch":
                self._note_predicate(name)
            if index.op(name) == "Merge":
                self._needs[name] = self._needs_of_merge(name)
            else:
                needs = {self.needs(edge) for edge in index.edges(name)}
                self._needs[name] = needs.pop() if len(needs) == 1 else _ALWAYS.union(*needs)

    def needs(self, edge: Endpoint) -> Facts:
        """The facts that must hold for this tensor to be alive."""
        if edge in self._fed or edge.node not in self._needs:
            return _ALWAYS
        if edge.node in self._predicates and edge.port != CONTROL:
            return self._needs[edge.node] | {
                (self._predicates[edge.node], edge.port == 1 or edge.argument == "output_true")
            }
        return self._needs[edge.node]

    def is_dead(self, edge: Endpoint, facts: Facts) -> bool:
        needs = self.needs(edge)
        return any((tensor, not value) in facts or (tensor, not value) in needs for tensor, value in needs)

    def live_inputs(self, merge: str, facts: Facts) -> list[tuple[int, Endpoint]]:
        edges = enumerate(self._index.edges(merge))
        return [(position, edge) for position, edge in edges if edge.port != CONTROL and not self.is_dead(edge, facts)]

    def schedule(self, roots: Iterable[str], facts: Facts, is_built: Callable[[str], bool]) -> Iterator[str | Choice]:
        """The nodes that `roots` need and that are alive whenever `facts` hold, each after its inputs.

        A Merge waits for as long as it can, so that those of one `tf.cond` are ready together.
        """
        sources = self._ancestors(roots, facts, is_built)
        readers: dict[str, list[str]] = {name: [] for name in sources}
        for name, inputs in sources.items():
            for source in inputs:
                readers[source].append(name)
        waiting = {name: len(inputs) for name, inputs in sources.items()}
        here = {name for name in sources if self._needs[name] <= facts}
        merges = [name for name in sources if name in here and self._index.op(name) == "Merge"]
        groups = {
            name: (self._deciding(name, facts), name.rpartition("/")[0])
            for name in merges
            if len(self.live_inputs(name, facts)) != 1
        }
        left = Counter(groups.values())
        held: dict[tuple[Endpoint, str], list[str]] = {}
        ready = sorted((self._positions[name], name) for name, count in waiting.items() if not count)
        while ready or held:
            if ready:
                done = [heapq.heappop(ready)[1]]
                if done[0] in groups:
                    held.setdefault(groups[done[0]], []).extend(done)
                    continue
                if done[0] in here:
                    yield done[0]
            else:
                group = next((key for key, names in held.items() if len(names) == left[key]), next(iter(held)))
                done = held.pop(group)
                left[group] -= len(done)
                yield Choice(group[0], done)
            for reader in (reader for name in done for reader in readers[name]):
                waiting[reader] -= 1
                if not waiting[reader]:
                    heapq.heappush(ready, (self._positions[reader], reader))

    def _ancestors(self, roots: Iterable[str], facts: Facts, is_built: Callable[[str], bool]) -> dict[str, list[str]]:
        sources: dict[str, list[str]] = {}
        pending = [name for name in roots if name in self._needs]
        while pending:
            name = pending.pop()
            if name not in sources:
                edges = [e for e in self._index.edges(name) if e not in self._fed and not self.is_dead(e, facts)]
                sources[name] = [e.node for e in edges if e.node in self._needs and not is_built(e.node)]
                pending += sources[name]
        return sources

    def _note_predicate(self, switch: str) -> None:
        predicate = self._index.through(self._index.source(switch, 1), ("Identity", "Switch"), self._fed)
        self._predicates[switch] = predicate
        proto = self._index.nodes[predicate.node] if predicate not in self._fed else None
        if proto is not None and proto.op == "Const" and "value" in proto.attr:
            constant = decode_tensor(proto.attr["value"].tensor)
            if constant.size == 1:
                self.constant_facts |= {(predicate, bool(constant.array.item()))}

    def _needs_of_merge(self, merge: str) -> Facts:
        live = [edge for _, edge in self.live_inputs(merge, self.constant_facts)]
        if not live:
            return self.needs(self._index.source(merge, 0))
        return frozenset.intersection(*map(self.needs, live))

    def _deciding(self, merge: str, facts: Facts) -> Endpoint:
        """A predicate that can be computed here, and whose value makes some inputs of the Merge dead."""
        needs = _ALWAYS.union(*(self.needs(edge) for _, edge in self.live_inputs(merge, facts)))
        found = [
            tensor for tensor, value in needs if value and (tensor, False) in needs and self.needs(tensor) <= facts
        ]
        if not found:
            raise ConverterError(
                f"node {merge!r} (Merge): no Switch decides between its inputs, so its result is not defined; "
                "name inputs and outputs outside the conditional or loop that it belongs to"
            )
        return min(found)
