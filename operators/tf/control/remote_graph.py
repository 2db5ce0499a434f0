"""RemoteFusedGraphExecute, a node that carries a subgraph for a vendor's executor.

The reader adds that subgraph as the attribute `remote_graph`. No pass looks inside it: it only gives the evaluator
something to run, and the outputs their shapes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import declare_signature, decomposition, kernel, lowering, shape_rule
from tflite_exporter.schema.ir.dims import Shape, fresh_shape, known_sizes
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Graph, Value

_OP = "RemoteFusedGraphExecute"
_INFO = "serialized_remote_fused_graph_execute_info"
declare_signature(_OP, f"inputs:*Tinputs | outputs:*Toutputs | Tinputs Toutputs {_INFO} output_sizes")


@kernel(_OP, fold=False)
def _run(*inputs: Array, remote_graph: Callable[..., list[Array]]) -> list[Array]:
    return remote_graph(*inputs)


@decomposition(_OP)
def _infer_output_sizes(
    b: Builder, *inputs: Value, remote_graph: Graph | None = None, **attrs: Any
) -> list[Value] | None:
    if remote_graph is None:
        return None
    # Constant inputs stay constants, because a shape may depend on their content.
    inner = Builder(Graph(remote_graph.name, [value.type.new() for value in inputs]))
    stand_ins = [
        stand_in if value.constant is None else inner.constant(value.constant)
        for value, stand_in in zip(inputs, inner.graph.inputs, strict=True)
    ]
    sizes = tuple(known_sizes(value.shape) for value in inner.inline(remote_graph, stand_ins))
    return b.op(
        _OP, *inputs, **{name: attrs[name] for name in ("Toutputs", _INFO) if name in attrs}, output_sizes=sizes
    )


@shape_rule(_OP)
def _shapes(*inputs: Value, output_sizes: Sequence[Sequence[int | None] | None] = ()) -> list[Shape | None] | None:
    return list(map(fresh_shape, output_sizes)) or None


@lowering(_OP)
def _lower(b: Lowerer, *inputs: Value, serialized_remote_fused_graph_execute_info: str) -> list[Value]:
    return b.custom(_OP, *inputs, serialized_remote_fused_graph_execute_info=serialized_remote_fused_graph_execute_info)
