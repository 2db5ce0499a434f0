"""LiteRT's Python interface raises an error on an empty output that a kernel has sized as it ran.

It does read an empty copy of that. So an output whose size cannot be foreseen, such as a range, a slice or the
result of a search, is copied.
"""

from __future__ import annotations

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.workarounds.empty_sizes import MAY_GIVE_NOTHING, SEARCHES, sizes_of
from tflite_exporter.schema.ir.dims import is_free, is_static
from tflite_exporter.schema.ir.dtypes import STRING
from tflite_exporter.schema.ir.graph import Graph, Node, Value, all_graphs
from tflite_exporter.schema.ir.model import Model

_ALWAYS_SIZE_AS_THEY_RUN = (*SEARCHES, "tfl.RANGE", "tfl.TOPK_V2", "tfl.UNSORTED_SEGMENT_")


def protect_empty_results(model: Model) -> None:
    for graph in (signature.graph for signature in model.signatures):
        unforeseen = _of_unforeseen_size(graph)
        for index, value in enumerate(graph.outputs):
            if value.dtype is not STRING and value.quantization is None and _may_be_unreadable(value, unforeseen):
                graph.end.set_input(index, Lowerer(graph).builtin("CAST", value, like=value))


def _may_be_unreadable(value: Value, unforeseen: set[Value]) -> bool:
    is_empty, is_sized_late = 0 in (value.shape or ()), _sizes_as_it_runs(value.producer)
    if is_static(value.shape):
        return is_empty and is_sized_late
    return is_empty or (is_sized_late and (value in unforeseen or value.made_by("tfl.RANGE") is not None))


def _of_unforeseen_size(graph: Graph) -> set[Value]:
    """The tensors with a size that no formula gives, and all that is computed from them."""
    known = sizes_of(graph.inputs)
    found: set[Value] = set()
    for node in graph:
        has_new_sizes = False
        for step in (*(inner for subgraph in all_graphs(node.subgraphs()) for inner in subgraph), node):
            known |= sizes_of(step.inputs)
            sizes = sizes_of(value for value in step.outputs if value.uses)
            has_new_sizes |= any(map(is_free, sizes - known)) and step.op in MAY_GIVE_NOTHING
        if has_new_sizes or not found.isdisjoint(node.inputs):
            found.update(node.outputs)
    return found


def _sizes_as_it_runs(node: Node | None) -> bool:
    if node is None or traits(node).elementwise or node.op in ("tfl.GATHER", "tfl.GATHER_ND"):
        return False
    data = node.inputs[traits(node).data]
    has_parameters = any(value.constant is None and value not in data for value in node.inputs)
    return node.op.startswith(_ALWAYS_SIZE_AS_THEY_RUN) or bool(node.subgraphs()) or has_parameters
