"""Rounds a matrix of weights to int4, with a scale for each block of each row."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from tflite_exporter.quantize.apply.gptq import MIN_PATCHES, compensated
from tflite_exporter.quantize.apply.rounding import Rounded
from tflite_exporter.quantize.calibration.moments import Moments
from tflite_exporter.schema.ir.dtypes import INT8, Array
from tflite_exporter.schema.ir.pieces import map_pieces, pieces
from tflite_exporter.schema.tflite.int4 import HIGHEST, LOWEST

# A smaller scale than the one that just covers a block clips its extremes, but rounds the rest more finely.
_SCALE_SHARES = 1 - 0.55 * np.linspace(0, 1, 9, dtype=np.float32) ** 1.6
_LEAST_SCALE = float(np.finfo(np.float16).smallest_subnormal)


def round_to_int4(weights: Array, block_size: int, inputs: Sequence[Moments], has_bias: bool) -> Rounded:
    """`inputs` describe what the weights are multiplied by, in each layer that has them. There may be none."""
    scales = _block_scales(weights, block_size)
    count, shift = sum(moments.rows for moments in inputs), np.zeros(len(weights), np.float32)
    if count < MIN_PATCHES:
        return Rounded(_integers(weights, scales), scales, shift)
    mean = np.average([moments.mean for moments in inputs], 0, [moments.rows for moments in inputs])
    # A bias can take up the error at the mean, so that only the deviations from that matter.
    centre = mean if has_bias else np.zeros_like(mean)
    rounded, block_scales = np.empty(weights.shape, np.float32), np.ascontiguousarray(scales.T)
    for span in inputs[0].spans():
        nearest = partial(_nearest_in_column, block_scales, block_size, span.start)
        rounded[:, span] = compensated(weights[None, :, span], _scatter(inputs, centre, span)[None], count, nearest)[0]
    return Rounded(_integers(rounded, scales), scales, (weights - rounded) @ centre.astype(np.float32))


def _scatter(inputs: Sequence[Moments], centre: Array, span: slice) -> Array:
    """The sum of the outer products of all rows less `centre`, scaled to at most 1."""
    offsets = np.array([(moments.mean - centre)[span] * np.sqrt(moments.rows) for moments in inputs], np.float32)
    scatter: Array = offsets.T @ offsets
    for moments in inputs:
        scatter += moments.scatter(span)
    scatter /= max(scatter.diagonal().max(), 1e-30)
    return scatter


def _nearest_in_column(block_scales: Array, block_size: int, start: int, aims: Array, column: int) -> Array:
    scales = block_scales[(start + column) // block_size]
    nearest: Array = _steps(aims, scales) * scales
    return nearest


def _steps(weights: Array, scales: Array) -> Array:
    steps: Array = np.rint(weights / scales).clip(LOWEST, HIGHEST)
    return steps


def _integers(weights: Array, scales: Array) -> Array:
    return map_pieces(_steps, INT8, weights.reshape(*scales.shape, -1), scales[..., None]).reshape(weights.shape)


def _block_scales(weights: Array, block_size: int) -> Array:
    """[row, block]: the scales with which rounding to the nearest has the least squared error."""
    chunks = (weights[rows].reshape(-1, block_size) for rows in pieces(weights))
    return np.concatenate([_best_scales(np.ascontiguousarray(blocks.T)) for blocks in chunks]).reshape(len(weights), -1)


def _best_scales(blocks: Array) -> Array:
    """Each block is a column, because NumPy reduces those faster than short rows."""
    covering = np.maximum(blocks.max(0) / HIGHEST, blocks.min(0) / LOWEST)
    candidates = _storable(_SCALE_SHARES[:, None] * covering)
    misses = (_steps(blocks, scales) * scales - blocks for scales in candidates)
    best = np.argmin([np.einsum("ij,ij->j", miss, miss) for miss in misses], axis=0)
    return np.take_along_axis(candidates, best[None], 0).reshape(-1)


def _storable(scales: Array) -> Array:
    """The file holds the scales of blocks in float16, and XNNPACK in bfloat16. These are exact in both."""
    as_bfloat16 = ((scales.view(np.uint32) + np.uint32(0x8000)) & np.uint32(0xFFFF0000)).view(np.float32)
    stored: Array = np.maximum(as_bfloat16, _LEAST_SCALE).astype(np.float16).astype(np.float32)
    return stored
