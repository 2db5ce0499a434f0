"""Rounding that needs no data.

Neighbouring pixels are alike, and most activations are positive, so errors that point the same way add up. Moving the
threshold of rounding a little makes them cancel instead.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from tflite_exporter.schema.ir.dtypes import Array

_Function: TypeAlias = Callable[[Array], Array]
_MAX_BALANCED = 2**20
# The search for an offset reaches this many times as far as the offset lies on average.
_REACH = 3.0


class _Group(NamedTuple):
    """Weights whose errors should cancel. They lie along these axes of [row, tap, channel]."""

    axes: tuple[int, ...]
    # How much the square of the sum of their errors counts, beside the sum of their squares.
    weight: float
    bisections: int


_WINDOW, _ROW = _Group((1,), 2.0, 6), _Group((1, 2), 0.3, 4)


def balanced_rounding(size: int, taps: int, nearest: _Function) -> _Function:
    """What rounds some rows of a layer with `size` weights. A row spans `taps` pixels. `nearest` rounds in float32."""
    return nearest if size > _MAX_BALANCED else partial(_balanced_rows, taps, nearest)


def _balanced_rows(taps: int, nearest: _Function, rows: Array) -> Array:
    aims = exact = np.ascontiguousarray(rows).reshape(len(rows), taps, -1)
    movable = None if exact.all() else (exact != 0).astype(np.float32)
    if taps > 1:
        aims = _shifted(exact, aims, movable, _WINDOW, nearest)
    if exact.shape[2] > 1:
        aims = _shifted(exact, aims, movable, _ROW, nearest)
    return nearest(aims).reshape(rows.shape)


def _shifted(exact: Array, aims: Array, movable: Array | None, group: _Group, nearest: _Function) -> Array:
    """Add the best offset for each group to the `aims`, except where `movable` is 0.

    The least error is where the offset equals the group's weight times its sum of errors. Bisection finds that.
    """
    axes, weight, bisections = group
    kept_axes = [axis for axis in range(3) if axis not in axes]
    group_shape = [1 if axis in axes else size for axis, size in enumerate(exact.shape)]

    def moved(offsets: Array) -> Array:
        result: Array = aims + (offsets if movable is None else offsets * movable)
        return result

    def sums_and_costs(tried: Array) -> tuple[Array, Array]:
        errors = nearest(tried)
        np.subtract(exact, errors, out=errors)
        sums = np.einsum(errors, [0, 1, 2], kept_axes).reshape(group_shape)
        squares = np.einsum(errors, [0, 1, 2], errors, [0, 1, 2], kept_axes).reshape(group_shape)
        return sums, squares + weight * sums * sums

    first_sums, low_costs = sums_and_costs(aims)
    count = math.prod(exact.shape[axis] for axis in axes) if movable is None else movable.sum(axes, keepdims=True)
    low, high_costs = np.zeros_like(first_sums), np.full_like(low_costs, np.finfo(np.float32).max)
    # On average, an offset lowers the sum of errors by itself times the count.
    width = first_sums * (_REACH * weight / (1 + weight * count))
    for _ in range(bisections):
        width /= 2
        middle = low + width
        sums, costs = sums_and_costs(moved(middle))
        # These are 0 or 1. On a random pattern, products with them are many times faster than `np.where`.
        is_short = ((weight * sums - middle) * first_sums > 0).astype(np.float32)
        is_long = 1 - is_short
        low += width * is_short
        low_costs, high_costs = costs * is_short + low_costs * is_long, high_costs * is_short + costs * is_long
    return moved(low + width * (high_costs < low_costs))
