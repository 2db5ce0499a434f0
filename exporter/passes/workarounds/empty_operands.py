"""Several kernels fail, crash or give a garbled shape on an empty operand, as when a detector has found no boxes.

Where the graph itself may make a size 0, they get a spare row. The model's own inputs are taken not to be empty.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Set
from typing import NamedTuple

from tflite_exporter.graph.rewrite import rewrite_node
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.workarounds.empty_results import MAY_GIVE_NOTHING
from tflite_exporter.passes.workarounds.spare_rows import run_with_spare_rows
from tflite_exporter.schema.ir.dims import Size, free_sizes, is_free, lower_bound
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model

_MAX_SLICED_RANK = 5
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
    for graph in model.graphs():
        possibly_zero = _possibly_zero(graph)
        for node in graph if possibly_zero else ():
            if node.op in _ROWS and _can_be_sliced(node):
                _protect(graph, node, possibly_zero)
            elif node.op in _SOFTMAXES and _can_be_sliced(node) and _may_be_zero(node.output.dims[-1], possibly_zero):
                rewrite_node(Lowerer(graph), node, _softmax_of_at_least_one)


def _possibly_zero(graph: Graph) -> set[Size]:
    """The unknown sizes that first occur in a result that may be empty."""
    found: set[Size] = set()
    met = {size for value in graph.inputs for size in value.shape or ()}
    for node in graph:
        new = {size for value in node.outputs for size in value.shape or ()} - met
        met |= new
        given = (size for value in node.inputs for size in value.shape or ())
        if new and (node.op in MAY_GIVE_NOTHING or (found and any(_may_be_zero(size, found) for size in given))):
            found.update(filter(is_free, new))
    return found


def _may_be_zero(size: Size, possibly_zero: Set[Size]) -> bool:
    return not possibly_zero.isdisjoint(free_sizes(size)) and lower_bound(size, least=0) < 1


def _can_be_sliced(node: Node) -> bool:
    return all(x.shape is not None and x.rank <= _MAX_SLICED_RANK for x in (*node.inputs, *node.outputs))


def _protect(graph: Graph, node: Node, possibly_zero: Set[Size]) -> None:
    chosen = [
        rows
        for rows in _ROWS[node.op](node)
        if any(_may_be_zero(node.inputs[at].dims[axis], possibly_zero) for at, axis in rows.inputs.items())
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
