"""Joins the statistics of parts of the calibration data."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from tflite_exporter.quantize.calibration.statistics import Spread, Statistics
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node, Value


def merge_statistics(parts: Sequence[Statistics]) -> tuple[Statistics, list[Statistics]]:
    """Those of all parts, and for each part those of all the others.

    What only that part reaches, such as a rare branch, keeps its range, so that the same operators can be quantized.
    """
    merged: list[tuple[dict[Value, Spread], dict[Node, Array]]] = [({}, {}) for _ in range(len(parts) + 1)]
    for value in dict.fromkeys(value for part in parts for value in part.spreads):
        seen = [part.spreads.get(value) for part in parts]
        rows = _joined_rows([None if spread is None else spread.rows for spread in seen])
        for left_out, (spreads, _) in enumerate(merged, -1):
            used = [spread for at, spread in enumerate(seen) if spread is not None and at != left_out]
            spreads[value] = _joined_spreads(used, rows[left_out + 1]) if used else merged[0][0][value]
    for node in dict.fromkeys(node for part in parts for node in part.patches):
        for (_, patches), joined in zip(merged, _joined_rows([part.patches.get(node) for part in parts]), strict=True):
            if len(joined):
                patches[node] = joined
    first, *rest = (parts[0]._replace(spreads=spreads, patches=patches) for spreads, patches in merged)
    return first, rest


def _joined_rows(parts: Sequence[Array | None]) -> list[Array]:
    """All rows, and then for each part those of the others. They are views of one array, whose first rows repeat."""
    present = [rows for rows in parts if rows is not None]
    if len(present) == 1:
        return [present[0], *(present[0] if rows is None else rows[:0] for rows in parts)]
    ends = np.cumsum([0, *(0 if rows is None else len(rows) for rows in parts)])
    ring, total = np.concatenate([*present, *(rows for rows in parts[:-2] if rows is not None)]), ends[-1]
    return [
        ring[:total],
        *(ring[end : start + total] for start, end in itertools.pairwise(ends[:-1])),
        ring[: ends[-2]],
    ]


def _joined_spreads(spreads: Sequence[Spread], rows: Array) -> Spread:
    lows, highs, _, seen, peaks = zip(*spreads, strict=True)
    return Spread(np.min(lows, axis=0), np.max(highs, axis=0), rows, sum(seen), min(peaks))
