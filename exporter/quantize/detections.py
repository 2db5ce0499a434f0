"""Pairs the detections of two runs. They come sorted by score, so the least noise swaps those that are nearly tied."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflite_exporter.readers.tflite.description import SignatureInfo, parse_file
from tflite_exporter.readers.tflite.detections import detection_results
from tflite_exporter.schema.ir.dtypes import Array

# Pairing takes a distance for every two rows.
_MAX_ROWS = 1000


class DetectionPairing:
    def __init__(self, path: str) -> None:
        self._results = parse_file(path, detection_results)

    def reordered(self, signature: SignatureInfo, exact: Sequence[Array], got: Sequence[Array]) -> list[Array]:
        """`got`, with each detection in the row of the one in `exact` that is most like it."""
        by_operator: dict[int, list[int]] = {}
        for position, info in enumerate(signature.outputs):
            if rows := self._results.get((signature.subgraph, info.tensor or 0)):
                by_operator.setdefault(rows.count_tensor, []).append(position)
        result = list(got)
        for positions in by_operator.values():
            if exact[positions[0]].shape[1] <= _MAX_ROWS:
                order = _nearest_rows(*(np.column_stack([run[at][0] for at in positions]) for run in (exact, got)))
                for position in positions:
                    result[position] = got[position][:, order]
        return result


def _nearest_rows(first: Array, second: Array) -> Array:
    """For each row of `first`, another row of `second`. The closest pairs choose first."""
    # Two classes differ by no more than two boxes can, whatever their numbers.
    distances = np.minimum(np.nan_to_num(np.abs(first[:, None] - second), nan=1), 1).sum(-1)
    order = np.zeros(len(first), int)
    for _ in first:
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        order[row] = column
        distances[row] = distances[:, column] = np.inf
    return order
