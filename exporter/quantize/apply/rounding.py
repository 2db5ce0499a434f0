"""Rounds a layer's weights to int8 so that its output changes as little as possible.

A weight of zero stays zero, so that a pruned layer stays pruned.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tflite_exporter.quantize.apply.balancing import balanced_rounding
from tflite_exporter.quantize.apply.gptq import MIN_PATCHES, compensated
from tflite_exporter.schema.ir.dtypes import INT8, Array
from tflite_exporter.schema.ir.pieces import map_pieces

LIMIT = 127
# Errors are passed on only within this many columns, which keeps the cost linear in the size of a layer.
_SPAN = 1024
_GRID_TOLERANCE = 1e-3


class Rounded(NamedTuple):
    """One row for each output channel. There is one scale for each row, or one for all."""

    integers: Array
    scales: Array
    # What must be added to the bias, so that the mean of the output stays as it was.
    shift: Array


def round_weights(
    rows: Array, per_channel: bool, patches: Array | None, has_bias: bool, taps: int, least: Array | float
) -> Rounded:
    """`patches` are typical inputs as [group, patch, column]. A row spans `taps` pixels. No scale is below `least`."""
    peaks = np.maximum(rows.max(1), -rows.min(1))
    learnt = _learnt_scales(rows, peaks, per_channel)
    scales = learnt if learnt is not None else (peaks if per_channel else peaks.max(keepdims=True)) / LIMIT
    # A row of zeros takes a scale like its neighbours', so that its bias keeps its precision.
    scales = np.where(scales > 1e-20, scales, scales.max() if scales.max() > 1e-20 else 1 / LIMIT / 256)
    scales = np.maximum(scales, least if len(scales) > 1 else np.max(least)).astype(np.float32)
    shift = np.zeros(len(rows), np.float32)
    if learnt is not None or patches is None or patches.shape[1] < MIN_PATCHES:
        rounded = balanced_rounding(rows.size, taps, _nearest) if learnt is None else _nearest
        row_scales = np.broadcast_to(scales[:, None], (len(rows), 1))
        return Rounded(map_pieces(lambda piece, scale: rounded(piece / scale), INT8, rows, row_scales), scales, shift)
    steps = (rows / scales[:, None]).reshape(len(patches), -1, rows.shape[1])
    mean = patches.mean(1, keepdims=True)
    varying = patches - mean if has_bias else patches
    spans = np.array_split(np.arange(rows.shape[1]), -(-rows.shape[1] // _SPAN))
    parts = [_compensated_steps(steps[..., s[0] : s[-1] + 1], varying[..., s[0] : s[-1] + 1]) for s in spans]
    integers = np.concatenate(parts, axis=-1)
    if has_bias:
        shift = ((steps - integers) * mean).sum(-1).reshape(-1) * scales
    return Rounded(integers.reshape(rows.shape).astype(np.int8), scales, shift)


def _nearest(steps: Array) -> Array:
    nearest: Array = np.rint(steps)
    return nearest.clip(-LIMIT, LIMIT, out=nearest)


def _compensated_steps(steps: Array, patches: Array) -> Array:
    patches = patches / np.maximum(np.abs(patches).max((1, 2), keepdims=True), 1e-30)
    covariance = patches.transpose(0, 2, 1) @ patches
    return _nearest(compensated(steps, covariance, patches.shape[1], lambda aims, _: _nearest(aims)))


def _learnt_scales(rows: Array, peaks: Array, per_channel: bool) -> Array | None:
    """The scales of weights that lie on a grid already, as after training with FakeQuant."""
    whole = _grid_scales(rows.reshape(1, -1), peaks.max(keepdims=True))
    if whole is not None:
        return np.repeat(whole, len(rows)) if per_channel else whole
    return _grid_scales(rows, peaks) if per_channel and rows.shape[1] > 2 else None


def _grid_scales(rows: Array, peaks: Array) -> Array | None:
    """For each row the coarsest grid that holds it. Training may use -128 too, which becomes -127."""
    levels = np.arange(1, LIMIT + 2, dtype=np.float32)
    scales = np.zeros(len(rows), np.float32)

    def fitting(few: Array) -> Array:
        return levels[np.flatnonzero(_are_whole(levels[:, None] * few).all(1))]

    for index in np.flatnonzero(peaks):
        row, peak = rows[index], peaks[index]
        # Unless they are zeros, the first weights mostly rule out every grid, which spares a pass over the others.
        if not fitting(row[:16] / peak).size:
            return None
        shares = row[row != 0] / peak
        level = next((level for level in fitting(shares[:16]) if _are_whole(level * shares).all()), None)
        if level is None:
            return None
        scales[index] = peak / (level if level <= LIMIT or row.max() < peak else LIMIT)
    return scales


def _are_whole(steps: Array) -> Array:
    whole: Array = np.abs(steps - np.rint(steps)) < _GRID_TOLERANCE
    return whole
