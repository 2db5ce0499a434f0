"""Several kernels fail, crash or give a garbled shape on an empty operand, as when a detector has found no boxes.

Where the graph itself may make a size 0, they get a spare row.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from tflite_exporter.graph.rewrite import rewrite_node
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.workarounds.empty_sizes import EmptySizes, find_empty_sizes
from tflite_exporter.passes.workarounds.spare_rows import run_with_spare_rows
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model

_SOFTMAXES = ("tfl.SOFTMAX", "tfl.LOG_SOFTMAX")


class _Rows(NamedTuple):
    """Axes that have one size, and along which a further row of zeros leaves the other results as they are."""

    # The axis of each input that has one, by position.
    inputs: dict[int, int]
    # It is None for the axis that a product sums over.
    output: int | None


def _of_images(node: Node) -> Iterator[_Rows]:
    yield _Rows({0: 0}, 0)


def _of_pool(node: Node) -> Iterator[_Rows]:
    return (_Rows({0: axis}, axis) for axis in (0, 3))


def _of_product(node: Node) -> Iterator[_Rows]:
    (x, y), rank = node.inputs, node.output.rank
    rows, inner_x = (-1, -2) if node.attrs["adj_x"] else (-2, -1)
    inner_y, columns = (-1, -2) if node.attrs["adj_y"] else (-2, -1)
    yield _Rows({0: x.rank + rows}, rank - 2)
    yield _Rows({1: y.rank + columns}, rank - 1)
    yield _Rows({0: x.rank + inner_x, 1: y.rank + inner_y}, None)
    for axis in range(-rank, -2):
        sizes = {at: z.dims[axis] for at, z in enumerate((x, y)) if z.rank >= -axis and z.dims[axis] != 1}
        # Of two different sizes, one may turn out to be 1 and be broadcast.
        if len(set(sizes.values())) == 1:
            yield _Rows({at: node.inputs[at].rank + axis for at in sizes}, rank + axis)


def _of_gathered_slices(node: Node) -> Iterator[_Rows]:
    rank, depth = node.inputs[0].rank, node.inputs[1].dims[-1]
    for axis in range(depth, rank) if isinstance(depth, int) else ():
        yield _Rows({0: axis}, node.output.rank - rank + axis)


def _of_mirror_padding(node: Node) -> Iterator[_Rows]:
    for axis, pair in enumerate(node.inputs[1].array if node.inputs[1].constant else ()):
        if not pair.any():
            yield _Rows({0: axis}, axis)


def _of_reversal(node: Node) -> Iterator[_Rows]:
    x, axes = node.inputs
    if axes.constant is not None:
        yield from (_Rows({0: axis}, axis) for axis in range(max(at % x.rank for at in axes.ints()) + 1, x.rank))


def _of_reversed_sequences(node: Node) -> Iterator[_Rows]:
    yield _Rows({0: node.attrs["batch_dim"], 1: 0}, node.attrs["batch_dim"])


def _of_unpacking(node: Node) -> Iterator[_Rows]:
    rank = node.inputs[0].rank
    kept = [axis for axis in range(rank) if axis != node.attrs["axis"] % rank]
    return (_Rows({0: axis}, position) for position, axis in enumerate(kept))


_ROWS: dict[str, Callable[[Node], Iterator[_Rows]]] = {
    **dict.fromkeys(("tfl.CONV_2D", "tfl.DEPTHWISE_CONV_2D", "tfl.DEPTH_TO_SPACE", "tfl.SPACE_TO_DEPTH"), _of_images),
    **dict.fromkeys(("tfl.AVERAGE_POOL_2D", "tfl.MAX_POOL_2D"), _of_pool),
    "tfl.BATCH_MATMUL": _of_product,
    "tfl.GATHER_ND": _of_gathered_slices,
    "tfl.MIRROR_PAD": _of_mirror_padding,
    "tfl.REVERSE_SEQUENCE": _of_reversed_sequences,
    "tfl.REVERSE_V2": _of_reversal,
    "tfl.UNPACK": _of_unpacking,
}


def allow_empty_operands(model: Model) -> None:
    for graph, empty in find_empty_sizes(model).items():
        for node in graph if empty.unknowns else ():
            if node.op in _ROWS and _has_known_ranks(node):
                _protect(graph, node, empty)
            elif node.op in _SOFTMAXES and _has_known_ranks(node) and empty.may_be_zero(node.output.dims[-1]):
                rewrite_node(Lowerer(graph), node, _softmax_of_at_least_one)


def _has_known_ranks(node: Node) -> bool:
    return all(value.shape is not None for value in (*node.inputs, *node.outputs))


def _protect(graph: Graph, node: Node, empty: EmptySizes) -> None:
    chosen = [
        rows
        for rows in _ROWS[node.op](node)
        if any(empty.may_be_zero(node.inputs[at].dims[axis]) for at, axis in rows.inputs.items())
    ]
    if chosen:
        added = [{rows.inputs[at]: 1 for rows in chosen if at in rows.inputs} for at in range(len(node.inputs))]
        run_with_spare_rows(graph, node, added, [rows.output for rows in chosen if rows.output is not None])


def _softmax_of_at_least_one(b: Lowerer, node: Node) -> Value:
    """A spare element would take its share from the others, so it is added only where there are none."""
    tf, x = b.tf, node.inputs[0]
    after_last_axis = [(0, 0)] * (x.rank - 1) + [(0, 1)]
    is_empty = tf.Sub(1, tf.Minimum(b.value(x.dims[-1]), 1))
    padded = tf.Pad(x, tf.Mul(is_empty, after_last_axis))
    return tf.Slice(b.builtin(node.kind, padded, like=padded, **node.attrs), [0] * x.rank, tf.Shape(x))
