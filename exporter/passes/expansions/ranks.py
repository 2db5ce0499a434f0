"""Runs a builtin at another rank, by merging the neighbouring axes that it treats alike."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from tflite_exporter.graph.rewrite import Replacement
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.expansions.table import Spellings, reshaped, sizes
from tflite_exporter.passes.matching import BINARY, REDUCTIONS, UNARY, remake
from tflite_exporter.schema.ir.dtypes import INT32
from tflite_exporter.schema.ir.graph import Node, TensorType, Value

SPELLINGS = Spellings()

ELEMENTWISE = (*(op.removeprefix("tfl.") for op in (*UNARY, *BINARY)), "PRELU", "SELECT_V2", "ATAN2", "ADD_N")
_REDUCING = (*(op.removeprefix("tfl.") for op in REDUCTIONS), "REDUCE_ANY", "REDUCE_ALL")
# The GPU delegate slices and pads only tensors of rank 3 or 4.
_LEAST_RANK = 3


def _runs(roles: Sequence[object]) -> list[list[int]]:
    """The neighbouring axes that have equal roles. An axis with the role None is left out."""
    axes = (axis for axis, role in enumerate(roles) if role is not None)
    return [list(run) for _, run in itertools.groupby(axes, roles.__getitem__)]


def _merged(shape: Sequence[int], runs: Sequence[Sequence[int]]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis] for axis in run) for run in runs)


def _view(b: Lowerer, x: Value, runs: Sequence[Sequence[int]]) -> Value:
    return b.tf.Reshape(x, list(_merged(sizes(x), runs)))


def _type(x: Value, runs: Sequence[Sequence[int]]) -> TensorType:
    return TensorType(x.dtype, _merged(sizes(x), runs))


def _around(axis: int, rank: int) -> list[list[int]]:
    axis %= rank
    return [list(range(axis)), [axis], list(range(axis + 1, rank))]


@SPELLINGS.of("ADD MUL")
def _give_equal_ranks(b: Lowerer, node: Node) -> Replacement:
    rank = node.output.rank
    if all(x.rank == rank for x in node.inputs):
        return None
    return remake(b, node, *(b.tf.Reshape(x, [1] * (rank - x.rank) + sizes(x)) for x in node.inputs))


@SPELLINGS.of(" ".join(ELEMENTWISE))
def _merge_broadcast_axes(b: Lowerer, node: Node) -> Replacement:
    result = sizes(node.output)
    if not result:
        return None
    shapes = [[1] * (len(result) - x.rank) + sizes(x) for x in node.inputs]
    runs = _runs([None if size == 1 else [shape[at] == 1 for shape in shapes] for at, size in enumerate(result)])
    runs = runs or [[]]
    inputs = [
        b.tf.Reshape(x, list(_merged(shape, runs))) if x.rank else x
        for x, shape in zip(node.inputs, shapes, strict=True)
    ]
    return reshaped(b, remake(b, node, *inputs, like=_type(node.output, runs)), node.output)


@SPELLINGS.of(" ".join(ELEMENTWISE))
def _broadcast_first(b: Lowerer, node: Node) -> Replacement:
    shape = node.output.dims
    if all(x.shape in ((), shape) for x in node.inputs):
        return None
    return remake(b, node, *(x if x.shape in ((), shape) else b.tf.BroadcastTo(x, shape) for x in node.inputs))


@SPELLINGS.of(" ".join(_REDUCING))
def _merge_reduced_axes(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    reduced = {axis % x.rank for axis in node.inputs[1].ints()}
    runs = _runs([None if size == 1 else axis in reduced for axis, size in enumerate(sizes(x))])
    axes = [at for at, run in enumerate(runs) if run[0] in reduced]
    if not axes:
        return reshaped(b, x, node.output)
    like = _type(x, [[] if run[0] in reduced else run for run in runs])
    return reshaped(b, remake(b, node, _view(b, x, runs), axes, like=like, keep_dims=True), node.output)


@SPELLINGS.of("TRANSPOSE")
def _merge_axes_that_stay_together(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    order = [axis % x.rank for axis in node.inputs[1].ints() if sizes(x)[axis] != 1]
    present = sorted(order)
    runs = _runs([order.index(axis) - present.index(axis) if axis in order else None for axis in range(x.rank)])
    permutation = sorted(range(len(runs)), key=lambda at: order.index(runs[at][0]))
    view = _view(b, x, runs)
    if len(runs) <= 4:
        return reshaped(b, b.tf.Transpose(view, permutation), node.output)
    # Any permutation is a series of moves of one axis, and each of those has rank 4.
    shape, now = sizes(view), list(range(len(runs)))
    for place, axis in enumerate(permutation):
        at = now.index(axis)
        if at != place:
            blocks = _merged(shape, [now[:place], now[place:at], [axis], now[at + 1 :]])
            view = b.tf.Transpose(b.tf.Reshape(view, list(blocks)), [0, 2, 1, 3])
            now.insert(place, now.pop(at))
    return reshaped(b, view, node.output)


@SPELLINGS.of("SOFTMAX LOG_SOFTMAX")
def _on_rows(b: Lowerer, node: Node) -> Replacement:
    runs = _around(-1, node.output.rank)[:2]
    return reshaped(b, remake(b, node, _view(b, node.inputs[0], runs), like=_type(node.output, runs)), node.output)


@SPELLINGS.of("CONCATENATION")
def _join_at_rank_three(b: Lowerer, node: Node) -> Replacement:
    runs = _around(node.attrs.get("axis", 0), node.output.rank)
    parts = [_view(b, x, runs) for x in node.inputs]
    return reshaped(b, remake(b, node, *parts, like=_type(node.output, runs), axis=1), node.output)


@SPELLINGS.of("SPLIT SPLIT_V")
def _split_at_rank_three(b: Lowerer, node: Node) -> Replacement:
    x, axis = (node.inputs[1], node.inputs[0]) if node.kind == "SPLIT" else (node.inputs[0], node.inputs[2])
    runs = _around(axis.item(), x.rank)
    inputs = (1, _view(b, x, runs)) if node.kind == "SPLIT" else (_view(b, x, runs), node.inputs[1], 1)
    parts = b.builtin_outputs(node.kind, *inputs, like=[_type(part, runs) for part in node.outputs], **node.attrs)
    return [reshaped(b, part, like) for part, like in zip(parts, node.outputs, strict=True)]


@SPELLINGS.of("BATCH_MATMUL")
def _merge_batch_axes(b: Lowerer, node: Node) -> Replacement:
    x, y = node.inputs
    if sizes(x)[:-2] != sizes(y)[:-2]:
        return None
    runs = _around(-2, x.rank)
    product = remake(b, node, _view(b, x, runs), _view(b, y, runs), like=_type(node.output, runs))
    return reshaped(b, product, node.output)


def _runs_between(x: Value, touched: Sequence[bool]) -> list[list[int]]:
    """Each touched axis alone, and the others merged. Empty runs fill up to the least rank."""
    roles = [axis if touched[axis] else None if size == 1 else "whole" for axis, size in enumerate(sizes(x))]
    runs = _runs(roles)
    return [[] for _ in range(_LEAST_RANK - len(runs))] + runs


@SPELLINGS.of("PAD PADV2 MIRROR_PAD")
def _merge_unpadded_axes(b: Lowerer, node: Node) -> Replacement:
    x, paddings, *filler = node.inputs
    pairs = paddings.array.tolist()
    runs = _runs_between(x, [any(pair) for pair in pairs])
    merged = b.constant([pairs[run[0]] if run else [0, 0] for run in runs], INT32)
    return reshaped(b, remake(b, node, _view(b, x, runs), merged, *filler, like=_type(node.output, runs)), node.output)


@SPELLINGS.of("SLICE STRIDED_SLICE")
def _merge_whole_axes(b: Lowerer, node: Node) -> Replacement:
    """The result has no masks, and no bounds that count from the end, except to step down to the first element."""
    x = node.inputs[0]
    if node.attrs.get("ellipsis_mask") or node.attrs.get("new_axis_mask") or 0 in sizes(node.output):
        return None
    picks = _picked(node)
    runs = _runs_between(x, [pick != range(size) for pick, size in zip(picks, sizes(x), strict=True)])
    view = _view(b, x, runs)
    picks = [picks[run[0]] if len(run) == 1 else range(size) for run, size in zip(runs, sizes(view), strict=True)]
    stops = [pick.stop if pick.stop >= 0 else -size - 1 for pick, size in zip(picks, sizes(view), strict=True)]
    like = TensorType(x.dtype, tuple(map(len, picks)))
    part = b.builtin("STRIDED_SLICE", view, [p.start for p in picks], stops, [p.step for p in picks], like=like)
    return reshaped(b, part, node.output)


def _picked(node: Node) -> list[range]:
    """The indices that a slice takes on each axis."""
    shape, starts = sizes(node.inputs[0]), node.inputs[1].ints()
    if node.kind == "SLICE":
        return [range(start, start + size) for start, size in zip(starts, sizes(node.output), strict=True)]
    picks = [range(size) for size in shape]
    for axis, (start, stop, step) in enumerate(zip(starts, node.inputs[2].ints(), node.inputs[3].ints(), strict=True)):
        from_start, to_end, shrink = (
            node.attrs.get(f"{mask}_mask", 0) >> axis & 1 for mask in ("begin", "end", "shrink_axis")
        )
        if shrink:
            picks[axis] = range(start % shape[axis], start % shape[axis] + 1)
        else:
            picks[axis] = picks[axis][None if from_start else start : None if to_end else stop : step]
    return picks
