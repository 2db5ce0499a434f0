"""The minimum cut of a flow network."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

SOURCE, SINK = "source", "sink"


class Network:
    def __init__(self) -> None:
        self._capacities: dict[Hashable, dict[Hashable, float]] = defaultdict(lambda: defaultdict(float))

    def add(self, tail: Hashable, head: Hashable, cost: float) -> None:
        """`cost` is paid if `tail` is on the source's side of the cut and `head` is not."""
        self._capacities[tail][head] += cost

    def source_side(self) -> set[Hashable]:
        """The smallest source side of any minimum cut. Each search starts at one edge of the source, to stay local."""
        stuck: set[Hashable] = {SOURCE}
        for start in list(self._capacities[SOURCE]):
            while self._capacities[SOURCE][start] and start not in stuck:
                self._augment(start, stuck)
        return stuck

    def _augment(self, start: Hashable, stuck: set[Hashable]) -> None:
        """Send flow along one path to the sink, or else add to `stuck` all that `start` reaches."""
        capacities = self._capacities
        came_from: dict[Hashable, Hashable] = {start: SOURCE}
        queue = [start]
        for tail in queue:
            for head, capacity in capacities[tail].items():
                if capacity and head not in came_from and head not in stuck:
                    came_from[head] = tail
                    queue.append(head)
            if SINK in came_from:
                break
        else:
            stuck.update(queue)
            return
        path: list[tuple[Hashable, Hashable]] = [(came_from[SINK], SINK)]
        while path[-1][0] != SOURCE:
            path.append((came_from[path[-1][0]], path[-1][0]))
        flow = min(capacities[tail][head] for tail, head in path)
        for tail, head in path:
            capacities[tail][head] -= flow
            capacities[head][tail] += flow
