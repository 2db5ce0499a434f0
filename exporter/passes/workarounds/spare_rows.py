"""Runs a builtin on inputs with spare rows of zeros, and slices the spare rows off its results.

The padding and the slices have constant parameters, so they stay within a delegate.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.support.movement import MAX_SLICE_RANK
from tflite_exporter.schema.ir.graph import Graph, Node, Value


def run_with_spare_rows(graph: Graph, node: Node, added: Sequence[Mapping[int, int]], spare: Sequence[int]) -> None:
    """`added` has the rows to append to each input, by axis. `spare` has the axes on which each output gains one."""
    b = Lowerer(graph)
    b.move_before(node)
    inputs = [
        b.tf.Pad(value, [(0, rows.get(axis, 0)) for axis in range(value.rank)]) if rows else value
        for value, rows in zip(node.inputs, added, strict=True)
    ]
    longer = [
        value.type._replace(shape=tuple(size + (axis in spare) for axis, size in enumerate(value.dims)))
        for value in node.outputs
    ]
    results = b.builtin_outputs(node.kind, *inputs, like=longer, **node.attrs)
    for old, new in zip(node.outputs, results, strict=True):
        if old.uses:
            old.replace_with(_without_last_rows(b, new, spare, old) if spare else new)
    node.remove()


def _without_last_rows(b: Lowerer, x: Value, axes: Sequence[int], like: Value) -> Value:
    if x.rank > MAX_SLICE_RANK:
        for axis in axes:
            x = b.tf.GatherV2(x, b.tf.Range(0, like.dims[axis], 1), axis)
        return x
    ends = [-1 if axis in axes else 0 for axis in range(x.rank)]
    whole_axes = sum(1 << axis for axis in range(x.rank) if axis not in axes)
    return b.builtin("STRIDED_SLICE", x, [0] * x.rank, ends, [1] * x.rank, like=like, end_mask=whole_axes)
