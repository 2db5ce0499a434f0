"""Runs an operator at a lower rank, by merging neighbouring axes that it treats alike.

A *run* is a list of neighbouring axes that are merged into one.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TypeAlias

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.schema.ir.dims import Dim, Shape, product
from tflite_exporter.schema.ir.graph import Value

Runs: TypeAlias = list[list[int]]


def runs_of(roles: Sequence[object]) -> Runs:
    """Group neighbouring axes that have equal roles. An axis with the role None is left out."""
    axes = (axis for axis, role in enumerate(roles) if role is not None)
    return [list(run) for _, run in itertools.groupby(axes, roles.__getitem__)]


def runs_around(axis: int, rank: int) -> Runs:
    """Three runs: the axes before `axis`, `axis` itself, and the axes after it."""
    axis %= rank
    return [list(range(axis)), [axis], list(range(axis + 1, rank))]


def broadcast_runs(inputs: Sequence[Value], result: Shape) -> Runs:
    """Group neighbouring axes along which the same inputs are broadcast."""

    def role(axis: int) -> object:
        sizes = [with_rank(x, len(result))[axis] for x in inputs]
        return [size == 1 for size in sizes] if all(size in (1, result[axis]) for size in sizes) else axis

    return runs_of([None if size == 1 else role(axis) for axis, size in enumerate(result)])


def with_rank(x: Value, rank: int) -> Shape:
    """The shape of `x`, with leading ones up to `rank`, as broadcasting sees it."""
    return (1,) * (rank - x.rank) + x.dims


def merged(shape: Shape, runs: Runs) -> Shape:
    """The shape with one size for each run."""
    return tuple(product(shape[axis] for axis in run) for run in runs)


def merge_axes(b: Builder, x: Value, runs: Runs, shape: Shape | None = None) -> Value:
    """Reshape to one axis for each run of `shape`, which is that of `x` unless it is given."""
    shape = shape or x.dims
    # A product with too many terms for a `Dim` is left to the runtime.
    sizes = [
        b.tf.Prod([shape[axis] for axis in run], [0]) if isinstance(size, Dim) and size.opaque else size
        for run, size in zip(runs, merged(shape, runs), strict=True)
    ]
    return b.tf.Reshape(x, sizes)


def fold_around(b: Builder, x: Value, axis: int) -> Value:
    """Reshape to [axes before, `axis`, axes after]."""
    return merge_axes(b, x, runs_around(axis, x.rank))


def unfold(b: Builder, folded: Value, like: Value, axis: int) -> Value:
    """The reverse of `fold_around`, for a tensor whose middle axis may have been resized."""
    return b.tf.Reshape(folded, [*like.dims[:axis], folded.dims[1], *like.dims[axis + 1 :]])


def transpose_in_low_rank(b: Builder, x: Value, order: Sequence[int], max_rank: int) -> Value:
    """Transpose by `order`, using only transposes of at most `max_rank` axes.

    Axes that stay neighbours are merged into a run. If there are still too many runs, they are moved into place one at
    a time.
    """

    def staying_together(after: list[int]) -> Runs:
        return [[now[at] for at in run] for run in runs_of([after.index(axis) - at for at, axis in enumerate(now)])]

    shape = x.dims
    now, wanted = ([axis for axis in axes if shape[axis] != 1] for axes in (range(x.rank), order))
    while now != wanted:
        after, runs = wanted, staying_together(wanted)
        if len(runs) > max_rank:
            placed = next(at for at, axis in enumerate(wanted) if axis != now[at])
            after = list(dict.fromkeys([*wanted[:placed], *next(run for run in runs if wanted[placed] in run), *now]))
            runs = staying_together(after)
        places = [after.index(run[0]) for run in runs]
        x, now = b.tf.Transpose(merge_axes(b, x, runs, shape), [places.index(at) for at in sorted(places)]), after
    return b.tf.Reshape(x, [shape[axis] for axis in order])
