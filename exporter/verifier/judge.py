"""Decides whether one result of the written model is right, wrong, or proves nothing."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.graph.evaluate import Unknown
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.verifier import compare
from tflite_exporter.verifier.compare import Precision
from tflite_exporter.verifier.references import GraphReference, Invocation

# If rounding has to explain more than this share of an output, the run proves nothing about it.
_MAX_EXCUSED_SHARE = 0.25
_NOISY_PAIRS = 3
# Below this, in decibels, a quantized file does not count as computing what its source does.
MIN_SNR = 10.0
# The position of the inner tensor in a noisy run.
INNER = -1


class Judge:
    """For one call. It keeps the noisy runs, which serve every output."""

    def __init__(self, reference: GraphReference, call: Invocation, inner: Value | None = None) -> None:
        self._reference, self._call, self._inner = reference, call, inner
        self._noisy: dict[tuple[float, int], list[Any]] = {}

    def fault(self, got: Array, wanted: Array, index: int, precision: Precision, centre: Any = None) -> str | None:
        """How `got` is wrong, if it is. Raises `Unknown` if rounding explains much of it.

        `centre` is NumPy's own result, if `wanted` is that of another reference.
        """
        tolerance = precision.tolerance
        found = compare.difference(got, wanted, tolerance)
        if found is None:
            return None
        # Noise moves NumPy's result. To judge another reference, its distance from NumPy's is what must be explained.
        result, centre = (got, wanted) if centre is None else (wanted, centre)
        runs: list[Any] = []
        for pair in range(_NOISY_PAIRS):
            runs += [self._under_noise(precision.noise, trial)[index] for trial in (2 * pair, 2 * pair + 1)]
            if compare.explained_by_rounding(result, centre, runs, tolerance):
                break
        else:
            return found
        if got.shape != wanted.shape or compare.differing(got, wanted, tolerance).mean() > _MAX_EXCUSED_SHARE:
            raise Unknown("rounding alone changes it on these inputs; give others with --sample")
        return None

    def _under_noise(self, size: float, trial: int) -> list[Any]:
        if (size, trial) not in self._noisy:
            self._noisy[size, trial] = self._reference.under_noise(self._call, size, trial, self._inner)
        return self._noisy[size, trial]


def gross_fault(got: Array, wanted: Array, tolerance: float, reason: Unknown) -> str | None:
    """The same for an output that NumPy cannot compute, for `reason`, so that nothing can judge rounding."""
    found = compare.difference(got, wanted, tolerance)
    if found is None:
        return None
    if str(reason).endswith("is random"):
        raise reason
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return found
    if compare.is_inexact(wanted):
        gross = compare.signal_to_noise(got, wanted) < MIN_SNR
    else:
        gross = bool(np.mean(got != wanted) > _MAX_EXCUSED_SHARE)
    if gross:
        return found
    raise Unknown(f"{found}, which may be rounding, but {reason}")
