"""Decides between the fused kernel and the loop.

The loop's products go to XNNPACK, and the kernel's do not. So in LiteRT the kernel is faster only where a step is
little work, and its int8 form never is. docs/benchmarks.md has the timings.
"""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.operators.composites.lstm import LSTM_TESTED_FROM
from tflite_exporter.passes.recurrent.lstm_cells import Cell
from tflite_exporter.schema.ir.model import Goal
from tflite_exporter.schema.tflite.releases import release_order

# The multiplications in one step of a cell at which both take about as long.
_BREAK_EVEN = 10_000


def is_worth_fusing(cells: Sequence[Cell], goal: Goal) -> bool:
    if goal.release and release_order(goal.release)[:2] < release_order(LSTM_TESTED_FROM)[:2]:
        return False
    # LiteRT has no int16 kernel, so it could neither run nor verify one.
    if goal.quantization == "int16x8":
        return False
    # Integer-only files are for accelerators, which run no loops.
    if goal.is_micro or goal.integer_only:
        return True
    work = sum(cell.batch * weights.size for cell in cells for weights in cell.weights if len(weights.shape) == 2)
    return goal.quantization != "int8" and work <= _BREAK_EVEN * len(cells)
