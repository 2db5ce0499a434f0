"""Runs a builtin at another rank, by merging the neighbouring axes that it treats alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tflite_exporter.graph.rewrite import Replacement, Rules
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.support.axes import (
    Runs,
    broadcast_runs,
    merge_axes,
    merged,
    runs_around,
    runs_of,
    transpose_in_low_rank,
    with_rank,
)
from tflite_exporter.passes.matching import ELEMENTWISE, REDUCTION, remake, reshaped, sizes, with_shape
from tflite_exporter.schema.ir.dtypes import INT32
from tflite_exporter.schema.ir.graph import Node, TensorType, Value

RULES = Rules(Lowerer)

# The GPU delegate slices and pads only tensors of rank 3 or 4.
_MIN_RANK = 3
_MAX_TRANSPOSED_RANK = 4


def _merged_type(x: Value, runs: Runs) -> TensorType:
    return with_shape(x, merged(tuple(sizes(x)), runs))


def _at_lower_rank(b: Lowerer, node: Node, runs: Runs, *inputs: Any, **changes: Any) -> Value:
    """Rebuild `node` on `inputs`, whose axes are merged already, and reshape its result to the old shape."""
    return reshaped(b, remake(b, node, *inputs, like=_merged_type(node.output, runs), **changes), node.output)


@RULES.on("tfl.ADD", "tfl.MUL")
def _give_equal_ranks(b: Lowerer, node: Node) -> Replacement:
    rank = node.output.rank
    if all(x.rank == rank for x in node.inputs):
        return None
    return remake(b, node, *(b.tf.Reshape(x, with_rank(x, rank)) for x in node.inputs))


@RULES.on(ELEMENTWISE, "tfl.ADD_N")
def _merge_broadcast_axes(b: Lowerer, node: Node) -> Replacement:
    if not node.output.rank:
        return None
    runs = broadcast_runs(node.inputs, node.output.dims) or [[]]
    inputs = [merge_axes(b, x, runs, with_rank(x, node.output.rank)) if x.rank else x for x in node.inputs]
    return _at_lower_rank(b, node, runs, *inputs)


@RULES.on(ELEMENTWISE, "tfl.ADD_N")
def _broadcast_first(b: Lowerer, node: Node) -> Replacement:
    shape = node.output.dims
    if all(x.shape in ((), shape) for x in node.inputs):
        return None
    return remake(b, node, *(x if x.shape in ((), shape) else b.tf.BroadcastTo(x, shape) for x in node.inputs))


@RULES.on(REDUCTION)
def _merge_reduced_axes(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    reduced = {axis % x.rank for axis in node.inputs[1].ints()}
    runs = runs_of([None if size == 1 else axis in reduced for axis, size in enumerate(sizes(x))])
    axes = [at for at, run in enumerate(runs) if run[0] in reduced]
    if not axes:
        return reshaped(b, x, node.output)
    like = _merged_type(x, [[] if run[0] in reduced else run for run in runs])
    return reshaped(b, remake(b, node, merge_axes(b, x, runs), axes, like=like, keep_dims=True), node.output)


@RULES.on("tfl.TRANSPOSE")
def _merge_axes_that_stay_together(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    return transpose_in_low_rank(b, x, [axis % len(sizes(x)) for axis in node.inputs[1].ints()], _MAX_TRANSPOSED_RANK)


@RULES.on("tfl.SOFTMAX", "tfl.LOG_SOFTMAX")
def _on_rows(b: Lowerer, node: Node) -> Replacement:
    runs = runs_around(-1, node.output.rank)[:2]
    return _at_lower_rank(b, node, runs, merge_axes(b, node.inputs[0], runs))


@RULES.on("tfl.CONCATENATION")
def _join_at_rank_three(b: Lowerer, node: Node) -> Replacement:
    runs = runs_around(node.attrs["axis"], node.output.rank)
    parts = [merge_axes(b, x, runs) for x in node.inputs]
    return _at_lower_rank(b, node, runs, *parts, axis=1)


@RULES.on("tfl.SPLIT", "tfl.SPLIT_V")
def _split_at_rank_three(b: Lowerer, node: Node) -> Replacement:
    x, axis = (node.inputs[1], node.inputs[0]) if node.kind == "SPLIT" else (node.inputs[0], node.inputs[2])
    runs = runs_around(axis.item(), x.rank)
    inputs = (1, merge_axes(b, x, runs)) if node.kind == "SPLIT" else (merge_axes(b, x, runs), node.inputs[1], 1)
    parts = b.builtin_outputs(
        node.kind, *inputs, like=[_merged_type(part, runs) for part in node.outputs], **node.attrs
    )
    return [reshaped(b, part, like) for part, like in zip(parts, node.outputs, strict=True)]


def _runs_between(x: Value, touched: Sequence[bool]) -> list[list[int]]:
    """Each touched axis is a run, and the axes between are merged. Empty runs pad the rank to `_MIN_RANK`."""
    roles = [axis if touched[axis] else None if size == 1 else "whole" for axis, size in enumerate(sizes(x))]
    runs = runs_of(roles)
    return [[] for _ in range(_MIN_RANK - len(runs))] + runs


@RULES.on("tfl.PAD", "tfl.PADV2", "tfl.MIRROR_PAD")
def _merge_unpadded_axes(b: Lowerer, node: Node) -> Replacement:
    x, paddings, *filler = node.inputs
    pairs = paddings.array.tolist()
    runs = _runs_between(x, [any(pair) for pair in pairs])
    amounts = b.constant([pairs[run[0]] if run else [0, 0] for run in runs], INT32)
    return _at_lower_rank(b, node, runs, merge_axes(b, x, runs), amounts, *filler)


@RULES.on("tfl.STRIDED_SLICE")
def _add_new_axes_afterwards(b: Lowerer, node: Node) -> Replacement:
    x, *bounds = node.inputs
    new_axes = node.attrs["new_axis_mask"]
    if not new_axes or node.attrs["ellipsis_mask"] or node.attrs["offset"]:
        return None
    kept = [entry for entry in range(len(bounds[0].ints())) if not new_axes >> entry & 1]
    masks = {
        mask: sum((node.attrs[mask] >> entry & 1) << place for place, entry in enumerate(kept))
        for mask in ("begin_mask", "end_mask", "shrink_axis_mask")
    }
    return reshaped(b, b.tf.StridedSlice(x, *(vector.array[kept] for vector in bounds), **masks), node.output)


@RULES.on("tfl.SLICE", "tfl.STRIDED_SLICE")
def _merge_whole_axes(b: Lowerer, node: Node) -> Replacement:
    """The result has no masks, and no bounds that count from the end, except to step down to the first element."""
    x = node.inputs[0]
    if node.attrs.get("ellipsis_mask") or node.attrs.get("new_axis_mask") or 0 in sizes(node.output):
        return None
    picks = _sliced_indices(node)
    runs = _runs_between(x, [pick != range(size) for pick, size in zip(picks, sizes(x), strict=True)])
    view = merge_axes(b, x, runs)
    picks = [picks[run[0]] if len(run) == 1 else range(size) for run, size in zip(runs, sizes(view), strict=True)]
    stops = [pick.stop if pick.stop >= 0 else -size - 1 for pick, size in zip(picks, sizes(view), strict=True)]
    like = with_shape(x, tuple(map(len, picks)))
    part = b.builtin("STRIDED_SLICE", view, [p.start for p in picks], stops, [p.step for p in picks], like=like)
    return reshaped(b, part, node.output)


def _sliced_indices(node: Node) -> list[range]:
    """The indices that a slice takes on each axis."""
    shape, starts = sizes(node.inputs[0]), node.inputs[1].ints()
    if node.kind == "SLICE":
        return [range(start, start + size) for start, size in zip(starts, sizes(node.output), strict=True)]
    picks = [range(size) for size in shape]
    for axis, (start, stop, step) in enumerate(zip(starts, node.inputs[2].ints(), node.inputs[3].ints(), strict=True)):
        from_start, to_end, shrink = (
            node.attrs[f"{mask}_mask"] >> axis & 1 for mask in ("begin", "end", "shrink_axis")
        )
        if shrink:
            picks[axis] = range(start % shape[axis], start % shape[axis] + 1)
            continue
        first = None if from_start else start
        if node.attrs["offset"]:
            # Only a .tflite source has this option. Each end then counts from the first index that is taken.
            stop += picks[axis][first::step].start
        picks[axis] = picks[axis][first : None if to_end else stop : step]
    return picks
