"""Variables and tables that never change become constants. The others keep their state in the runtime."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping

from tflite_exporter.graph.prune import prune
from tflite_exporter.graph.specialise import rebuild, rebuild_model
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import has_effect
from tflite_exporter.operators.tf.state.resources import Handle, Resource
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Graph, Node, Value, all_graphs
from tflite_exporter.schema.ir.model import Model

_WRITE_OPS = ("tf.AssignVariableOp", "tf.LookupTableImportV2", "tf.InitializeTableV2")


def rebuild_with_constant_resources(source: Model) -> Model:
    """Specialise the model, with constants in place of the variables and tables that it never writes.

    Only a rebuilt graph shows what is written, for a write may be in a function, or in a branch that is never taken.
    And each new constant may decide another branch. So a model with writes is rebuilt until nothing more is learnt.
    """
    without_initializer = copy.copy(source)
    without_initializer.initializer = None
    frozen = {} if _writers(without_initializer.graphs()) else _start_values(source.initializer, set())
    while True:
        model = rebuild_model(without_initializer, _freezing_builder(frozen))
        written = _written(model.graphs())
        if all(handle.content or handle.resource in written for handle in _handles(model.graphs())):
            break
        learnt = _start_values(source.initializer, written)
        if learnt.keys() <= frozen.keys():
            break
        frozen = learnt
    _add_initializer(model, source.initializer, frozen)
    for graph in model.graphs():
        _reuse_known_values(graph)
    return model


def connect_resources(model: Model) -> None:
    """Finish a lowered model: call its initializer, and number its tables."""
    for node in model.nodes():
        for handle in _handles_of(node):
            reason = node.unsupported or "it is handed on at run time"
            raise ConverterError(f"{node} uses {handle.resource}, and cannot be converted: {reason}")
        if node.op.startswith("tf.LookupTable") and node.inputs[0].producer is not None:
            # As a Flex operator it would find the table empty.
            raise ConverterError(f"{node} uses a {node.inputs[0].producer.kind}; make it a tf.lookup.StaticHashTable")
    if model.initializer is not None:
        for signature in model.signatures:
            call = Node("tfl.CALL_ONCE", [], [], {"init_subgraph_index": model.initializer}, "initializer")
            call.insert_before(signature.graph.end.next)
    # The runtime numbers variables from zero, and keeps tables among them.
    first = len({node.attrs["shared_name"] for node in model.nodes() if node.op == "tfl.VAR_HANDLE"})
    numbers: dict[str, int] = {}
    for node in model.nodes():
        if node.op == "tfl.HASHTABLE":
            node.attrs["table_id"] = numbers.setdefault(node.attrs["table_id"], first + len(numbers))


def _freezing_builder(frozen: Mapping[Resource, Handle]) -> type[Builder]:
    class Freezer(Builder):
        def prepare_inputs(self, node: Node, inputs: list[Value]) -> list[Value]:
            for index, value in enumerate(inputs):
                if isinstance(value.constant, Handle) and value.constant.resource in frozen:
                    inputs[index] = self.constant(frozen[value.constant.resource])
            return inputs

    return Freezer if frozen else Builder


def _handles_of(node: Node) -> list[Handle]:
    return [value.constant for value in node.inputs if isinstance(value.constant, Handle)]


def _handles(graphs: Iterable[Graph]) -> list[Handle]:
    return [handle for graph in graphs for node in graph for handle in _handles_of(node)]


def _writers(graphs: Iterable[Graph]) -> list[Node]:
    nodes = [node for graph in graphs for node in graph if any(v.dtype is dtypes.RESOURCE for v in node.inputs)]
    return [node for node in nodes if not node.subgraphs() and has_effect(node)]


def _written(graphs: Iterable[Graph]) -> set[Resource]:
    handles = [handle for node in _writers(graphs) for handle in _handles_of(node)]
    return {handle.resource for handle in handles if not handle.resource.write_once}


def _start_values(initializer: Graph | None, written: set[Resource]) -> dict[Resource, Handle]:
    """The resources that the initializer fills once, with constants. One may be needed to compute the next."""
    frozen: dict[Resource, Handle] = {}
    while initializer is not None:
        graph = rebuild(initializer, _freezing_builder(frozen))
        writes: dict[Resource, list[Node]] = {}
        for node in _writers(all_graphs([graph])):
            for handle in _handles_of(node):
                writes.setdefault(handle.resource, []).append(node)
        constant_writes = {node for node in graph if node.op in _WRITE_OPS and all(v.constant for v in node.inputs)}
        read = {handle.resource for node in graph if node not in constant_writes for handle in _handles_of(node)}
        read.update(handle.resource for handle in _handles(all_graphs([graph])[1:]))
        count = len(frozen)
        for resource, nodes in writes.items():
            # The last of several writes gives the value, unless something may read an earlier one.
            settled = constant_writes.issuperset(nodes) and (len(nodes) == 1 or resource not in read)
            if settled and resource not in written and resource not in frozen:
                frozen[resource] = Handle(
                    resource, tuple(v.constant.named(resource.name) for v in nodes[-1].inputs[1:] if v.constant)
                )
        if len(frozen) == count or not read:
            break
    return frozen


def _add_initializer(model: Model, initializer: Graph | None, frozen: Mapping[Resource, Handle]) -> None:
    """Keep the part of the initializer that fills the variables and tables which did not become constants."""
    needed = {handle.resource: None for handle in _handles(model.graphs()) if not handle.content}
    if not needed:
        return
    graph = rebuild(initializer or Graph(), _freezing_builder(frozen))
    for node in _writers([graph]):
        if any(handle.content for handle in _handles_of(node)[:1]):
            node.remove()
    prune(graph)
    filled = {handle.resource for node in _writers(all_graphs([graph])) for handle in _handles_of(node)}
    for resource in needed:
        if resource not in filled:
            raise ConverterError(
                f"{resource} has no start value: neither a checkpoint nor an initializer of the model gives it one. "
                "Export the model with it"
            )
    model.initializer = graph


def _reuse_known_values(graph: Graph) -> None:
    """Replace each read of a variable with the value that was last read or written, if that is still current."""
    known: dict[Resource, Value] = {}
    for node in graph:
        if node.op in ("tf.ReadVariableOp", "tf.AssignVariableOp") and _handles_of(node):
            resource = _handles_of(node)[0].resource
            if not node.outputs:
                known[resource] = node.inputs[1]
            elif resource in known and known[resource].type == node.output.type:
                node.output.replace_uses(known[resource])
                node.remove()
            else:
                known[resource] = node.output
        elif known and has_effect(node):
            known.clear()
