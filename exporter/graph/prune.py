"""Removes what nothing needs: nodes, and the inputs, outputs and loop variables of subgraphs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.registry import has_effect
from tflite_exporter.schema.ir.graph import Graph, Node, TensorType, Value

Item = TypeVar("Item")


def remove_unused(nodes: Iterable[Node]) -> None:
    """Remove those of these nodes that no output and no effect needs, and then the producers that this frees."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if node.in_graph and not any(value.uses for value in node.outputs) and not has_effect(node):
            pending += [value.producer for value in node.inputs if value.producer is not None]
            node.remove()


def prune(graph: Graph) -> None:
    """The same for a graph of TensorFlow's operators or builtins, and inside subgraphs, which each have one user."""
    for node in reversed(list(graph)):
        remove_unused([node])
        # The subgraphs of an unsupported node are still those of the graph as read.
        if node.in_graph and not node.unsupported:
            if node.op in ("tf.While", "tfl.WHILE"):
                _prune_loop(node)
            elif node.op in ("tf.If", "tfl.IF"):
                _prune_conditional(node)


def add_loop_variable(loop: Node, start: Value, result: TensorType) -> None:
    """The caller extends the loop's subgraphs to match."""
    loop.set_inputs([*loop.inputs, start])
    loop.outputs.append(result.new())
    loop.outputs[-1].producer = loop


def _prune_conditional(node: Node) -> None:
    branches = node.subgraphs()
    read = [index for index, value in enumerate(node.outputs) if value.uses]
    node.outputs = _pick(node.outputs, read)
    for branch in branches:
        branch.outputs = _pick(branch.outputs, read)
        prune(branch)
    given = [index for index in range(len(node.inputs) - 1) if any(branch.inputs[index].uses for branch in branches)]
    node.set_inputs([node.inputs[0], *_pick(node.inputs[1:], given)])
    for branch in branches:
        branch.inputs = _pick(branch.inputs, given)


def _prune_loop(node: Node) -> None:
    cond, body = (node.attrs[name] for name in traits(node).subgraphs or ("cond", "body"))
    prune(cond)
    # Pruning a nested node can free more of this loop's variables.
    count = None
    while count != len(node.inputs):
        count = len(node.inputs)
        prune(body)
        wanted = [index for index in range(count) if node.outputs[index].uses or cond.inputs[index].uses]
        kept = _needed_variables(body, wanted)
        body.outputs = _pick(body.outputs, kept)
        if len(kept) < count:
            prune(body)
        node.set_inputs(_pick(node.inputs, kept))
        node.outputs = _pick(node.outputs, kept)
        cond.inputs, body.inputs = _pick(cond.inputs, kept), _pick(body.inputs, kept)


def _needed_variables(body: Graph, wanted: Iterable[int]) -> list[int]:
    """The loop variables that the wanted ones, or an effect, depend on over any number of iterations."""
    positions = {value: index for index, value in enumerate(body.inputs)}
    pending = [body.inputs[index] for index in wanted]
    pending += [value for node in body if has_effect(node) for value in node.inputs]
    found: set[Value] = set()
    visited: set[Node] = set()
    while pending:
        value = pending.pop()
        if value in positions and value not in found:
            found.add(value)
            pending.append(body.outputs[positions[value]])
        elif value.producer is not None and value.producer not in visited:
            visited.add(value.producer)
            pending += value.producer.inputs
    return [index for value, index in positions.items() if value in found]


def _pick(items: Sequence[Item], indices: Iterable[int]) -> list[Item]:
    return [items[index] for index in indices]
