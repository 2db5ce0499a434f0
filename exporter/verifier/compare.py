"""Decides whether two results are the same, and how far rounding alone can move a result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.ir.graph import Node

# For the coarsest float type in a graph: the relative tolerance, and the size of the noise that imitates rounding.
_PRECISIONS = {dtypes.BFLOAT16: (5e-2, 4e-3), dtypes.FLOAT16: (1e-2, 1e-3), dtypes.FLOAT32: (1e-3, 2e-6)}
_SMALLEST_TYPICAL = 1e-3
_MAX_SAMPLED = 2**14
# A difference of up to this many times the spread under noise is put down to rounding.
_SPREAD_FACTOR = 4
_MANY_JUMPS = 16
# A prime, so that the noise does not line up with any axis.
_POOL_SIZE = 65_521


def precision_of(types: set[DType]) -> tuple[float, float]:
    return next(precision for dtype, precision in _PRECISIONS.items() if dtype in types or dtype is dtypes.FLOAT32)


def is_inexact(array: Array) -> bool:
    return array.dtype.kind in "fc" or array.dtype.name == "bfloat16"


def _wide(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def typical_size(array: Array) -> float:
    """The median magnitude, without zeros and without the huge numbers that masks use."""
    sizes = np.abs(_wide(array.reshape(-1)[:: array.size // _MAX_SAMPLED | 1]))
    sizes = np.sort(sizes[(sizes > 0) & (sizes < 1e8)])
    return float(sizes[sizes.size // 2]) if sizes.size else 0.0


def differing(got: Array, expected: Array, tolerance: float) -> Array:
    """Where two arrays of one shape differ by more than the tolerance."""
    if not is_inexact(expected):
        return np.asarray(got != expected)
    floor = tolerance * max(typical_size(expected), _SMALLEST_TYPICAL)
    with np.errstate(all="ignore"):
        return np.asarray(~np.isclose(_wide(got), _wide(expected), tolerance, floor, equal_nan=True))


def relative_error(got: Array, expected: Array) -> float:
    """The largest finite difference, relative to the largest expected magnitude."""
    if not is_inexact(expected):
        return 0.0
    with np.errstate(all="ignore"):
        errors, sizes = np.abs(_wide(got) - _wide(expected)), np.abs(_wide(expected))
    finite = np.isfinite(errors)
    return float(np.max(errors, where=finite, initial=0) / np.max(sizes, where=finite, initial=1e-30))


def signal_to_noise(got: Array, expected: Array) -> float:
    """In decibels, up to 100."""
    signal, noise = (float(np.sum(np.abs(_wide(a)) ** 2)) for a in (expected, _wide(got) - _wide(expected)))
    return 100.0 if noise <= signal * 1e-10 else float(10 * np.log10(max(signal, 1e-30) / noise))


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
    errors = _distance(got, expected)[wrong]
    spread = np.max([_distance(run, expected) for run in comparable], axis=0)
    if np.all(errors <= _SPREAD_FACTOR * spread[wrong]):
        return True
    # Steps such as fake quantization turn noise into jumps at random places, which no few runs can all find.
    jumps = min(int(differing(run, expected, tolerance).sum()) for run in comparable)
    return jumps >= max(_MANY_JUMPS, wrong.sum() / 2) and bool(errors.max() <= _SPREAD_FACTOR * spread.max())


def _distance(a: Array, b: Array) -> Array:
    """For integers and strings it is 0 or 1. It is infinite where only one side is a finite number."""
    if not is_inexact(b):
        return np.asarray(a != b, np.float64)
    with np.errstate(all="ignore"):
        same = (a == b) | (np.isnan(a) & np.isnan(b))
        return np.where(same, 0, np.nan_to_num(np.abs(_wide(a) - _wide(b)), nan=np.inf, posinf=np.inf))


class RoundingNoise:
    """An observer that disturbs each float result as another order of summation would."""

    def __init__(self, size: float, trial: int) -> None:
        # Trials come in pairs with opposite signs, so one of each pair breaks a tie the other way.
        self._rng = np.random.default_rng(trial // 2)
        # Drawing new numbers for every element would take longer than the model does.
        self._pool = self._rng.standard_normal(_POOL_SIZE, np.float32) * (size if trial % 2 else -size)

    def __call__(self, node: Node, results: list[Any]) -> list[Any]:
        return [self.disturb(result) for result in results]

    def disturb(self, result: Any) -> Any:
        if not isinstance(result, np.ndarray) or not is_inexact(result):
            return result
        noise = np.resize(np.roll(self._pool, self._rng.integers(_POOL_SIZE)), result.shape)
        with np.errstate(all="ignore"):
            sizes = np.abs(result)
            # Small whole numbers, such as sizes, masks and the zeros of a ReLU, are exact in any runtime.
            inexact = (result != np.round(result)) | ((sizes >= 2**16) & (sizes < np.inf))
            return np.where(inexact, result + noise * (sizes + typical_size(result)), result).astype(result.dtype)
