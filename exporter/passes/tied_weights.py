"""Embedding tables, and the dense layers that use the same weights, as the output layer of a language model does."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tflite_exporter.operators.core.builtin import Product, product_of
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model


def tie_weights(model: Model) -> None:
    """Make the table and the weights one tensor, so that no rewrite folds anything into one of the two."""
    for graph in model.graphs():
        for lookup, layer in tied_layers(graph, graph).items():
            layer.inputs[1].replace_uses(lookup.inputs[0])


def table_of(node: Node) -> Value | None:
    """The constant matrix whose rows this node looks up, if it does that."""
    if node.op != "tfl.GATHER" or node.attrs["axis"] not in (0, -2) or node.attrs["batch_dims"]:
        return None
    table = node.inputs[0]
    return table if table.constant is not None and table.dtype is FLOAT32 and table.rank == 2 else None


def tied_layers(lookups: Iterable[Node], layers: Iterable[Node]) -> dict[Node, Node]:
    """For each of `lookups` whose table is also the weights of one of `layers`, that layer."""
    dense = [node for node in layers if product_of(node) is Product.DENSE and node.inputs[1].constant is not None]
    tied = {}
    for lookup in lookups:
        table = table_of(lookup)
        if table is not None and (layer := next((x for x in dense if have_equal_content(table, x.inputs[1])), None)):
            tied[lookup] = layer
    return tied


def have_equal_content(first: Value, second: Value) -> bool:
    """For two constant matrices."""
    if first.constant is second.constant:
        return True
    if first.shape != second.shape:
        return False
    one, other = first.array, second.array
    return np.array_equal(one[:1], other[:1]) and np.array_equal(one, other)
