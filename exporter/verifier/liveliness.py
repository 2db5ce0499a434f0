"""Measures whether a tensor responds to the inputs. One that does not would not respond to a fault either."""

from __future__ import annotations

import enum
import math

import numpy as np

from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.verifier import compare

# An element has moved if it changed by several tolerances. To count as lively, it must change by this share too.
_MIN_CHANGE = 0.03
_MIN_TOLERANCES = 4
# Probabilities and other squashed values say little beyond these distances from 1 and from 0.
_NEAR_ONE, _NEAR_ZERO = 1e-2, 1e-5
# A tensor is lively if this share of its elements moves, or this many, or more still if they are whole or saturated.
_LIVELY_SHARE, _LIVELY_COUNT, _LIVELY_COARSE_COUNT = 0.2, 16, 64
# In decibels: how much a result must move for a quantized file, and how far that must stand above the file's error.
_MAX_STILLNESS, _MIN_MARGIN = 20.0, 6.0


class Response(enum.IntEnum):
    STILL = 0
    # Few elements move, or by little, or only from one whole or saturated value to another.
    MOVED = 1
    LIVELY = 2


def response(result: Array, other: Array, tolerance: float) -> Response:
    """How `result` differs from the same tensor on other inputs."""
    if result.shape != other.shape:
        return Response.MOVED
    result, other = compare.some_elements(result), compare.some_elements(other)
    if not compare.differing(other, result, _MIN_TOLERANCES * tolerance).any():
        return Response.STILL
    moved = compare.differing(other, result, max(_MIN_CHANGE, _MIN_TOLERANCES * tolerance))
    needed = min(_LIVELY_COUNT, math.ceil(_LIVELY_SHARE * result.size))
    lively = moved.sum() >= _LIVELY_COARSE_COUNT or (moved & ~_coarse(result)).sum() >= needed
    return Response.LIVELY if lively else Response.MOVED


def stands_out(got: Array, expected: Array, other: Array) -> bool:
    """Whether the source's result moves by much on other inputs, and by clearly more than a quantized file errs."""
    if not compare.is_inexact(expected) or expected.shape != other.shape:
        return True
    stillness = compare.signal_to_noise(other, expected)
    return stillness < min(_MAX_STILLNESS, compare.signal_to_noise(got, expected) - _MIN_MARGIN)


def is_coarse(result: Array) -> bool:
    """Whether most elements are whole numbers or saturated, as those of a class or of a confident softmax are."""
    return bool(np.mean(~_coarse(compare.some_elements(result))) < _LIVELY_SHARE) if result.size else False


def _coarse(elements: Array) -> Array:
    if not compare.is_inexact(elements):
        return np.ones(elements.shape, bool)
    sizes = np.abs(compare.widened(elements))
    whole = (sizes == np.round(sizes)) & (sizes < 2**16)
    return np.asarray(whole | ~np.isfinite(sizes) | (sizes < _NEAR_ZERO) | (np.abs(sizes - 1) < _NEAR_ONE))
