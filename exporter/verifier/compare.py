"""Decides whether two results are the same, and how far rounding alone can move a result."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.ir.graph import Node

_PRECISIONS = {dtypes.BFLOAT16: (5e-2, 4e-3), dtypes.FLOAT16: (1e-2, 1e-3), dtypes.FLOAT32: (1e-3, 2e-6)}
SMALLEST_TYPICAL = 1e-3
# A larger tensor is neither compared nor disturbed, because that takes several copies of it.
MAX_COMPARED_BYTES = 2**27
_MAX_SAMPLED = 2**14
# A difference of up to this many times the spread under noise is put down to rounding.
_SPREAD_FACTOR = 4
_MANY_JUMPS = 16
# A prime, so that the noise does not line up with any axis.
_PIECE_SIZE = 65_521


class Precision(NamedTuple):
    """The relative tolerance, and the size of the noise that imitates rounding."""

    tolerance: float
    noise: float


def precision_of(types: Collection[DType]) -> Precision:
    """That of the coarsest float type."""
    return next(
        Precision(*precision) for dtype, precision in _PRECISIONS.items() if dtype in types or dtype is dtypes.FLOAT32
    )


def is_inexact(array: Array) -> bool:
    return array.dtype.kind in "fc" or array.dtype.name == "bfloat16"


def widened(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def some_elements(array: Array) -> Array:
    """A bounded number of them, evenly spread. The step is odd, so that it seldom lines up with an axis."""
    return array.flat[:: array.size // _MAX_SAMPLED | 1]


def _pieces(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """Arrays of one size, flattened and cut alike, so that widened copies stay small."""
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, max(flat[0].size, 1), _PIECE_SIZE):
        yield tuple(array[start : start + _PIECE_SIZE] for array in flat)


def typical_size(array: Array) -> float:
    """The median magnitude, without zeros and without the huge numbers that masks use."""
    sizes = np.abs(widened(some_elements(array)))
    sizes = np.sort(sizes[(sizes > 0) & (sizes < 1e8)])
    return float(sizes[sizes.size // 2]) if sizes.size else 0.0


def differing(got: Array, expected: Array, tolerance: float) -> Array:
    """Where two arrays of one shape differ by more than the tolerance."""
    if not is_inexact(expected):
        return np.asarray(got != expected)
    floor = tolerance * max(typical_size(expected), SMALLEST_TYPICAL)
    with np.errstate(all="ignore"):
        close = [_is_close(a, b, tolerance, floor) for a, b in _pieces(got, expected)]
    return np.asarray(~np.concatenate(close)).reshape(expected.shape)


def _is_close(got: Array, expected: Array, tolerance: float, floor: float) -> Array:
    # Most results lie well within the floor, which needs no wider type to show.
    if got.dtype == expected.dtype == np.float32 and (within := np.abs(got - expected) <= floor / 2).all():
        return np.asarray(within)
    return np.isclose(widened(got), widened(expected), tolerance, floor, equal_nan=True)


def relative_error(got: Array, expected: Array) -> float:
    """The largest finite difference, relative to the largest expected magnitude."""
    if not is_inexact(expected) or got.shape != expected.shape:
        return 0.0
    error, size = 0.0, 1e-30
    for a, b in _pieces(got, expected):
        with np.errstate(all="ignore"):
            errors = np.abs(widened(a) - widened(b))
        finite = np.isfinite(errors)
        error = float(np.max(errors, where=finite, initial=error))
        size = float(np.max(np.abs(widened(b)), where=finite, initial=size))
    return error / size


def signal_to_noise(got: Array, expected: Array) -> float:
    """In decibels, from -100 to 100. Elements that are not finite in `expected` do not count."""
    signal = noise = 0.0
    for a, b in _pieces(got, expected):
        finite = np.isfinite(widened(b))
        signal += float(np.sum(np.abs(widened(b[finite])) ** 2))
        noise += float(np.sum(np.abs(widened(a[finite]) - widened(b[finite])) ** 2))
    if noise <= signal * 1e-10:
        return 100.0
    return 10 * math.log10(signal / noise) if noise < signal * 1e10 else -100.0


def difference(got: Array, expected: Array, tolerance: float) -> str | None:
    """How `got` differs from `expected`, in words."""
    if got.dtype != expected.dtype:
        return f"its type is {got.dtype}, but should be {expected.dtype}"
    if got.shape != expected.shape:
        return f"its shape is {shape_text(got.shape)}, but should be {shape_text(expected.shape)}"
    wrong = differing(got, expected, tolerance)
    if not wrong.any():
        return None
    return f"{wrong.sum()} of {wrong.size} values differ, the first being {got[wrong][0]} for {expected[wrong][0]}"


def explained_by_rounding(got: Array, expected: Array, noisy: Sequence[Any], tolerance: float) -> bool:
    """Whether the source's own result moves as far under rounding noise as `got` lies from it."""
    comparable = [run for run in noisy if isinstance(run, np.ndarray) and run.shape == expected.shape]
    if got.dtype != expected.dtype:
        return False
    if got.shape != expected.shape:
        return len(comparable) < len(noisy)
    if not comparable:
        return False
    wrong = differing(got, expected, tolerance)
    within, max_error, max_spread = True, 0.0, 0.0
    for where, a, b, *runs in _pieces(wrong, got, expected, *comparable):
        errors, spread = _distance(a, b)[where], np.max([_distance(run, b) for run in runs], axis=0)
        within = within and bool(np.all(errors <= _SPREAD_FACTOR * spread[where]))
        max_error, max_spread = errors.max(initial=max_error), spread.max(initial=max_spread)
    if within:
        return True
    # Steps such as fake quantization turn noise into jumps at random places, which no few runs can all find.
    jumps = min(int(differing(run, expected, tolerance).sum()) for run in comparable)
    return jumps >= max(_MANY_JUMPS, wrong.sum() / 2) and bool(max_error <= _SPREAD_FACTOR * max_spread)


