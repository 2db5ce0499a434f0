"""LiteRT's Python interface raises an error on an empty output that a kernel has sized as it ran.

It does read an empty copy of that. So an output whose size follows the values of the inputs, such as a range or the
result of a search, is copied.
"""

from __future__ import annotations

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.schema.ir.dims import Dim, is_static
from tflite_exporter.schema.ir.dtypes import STRING
from tflite_exporter.schema.ir.graph import Graph, Node, Value, all_graphs
from tflite_exporter.schema.ir.model import Model

_SEARCHES = ("tfl.WHERE", "tfl.UNIQUE")


def protect_empty_results(model: Model) -> None:
    for graph in (signature.graph for signature in model.signatures):
        sized_by_data = _sized_by_data(graph)
        for index, value in enumerate(graph.outputs):
            may_be_empty = value in sized_by_data or value.made_by("tfl.RANGE") or 0 in (value.shape or ())
            can_copy = value.dtype is not STRING and value.quantization is None
            if may_be_empty and can_copy and not is_static(value.shape) and _sizes_as_it_runs(value.producer):
                graph.end.set_input(index, Lowerer(graph).builtin("CAST", value, like=value))


def _sized_by_data(graph: Graph) -> set[Value]:
    """The tensors whose sizes follow the values of the inputs, and all that is computed from them."""
    from_values, sized = set(graph.inputs), set[Value]()
    for node in graph:
        if node.op != "tfl.SHAPE" and not from_values.isdisjoint(node.inputs):
            from_values.update(node.outputs)
        inner = (other for subgraph in all_graphs(node.subgraphs()) for other in subgraph)
        # A search that is kept only for its effect gives no result.
        searches = any(other.op in _SEARCHES and not other.effect for other in (node, *inner))
        if searches or not sized.isdisjoint(node.inputs) or _takes_sizes_from(node, from_values):
            sized.update(node.outputs)
    return sized


def _takes_sizes_from(node: Node, values: set[Value]) -> bool:
    """Whether it reads one of these as a parameter, and its result has a size that no input has."""
    if node.subgraphs() or node.op == "tfl.CUSTOM" or not _sizes_as_it_runs(node):
        return False
    parameters = node.inputs if node.op == "tfl.RANGE" else set(node.inputs) - set(node.inputs[traits(node).data])
    given = {size for value in node.inputs for size in value.shape or ()}
    is_new = any(isinstance(size, Dim) and size not in given for value in node.outputs for size in value.shape or ())
    return is_new and not values.isdisjoint(parameters)


def _sizes_as_it_runs(node: Node | None) -> bool:
    if node is None or traits(node).elementwise or node.op in ("tfl.GATHER", "tfl.GATHER_ND"):
        return False
    data = node.inputs[traits(node).data]
    has_parameters = any(value.constant is None and value not in data for value in node.inputs)
    return node.op in (*_SEARCHES, "tfl.RANGE") or bool(node.subgraphs()) or has_parameters
