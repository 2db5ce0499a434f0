"""Keras saves one function under two keys. Such duplicates are converted once, and share their subgraph."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.schema.ir.constant import LARGE, Constant
from tflite_exporter.schema.ir.dims import known_sizes
from tflite_exporter.schema.ir.graph import Graph, Value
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
    pairs = [(first.graph, second.graph)]
    return all(_same_graph(*pair, pairs) for pair in pairs)


def _same_graph(first: Graph, second: Graph, pending: list[tuple[Graph, Graph]]) -> bool:
    """Subgraphs that have to be the same too are added to `pending`."""

    def same_attr(a: Any, b: Any) -> bool:
        if type(a) is type(b) is Graph:
            pending.extend([(a, b)] if a is not b and (a, b) not in pending else [])
            return True
        return bool(a == b)

    def same_value(a: Value, b: Value) -> bool:
        return _same_constant(a.constant, b.constant) if a.constant and b.constant else matched.get(a) is b

    nodes = [*first, first.end], [*second, second.end]
    if len(nodes[0]) != len(nodes[1]) or _types(first.inputs) != _types(second.inputs):
        return False
    matched = dict(zip(first.inputs, second.inputs, strict=True))
    for a, b in zip(*nodes, strict=True):
        if (a.op, a.attrs.keys(), len(a.inputs), len(a.outputs)) != (
            b.op,
            b.attrs.keys(),
            len(b.inputs),
            len(b.outputs),
        ):
            return False
        if not all(map(same_value, a.inputs, b.inputs)) or not all(same_attr(a.attrs[k], b.attrs[k]) for k in a.attrs):
            return False
        matched.update(zip(a.outputs, b.outputs, strict=True))
    return True


def _types(values: list[Value]) -> list[object]:
    return [(value.dtype, known_sizes(value.shape)) for value in values]


def _same_constant(a: Constant, b: Constant) -> bool:
    return a is b or ((a.dtype, a.shape) == (b.dtype, b.shape) and a.size < LARGE and np.array_equal(a.array, b.array))