def _distance(a: Array, b: Array) -> Array:
    """For integers and strings it is 0 or 1. It is infinite where only one side is a finite number."""
    if not is_inexact(b):
        return np.asarray(a != b, np.float64)
    with np.errstate(all="ignore"):
        same = (a == b) | (np.isnan(a) & np.isnan(b))
        return np.where(same, 0, np.nan_to_num(np.abs(widened(a) - widened(b)), nan=np.inf, posinf=np.inf))


class RoundingNoise:
    """An observer that disturbs each float result as another order of summation would."""

    def __init__(self, size: float, trial: int) -> None:
        # Trials come in pairs with opposite signs, so one of each pair breaks a tie the other way.
        self._rng = np.random.default_rng(trial // 2)
        # Drawing new numbers for every element would take longer than the model does.
        self._pool = self._rng.standard_normal(_PIECE_SIZE, np.float32) * (size if trial % 2 else -size)
        # Some kernels take subnormal numbers for zeros.
        self._flushes = bool(trial % 2)

    def __call__(self, node: Node, results: list[Any]) -> list[Any]:
        return [self.disturb(result) for result in results]

    def disturb(self, result: Any, whole_numbers_too: bool = False) -> Any:
        if not isinstance(result, np.ndarray) or not is_inexact(result) or result.nbytes > MAX_COMPARED_BYTES:
            return result
        typical, disturbed = typical_size(result), np.empty(result.shape, result.dtype)
        for piece, target in _pieces(result, disturbed):
            noise = np.roll(self._pool, self._rng.integers(_PIECE_SIZE))[: piece.size]
            with np.errstate(all="ignore"):
                sizes = np.abs(piece)
                # Small whole numbers, such as sizes, masks and the zeros of a ReLU, are exact in any runtime.
                inexact = (piece != np.round(piece)) | ((sizes >= 2**16) & (sizes < np.inf))
                target[:] = np.where(inexact | whole_numbers_too, piece + noise * (sizes + typical), piece)
                # An overflow would make the spread infinite, which excuses any difference.
                np.copyto(target, piece, where=~np.isfinite(target))
                if self._flushes:
                    target[sizes < np.finfo(np.float32).tiny] *= 0
        return disturbed
