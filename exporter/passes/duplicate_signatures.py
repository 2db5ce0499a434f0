"""Keras saves one function under two keys. Such duplicates are converted once, and share their subgraph."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.schema.ir.constant import LARGE, Constant
from tflite_exporter.schema.ir.dims import known_sizes
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model, Signature


def merge_duplicate_signatures(model: Model) -> None:
    distinct: list[Signature] = []
    for signature in model.signatures:
        original = next((other for other in distinct if _same_signature(signature, other)), None)
        if original is None:
            distinct.append(signature)
        else:
            model.aliases[signature.key] = original.key
    model.signatures = distinct


def _same_signature(first: Signature, second: Signature) -> bool:
    if (first.input_names, first.output_names) != (second.input_names, second.output_names):
        return False
    pending = [(first.graph, second.graph)]
    return all(_same_graph(*pair, pending) for pair in pending)


def _same_graph(first: Graph, second: Graph, pending: list[tuple[Graph, Graph]]) -> bool:
    """Subgraphs that have to be the same too are added to `pending`."""

    def same_attr(a: Any, b: Any) -> bool:
        if type(a) is type(b) is Graph:
            if a is not b and (a, b) not in pending:
                pending.append((a, b))
            return True
        return bool(a == b)

    def same_value(a: Value, b: Value) -> bool:
        return _same_constant(a.constant, b.constant) if a.constant and b.constant else matched.get(a) is b

    nodes = [*first, first.end], [*second, second.end]
    if len(nodes[0]) != len(nodes[1]) or _types(first.inputs) != _types(second.inputs):
        return False
    matched = dict(zip(first.inputs, second.inputs, strict=True))
    for a, b in zip(*nodes, strict=True):
        if _outline(a) != _outline(b):
            return False
        if not all(map(same_value, a.inputs, b.inputs)) or not all(same_attr(a.attrs[k], b.attrs[k]) for k in a.attrs):
            return False
        matched.update(zip(a.outputs, b.outputs, strict=True))
    return True


def _outline(node: Node) -> tuple[object, ...]:
    return node.op, node.attrs.keys(), len(node.inputs), len(node.outputs)


def _types(values: list[Value]) -> list[object]:
    return [(value.dtype, known_sizes(value.shape)) for value in values]


def _same_constant(a: Constant, b: Constant) -> bool:
    if a is b:
        return True
    if (a.dtype, a.shape) != (b.dtype, b.shape) or a.size >= LARGE or not np.array_equal(a.array, b.array):
        return False
    # 0.0 and -0.0 are equal as numbers, but give different results as divisors.
    return a.array.dtype.hasobject or a.array.tobytes() == b.array.tobytes()
