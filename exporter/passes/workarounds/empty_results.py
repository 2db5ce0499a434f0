"""LiteRT's Python interface raises an error on an empty output that a kernel has sized as it ran.

It does read an empty copy of that. So an output that is well expected to be empty, such as a range or the result of a
search, is copied.
"""

from __future__ import annotations

from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.dtypes import STRING
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model

_SEARCHES = ("tfl.WHERE", "tfl.UNIQUE")


def protect_empty_results(model: Model) -> None:
    for graph in (signature.graph for signature in model.signatures):
        searched: set[Value] = set()
        for node in graph:
            if node.op in _SEARCHES or not searched.isdisjoint(node.inputs):
                searched.update(node.outputs)
        for index, value in enumerate(graph.outputs):
            may_be_empty = value in searched or value.made_by("tfl.RANGE") or 0 in (value.shape or ())
            can_copy = value.dtype is not STRING and value.quantization is None
            if may_be_empty and can_copy and not is_static(value.shape) and _sizes_as_it_runs(value.producer):
                graph.end.set_input(index, Lowerer(graph).builtin("CAST", value, like=value))


def _sizes_as_it_runs(node: Node | None) -> bool:
    if node is None or traits(node).elementwise or node.op in ("tfl.GATHER", "tfl.GATHER_ND"):
        return False
    data = node.inputs[traits(node).data]
    has_parameters = any(value.constant is None and value not in data for value in node.inputs)
    return node.op in (*_SEARCHES, "tfl.RANGE") or bool(node.subgraphs()) or has_parameters
