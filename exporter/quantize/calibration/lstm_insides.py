"""What calibration needs of a fused LSTM, and the kernel does not show: it follows from the input and the output."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tflite_exporter.operators.composites.lstm import (
    BIASES,
    CELL_STATE,
    INPUT_WEIGHTS,
    OUTPUT_STATE,
    RECURRENT_WEIGHTS,
    first_state,
)
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node, Value


class Lstm(NamedTuple):
    """Tensors are known by their numbers, unless they are constant."""

    x: int | Array
    y: int
    # The first output and cell state. None stands for where the last call left it.
    starts: list[int | Array | None]
    # With a row for each unit of each gate, and a column for each input and then for each earlier output.
    weights: Array
    bias: Array
    time_major: bool
    cell_limit: float
    # The numbers for the cell states of all steps, and for what the weights multiply.
    cells: int
    factors: int

    @staticmethod
    def of(node: Node, numbers: Mapping[Value, int], factors: int) -> Lstm:
        def place(value: Value) -> int | Array:
            return numbers[value] if value.constant is None else value.array

        def stacked(positions: range) -> Array:
            return np.concatenate([node.inputs[position].array for position in positions])

        starts = (first_state(node, position) for position in (OUTPUT_STATE, CELL_STATE))
        return Lstm(
            place(node.inputs[0]),
            numbers[node.output],
            [place(start) if start else None for start in starts],
            np.hstack([stacked(INPUT_WEIGHTS), stacked(RECURRENT_WEIGHTS)]),
            stacked(BIASES),
            node.attrs["time_major"],
            node.attrs["cell_clip"] or np.inf,
            numbers[node.inputs[CELL_STATE]],
            factors,
        )


class LstmInsides:
    def __init__(self, lstms: Sequence[Lstm]) -> None:
        self._by_output = {lstm.y: lstm for lstm in lstms}
        places = (place for lstm in lstms for place in (lstm.x, *lstm.starts))
        self._latest = {place: np.zeros(0) for place in places if isinstance(place, int)}
        self._states = {lstm.y: [np.zeros(1, np.float32)] * 2 for lstm in lstms}

    def among(self, tensors: Iterable[tuple[int, Array]]) -> Iterator[tuple[int, Array]]:
        """The numbered tensors of a run, and after each LSTM's output its cell states and its factors."""
        for number, array in tensors:
            yield number, array
            if number in self._latest:
                self._latest[number] = array
            if number in self._by_output and array.size:
                yield from self._insides(self._by_output[number], array)

    def _insides(self, lstm: Lstm, y: Array) -> Iterator[tuple[int, Array]]:
        x = self._content(lstm.x)
        x, y = (x, y) if lstm.time_major else (x.swapaxes(0, 1), y.swapaxes(0, 1))
        pairs = zip(lstm.starts, self._states[lstm.y], strict=True)
        output, cell = (left if start is None else self._content(start) for start, left in pairs)
        earlier = np.concatenate([np.broadcast_to(output, y[:1].shape), y[:-1]])
        factors = np.concatenate([x, earlier], axis=-1)
        with np.errstate(all="ignore"):
            admit, keep, candidate, _ = np.split(factors @ lstm.weights.T + lstm.bias, 4, axis=-1)
            cells, kept = np.tanh(candidate) / (1 + np.exp(-admit)), 1 / (1 + np.exp(-keep))
            for step in range(len(cells)):
                cell = cells[step] = np.clip(cells[step] + kept[step] * cell, -lstm.cell_limit, lstm.cell_limit)
        self._states[lstm.y] = [y[-1].copy(), cell]
        yield lstm.cells, cells
        yield lstm.factors, factors

    def _content(self, place: int | Array) -> Array:
        return self._latest[place] if isinstance(place, int) else place
