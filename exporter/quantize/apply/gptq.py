"""Rounds weights column by column, and lets the later columns make up for the error so far (Frantar et al., GPTQ)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflite_exporter.schema.ir.dtypes import Array

# Fewer inputs say nothing about their covariance.
MIN_PATCHES = 8
# So many columns pass their errors on together, in one matrix product.
_BATCH = 32
_CHOLESKY_BLOCK = 64


def compensated(weights: Array, covariance: Array, count: int, nearest: Callable[[Array, int], Array]) -> Array:
    """The rounded `weights`, which are [group, row, column].

    `covariance` is [group, column, column], from `count` inputs. `nearest` rounds the [group, row] of one column, whose
    index it is given. With the covariance as L L^T, the error is the length of (weights - rounded) L. L is triangular,
    so going from the last column to the first, each can cancel one more component of that.
    """
    order, factor = _damped_factor(covariance, count)
    exact = np.ascontiguousarray(weights.transpose(0, 2, 1)[:, order], np.float32)
    errors = np.zeros_like(exact)
    for stop in range(len(order), 0, -_BATCH):
        start = max(stop - _BATCH, 0)
        aims = exact[:, start:stop] + factor[:, stop:, start:stop].transpose(0, 2, 1) @ errors[:, stop:]
        for column in range(stop - 1, start - 1, -1):
            # Not a matrix product, for which BLAS would wake its threads thousands of times.
            owed = np.einsum("gc,gcr->gr", factor[:, column + 1 : stop, column], errors[:, column + 1 : stop])
            chosen = nearest(aims[:, column - start] + owed, order[column])
            # A pruned weight stays zero.
            errors[:, column] = np.where(exact[:, column], exact[:, column] - chosen, 0)
    exact -= errors
    rounded: Array = exact[:, np.argsort(order)].transpose(0, 2, 1)
    return rounded


def _damped_factor(covariance: Array, count: int) -> tuple[Array, Array]:
    """The columns from the weakest input to the strongest, and L in that order, with ones on its diagonal."""
    powers = covariance.diagonal(axis1=1, axis2=2).astype(np.float64)
    width = powers.shape[1]
    # The fewer the inputs, the less their covariance says about others.
    damping = (0.003 + 0.2 * width / count) * (powers + powers.mean(1, keepdims=True)) / 2 + 1e-12
    order = np.argsort(powers.sum(0), kind="stable")
    # Choosing rows is much faster than choosing columns, and the matrix is symmetric.
    damped = np.ascontiguousarray(covariance.take(order, 1).transpose(0, 2, 1)).take(order, 1).astype(np.float64)
    damped[:, range(width), range(width)] += damping[:, order]
    factor = _cholesky(damped)
    return order, (factor / factor.diagonal(axis1=1, axis2=2)[:, None, :]).astype(np.float32)


def _cholesky(matrices: Array) -> Array:
    """Matrix products do most of the work here. For wide layers, that is three times as fast as NumPy's own."""
    factor = np.zeros_like(matrices)
    for start in range(0, matrices.shape[1], _CHOLESKY_BLOCK):
        block, below = slice(start, start + _CHOLESKY_BLOCK), slice(start + _CHOLESKY_BLOCK, None)
        rest = matrices[:, start:, block] - factor[:, start:, :start] @ factor[:, block, :start].transpose(0, 2, 1)
        factor[:, block, block] = corner = np.linalg.cholesky(rest[:, :_CHOLESKY_BLOCK])
        if rest.shape[1] > _CHOLESKY_BLOCK:
            factor[:, below, block] = rest[:, _CHOLESKY_BLOCK:] @ np.linalg.inv(corner).transpose(0, 2, 1)
    return factor
