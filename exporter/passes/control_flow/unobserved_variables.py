"""Removes variables that only feed themselves, such as the seeds that Keras 3 advances for dropout that is off."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.graph.prune import prune
from tflite_exporter.operators.core.registry import is_pure
from tflite_exporter.operators.tf.state.resources import Handle, Resource
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model


def accesses_by_resource(model: Model) -> dict[Resource, list[Node]]:
    accesses: dict[Resource, list[Node]] = {}
    for node in model.nodes():
        for value in node.inputs:
            if isinstance(value.constant, Handle):
                accesses.setdefault(value.constant.resource, []).append(node)
    return accesses


def remove_variable(model: Model, accesses: Sequence[Node]) -> None:
    """Remove the writes among a variable's `accesses`, and the nodes that only those needed."""
    for node in accesses:
        if not node.outputs:
            node.remove()
    for graph in model.graphs():
        prune(graph)
    if model.initializer and not any(model.initializer):
        model.initializer = None


def drop_unobserved_variables(model: Model) -> None:
    unobserved = [node for nodes in accesses_by_resource(model).values() if _only_feeds_itself(nodes) for node in nodes]
    if unobserved:
        remove_variable(model, unobserved)


def _only_feeds_itself(accesses: Sequence[Node]) -> bool:
    reads = [node for node in accesses if node.op == "tf.ReadVariableOp"]
    writes = {node for node in accesses if node.op == "tf.AssignVariableOp"}
    if not reads or len(reads) + len(writes) < len(accesses):
        return False
    pending, reached = reads, set(writes)
    while pending:
        for user, _ in (use for value in pending.pop().outputs for use in value.uses):
            if user not in reached:
                if not is_pure(user.op) or user.subgraphs():
                    return False
                reached.add(user)
                pending.append(user)
    return True
