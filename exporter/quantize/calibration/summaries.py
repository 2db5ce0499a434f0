"""Has the interpreter find the extremes of large tensors while they are in the cache, faster than NumPy could."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

import numpy as np

from tflite_exporter.operators.core.builtin import builtin_node
from tflite_exporter.quantize.calibration.probe import ProbeFile, write_probe
from tflite_exporter.schema.ir.clone import Cloner
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, Array
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import Model

_FROM_ELEMENTS = 2**16
_MAX_RANK = 5
# The first two kernels may pass over a NaN, which shows in the sum.
_REDUCTIONS = ("REDUCE_MIN", "REDUCE_MAX", "SUM")


def worth_summarizing(model: Model, values: Collection[Value]) -> list[Value]:
    """The large results of the signatures' own nodes, whose sizes are known but for the batch."""
    found = []
    for graph in (signature.graph for signature in model.signatures):
        batches = {value.shape[0] for value in graph.inputs if value.shape}
        for value in (value for node in graph for value in node.outputs if value in values):
            shape = value.shape or ()
            sizes = shape[1:] if shape and not is_static(shape[:1]) and shape[0] in batches else shape
            if 2 <= len(shape) <= _MAX_RANK and is_static(sizes) and math.prod(map(int, sizes)) >= _FROM_ELEMENTS:
                found.append(value)
    return found


def write_summarizing_probe(
    model: Model, watched: Mapping[Value, int], summarized: Mapping[Value, int], path: str, xnnpack: bool
) -> ProbeFile:
    """As `write_probe`. The summary of each tensor in `summarized` comes after that tensor, under the given number."""
    if not summarized:
        return write_probe(model, watched, path, xnnpack)
    cloner = _Summarizer(summarized)
    copy = cloner.clone_model(model)
    numbers = {cloner.values[value]: number for value, number in watched.items()}
    return write_probe(copy, numbers | cloner.summaries, path, xnnpack)


def extremes_in(summary: Array) -> tuple[Array, Array] | None:
    """The least and the greatest element of each channel, or None if some may not be finite."""
    lows, highs, sums = summary.reshape(len(_REDUCTIONS), -1)
    return (lows, highs) if np.isfinite(sums).all() else None


class _Summarizer(Cloner):
    def __init__(self, numbers: Mapping[Value, int]) -> None:
        super().__init__()
        self._numbers = numbers
        self.summaries: dict[Value, int] = {}

    def build_node(self, node: Node) -> None:
        super().build_node(node)
        for value in node.outputs:
            if value in self._numbers:
                *outer, channels = value.dims
                operands = [self.values[value], Value.of(Constant.of(np.arange(len(outer)), INT32))]
                parts = [self._append(kind, operands, int(channels)) for kind in _REDUCTIONS]
                self.summaries[self._append("CONCATENATION", parts, len(parts) * int(channels))] = self._numbers[value]

    def _append(self, builtin: str, inputs: list[Value], length: int) -> Value:
        return self.graph.append(builtin_node(builtin, inputs, Value(FLOAT32, (length,)))).output
