"""Finds TensorFlow 1's loops, which are cycles of Enter, Merge, Switch, NextIteration and Exit nodes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from tflite_exporter.readers.tensorflow.node_index import CONTROL, Endpoint, NodeIndex
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import NodeDef

# The operator of the node that stands for a whole loop.
FRAME = "_Frame"


class LoopVariable(NamedTuple):
    """The tensors that hold its value in the condition and in the body, and the one with its next value."""

    enter: str
    aliases: list[Endpoint]
    following: Endpoint


class Frame(NamedTuple):
    condition: Endpoint
    variables: list[LoopVariable]


def collapse_frames(
    index: NodeIndex, needed: Sequence[str], wanted: Sequence[Endpoint], fed: Collection[Endpoint]
) -> tuple[NodeIndex, dict[str, Frame]]:
    """An index in which each outermost loop is one node, named after its LoopCond, and its Exits are Identities."""
    finder = _Finder(index, needed, fed)
    frames: dict[str, Frame] = {}
    replaced: dict[str, NodeDef] = {}
    seen: set[str] = set()
    pending = list(wanted)
    while pending:
        edge = pending.pop()
        if edge.node in seen or finder.is_fed(edge):
            continue
        seen.add(edge.node)
        if index.op(edge.node) != "Exit":
            pending += index.edges(edge.node)
            continue
        name = finder.loop_of(edge.node)
        if name not in frames:
            frames[name] = finder.frame(name)
            replaced.update(finder.stand_ins(name, frames[name]))
            pending += [source for variable in frames[name].variables for source in index.edges(variable.enter)]
    return index.with_nodes(replaced.get(name, index.nodes[name]) for name in needed), frames


class _Finder:
    def __init__(self, index: NodeIndex, needed: Sequence[str], fed: Collection[Endpoint]) -> None:
        self._index = index
        self._fed = fed
        self._fed_nodes = {endpoint.node for endpoint in fed}
        self._positions = {name: position for position, name in enumerate(needed)}
        self._exits: dict[str, list[str]] = {}
        self._switches: dict[str, list[str]] = {}
        for name in needed:
            if index.op(name) == "Exit":
                self._exits.setdefault(self.loop_of(name), []).append(name)
            elif index.op(name) == "Switch" and index.op(index.source(name, 1).node) == "LoopCond":
                self._switches.setdefault(index.source(name, 0).node, []).append(name)

    def is_fed(self, edge: Endpoint) -> bool:
        return edge in self._fed or (edge.port == CONTROL and edge.node in self._fed_nodes)

    def loop_of(self, exit_name: str) -> str:
        switch = self._switch_of(exit_name)
        condition = self._index.source(switch, 1).node if self._index.op(switch) == "Switch" else ""
        if self._index.op(condition) != "LoopCond":
            raise _broken(exit_name, "it does not come from a Switch on a LoopCond")
        return condition

    def _switch_of(self, exit_name: str) -> str:
        return self._index.through(self._index.source(exit_name, 0), ("Identity",)).node

    def frame(self, condition: str) -> Frame:
        index = self._index
        enters: list[str] = []
        merges: dict[str, str] = {}
        # The depth counts the nested loops that a node is in.
        pending = [(self._switch_of(name), 0) for name in self._exits[condition]]
        seen: set[str] = set()
        while pending:
            name, depth = pending.pop()
            if name in seen:
                continue
            seen.add(name)
            op = index.op(name)
            if op == "Enter" and not depth:
                enters.append(name)
                continue
            sources = [edge.node for edge in index.edges(name) if not self.is_fed(edge)]
            if op == "Merge" and not depth and any(index.op(source) == "NextIteration" for source in sources):
                merges.update({source: name for source in sources if index.op(source) == "Enter"})
            pending += [(source, depth + (op == "Exit") - (op == "Enter")) for source in sources]
        enters.sort(key=self._positions.__getitem__)
        return Frame(index.source(condition, 0), [self._variable(enter, merges.get(enter)) for enter in enters])

    def _variable(self, enter: str, merge: str | None) -> LoopVariable:
        if merge is None:
            return LoopVariable(enter, [Endpoint(enter)], Endpoint(enter))
        back = next(edge.node for edge in self._index.edges(merge) if self._index.op(edge.node) == "NextIteration")
        switched = [Endpoint(switch, 1) for switch in self._switches.get(merge, ())]
        return LoopVariable(enter, [Endpoint(merge), *switched], Endpoint(back))

    def stand_ins(self, name: str, frame: Frame) -> dict[str, NodeDef]:
        inputs = [text for variable in frame.variables for text in self._index.nodes[variable.enter].input]
        nodes = {name: NodeDef(name=name, op=FRAME, input=inputs)}
        ports = {variable.aliases[0].node: port for port, variable in enumerate(frame.variables)}
        for exit_name in self._exits[name]:
            merge = self._index.source(self._switch_of(exit_name), 0).node
            if merge not in ports:
                raise _broken(exit_name, "its value does not come from a Merge of an Enter and a NextIteration")
            nodes[exit_name] = NodeDef(name=exit_name, op="Identity", input=[f"{name}:{ports[merge]}"])
        return nodes


def _broken(name: str, cause: str) -> ConverterError:
    return ConverterError(
        f"node {name!r} (Exit) is not part of a whole loop: {cause}. Name inputs and outputs outside the loop"
    )
