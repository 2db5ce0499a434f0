"""Decides which weights become int4, and in blocks of what size. The others are stored as in the dynamic mode."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from tflite_exporter.base.quantization import BLOCK_MULTIPLE, DEFAULT_BLOCK_SIZE, Settings
from tflite_exporter.operators.core.builtin import Product, product_of
from tflite_exporter.passes.tied_weights import have_equal_content, table_of, tied_layers
from tflite_exporter.quantize import kernels
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model

# The interpreter's own kernel for blocks fails on fewer rows.
_MIN_ROWS = 4
# Outside these bounds on the largest weight, float16 does not hold the scales well.
_PEAKS = (1e-4, 1e5)
# A smaller table, such as that of positions, saves too little to be worth its error.
_MIN_TABLE_SHARE = 0.05


def int4_block_sizes(model: Model, layers: Collection[Node], settings: Settings) -> dict[Node, int]:
    """The dense layers among `layers`, and the lookups, that get int4 weights. The size 0 stands for a whole row."""
    dense = {node: node.inputs[1] for node in layers if product_of(node) is Product.DENSE}
    tied = tied_layers(model.nodes(), dense)
    tables = {node: table for node, table in _large_tables(model, dense, settings).items() if node not in tied}
    wanted = DEFAULT_BLOCK_SIZE if settings.block_size is None else int(settings.block_size)
    shared = _with_same_weights(tied.values(), dense)
    sizes = {node: _block_size(matrix, wanted) for node, matrix in (dense | tables).items() if node not in shared}
    possible = {node: size for node, size in sizes.items() if size is not None}
    last = _with_same_weights(_output_layers(model, layers), dense)
    # Output layers are spared, unless that would leave nothing in int4.
    return {node: size for node, size in possible.items() if node not in last} or possible


def _large_tables(model: Model, dense: Mapping[Node, Value], settings: Settings) -> dict[Node, Value]:
    tables = {node: table for node in model.nodes() if (table := table_of(node))}
    sizes = {x: x.constant.size for x in (*dense.values(), *tables.values()) if x.constant}
    least = max(_MIN_TABLE_SHARE * sum(sizes.values()), kernels.MIN_DYNAMIC_WEIGHTS)
    return {
        node: table
        for node, table in tables.items()
        if sizes[table] >= least and not kernels.is_kept_float(node, settings.keep_float)
    }


def _block_size(matrix: Value, wanted: int) -> int | None:
    """The largest that fits, up to the wanted one. None if int4 cannot hold this matrix."""
    rows, columns = map(int, matrix.dims)
    if rows < _MIN_ROWS or not _PEAKS[0] < np.abs(matrix.array).max() < _PEAKS[1]:
        return None
    if not wanted:
        # Each row must start on a byte.
        return None if columns % 2 else 0
    sizes = range(BLOCK_MULTIPLE, min(wanted, columns) + 1, BLOCK_MULTIPLE)
    return max((size for size in sizes if not columns % size), default=None)


def _output_layers(model: Model, layers: Collection[Node]) -> set[Node]:
    """Those that no other layer follows, so that their errors reach an output undiluted."""
    found = set()
    for signature in model.signatures:
        before_layer: set[Value] = set()
        for node in reversed(list(signature.graph)):
            followed = not before_layer.isdisjoint(node.outputs)
            if followed or kernels.weights_of(node) or node.subgraphs():
                before_layer.update(node.inputs)
            if node in layers and not followed:
                found.add(node)
    return found


def _with_same_weights(chosen: Collection[Node], dense: Mapping[Node, Value]) -> set[Node]:
    """Another signature may use the same weights in another role. They must not be stored in two forms."""
    weights = [dense[node] for node in chosen if node in dense]
    return {node for node, matrix in dense.items() if any(have_equal_content(matrix, other) for other in weights)}
