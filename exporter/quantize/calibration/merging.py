"""Joins the statistics of parts of the calibration data."""

from __future__ import annotations

import os
from collections.abc import Sequence

import numpy as np

from tflite_exporter.quantize.calibration.observer import Extremes
from tflite_exporter.quantize.calibration.row_files import StoredRows, load_rows
from tflite_exporter.quantize.calibration.statistics import Observed, Spread, Statistics
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node, Value


def merge_statistics(parts: Sequence[Observed], left_out: Sequence[int] = ()) -> list[Statistics]:
    """Those of all parts, and then for each position in `left_out` those of the other parts. Their files are deleted.

    What only that part reaches, such as a rare branch, keeps its range, so that the same operators can be quantized.
    """
    merged: list[tuple[dict[Value, Spread], dict[Node, Array]]] = [({}, {}) for _ in range(len(left_out) + 1)]
    for value in dict.fromkeys(value for part in parts for value in part.extremes):
        seen = [part.extremes.get(value) for part in parts]
        joined = _joined_rows([part.rows.get(value) for part in parts], left_out)
        for without, (spreads, _), rows in zip((None, *left_out), merged, joined, strict=True):
            used = [extremes for at, extremes in enumerate(seen) if extremes is not None and at != without]
            spreads[value] = _joined_spreads(used, rows) if used else merged[0][0][value]
    for node in dict.fromkeys(node for part in parts for node in part.patches):
        joined = _joined_rows([part.patches.get(node) for part in parts], left_out)
        for (_, patches), rows in zip(merged, joined, strict=True):
            if len(rows):
                patches[node] = rows
    for part in parts:
        os.remove(part.path)
    return [Statistics(spreads, patches, parts[0].moments) for spreads, patches in merged]


def _joined_rows(parts: Sequence[StoredRows | None], left_out: Sequence[int]) -> list[Array]:
    """All rows, and then those without each part. They are views of one array, whose first rows repeat at its end."""
    last = len(parts) - 1
    repeated = parts[: max((at for at in left_out if at != last), default=0)]
    ring = load_rows([rows for rows in (*parts, *repeated) if rows is not None])
    starts = np.cumsum([0, *(0 if rows is None else rows.shape[0] for rows in parts)])
    total = starts[-1]
    others = (ring[: starts[at]] if at == last else ring[starts[at + 1] : total + starts[at]] for at in left_out)
    return [ring[:total], *others]


def _joined_spreads(parts: Sequence[Extremes], rows: Array) -> Spread:
    lows, highs, seen, peaks = zip(*parts, strict=True)
    return Spread(np.min(lows, axis=0), np.max(highs, axis=0), rows, sum(seen), min(peaks))
