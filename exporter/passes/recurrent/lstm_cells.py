"""Recognises LSTM cells in the body of a loop by their arithmetic, however their weights are arranged."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from tflite_exporter.passes.recurrent.parts import columns_of, either_order, is_bias, is_dense, matrix_of
from tflite_exporter.passes.recurrent.scan import Scan
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Node, Value

# A gate is a sum of few terms. Sums that share their parts could otherwise take exponential time to follow.
_MAX_TERMS = 32


class Gate(NamedTuple):
    """A gate before its activation: the bias plus each source times its weights, which have a row for each unit."""

    weights: dict[Value, Constant]
    bias: Constant


class Cell(NamedTuple):
    # A sequence outside the loop, or the new output of an earlier cell.
    x: Value
    batch: int
    # The positions of its hidden state and its cell state among the loop's variables.
    output: int
    cell_state: int
    # The input weights, the recurrent weights and the biases, each for the input, forget, cell and output gates.
    weights: list[Constant]


def find_cells(scan: Scan) -> list[Cell]:
    """A cell comes after the one that feeds it."""
    positions = {result: position for position, result in enumerate(scan.body.outputs)}
    cells: list[Cell] = []
    for node in scan.body:
        if node.op == "tf.Mul" and node.output in positions:
            below = [scan.body.outputs[cell.output] for cell in cells]
            cells += itertools.islice(_cells_ending_in(scan, node, positions, below), 1)
    return cells


def _cells_ending_in(scan: Scan, product: Node, positions: dict[Value, int], below: list[Value]) -> Iterator[Cell]:
    """Match h = sigmoid(o) * tanh(c), where c = sigmoid(f) * old_c + sigmoid(i) * tanh(g)."""
    for o, c in _gated(product.output, "tf.Tanh"):
        if c not in positions:
            continue
        states = positions[product.output], positions[c]
        for kept, added in either_order(c.made_by("tf.AddV2")):
            for (f, old_c), (i, g) in itertools.product(_gated(kept), _gated(added, "tf.Tanh")):
                if old_c is scan.body.inputs[states[1]] and (cell := _cell(scan, *states, [i, f, g, o], below)):
                    yield cell


def _gated(value: Value, activation: str = "") -> Iterator[tuple[Value, Value]]:
    """The `a` and `b` for which `value` is sigmoid(a) * activation(b)."""
    for gate, other in either_order(value.made_by("tf.Mul")):
        sigmoid, inner = gate.made_by("tf.Sigmoid"), other.made_by(activation)
        if sigmoid and (inner or not activation):
            yield sigmoid.inputs[0], inner.inputs[0] if inner else other


def _cell(scan: Scan, output: int, cell_state: int, totals: list[Value], below: list[Value]) -> Cell | None:
    """`totals` are the four gates before their activations, and `below` are the outputs of earlier cells."""
    old_hidden = scan.body.inputs[output]
    shape = old_hidden.shape or ()
    if old_hidden.dtype is not FLOAT32 or len(shape) != 2 or not is_static(shape) or 0 in shape:
        return None
    alike = [*totals, scan.body.inputs[cell_state], scan.loop.inputs[output], scan.loop.inputs[cell_state]]
    if any(value.shape != shape for value in alike):
        return None
    gates = [gate for total in totals if (gate := _gate(scan, total, {old_hidden, *below}))]
    if len(gates) != len(totals):
        return None
    sources = [source for source in gates[0].weights if source is not old_hidden]
    if len(sources) != 1 or any(gate.weights.keys() != {old_hidden, *sources} for gate in gates):
        return None
    (x,) = sources
    depth = gates[0].weights[x].shape[1]
    if not depth or x.shape != ((shape[0], depth) if x in below else (scan.steps, shape[0], depth)):
        return None
    weights = [gate.weights[source] for source in (x, old_hidden) for gate in gates]
    weights += [gate.bias for gate in gates]
    # The quantizer relies on finite weights.
    is_finite = all(np.isfinite(each.array).all() for each in weights)
    return Cell(x, int(shape[0]), output, cell_state, weights) if is_finite else None


def _gate(scan: Scan, total: Value, known: Collection[Value]) -> Gate | None:
    """Follow the columns of `total` back to products, also out of the loop. `known` are the sources inside it."""
    units = int(total.dims[-1])
    weights: dict[Value, Constant] = {}
    bias, bias_name = np.zeros(units, np.float32), ""
    # Each term is a tensor, the first of its columns that count, and whether it lies outside the loop.
    terms = [(total, 0, False)]
    for value, start, is_outside in terms:
        node, columns = value.producer, slice(start, start + units)
        if len(terms) > _MAX_TERMS:
            return None
        if is_bias(value):
            bias = bias + (value.array.reshape(-1)[columns] if value.array.size > 1 else value.item())
            bias_name = bias_name or value.source_name
        elif sequence := scan.sequence_of(value):
            terms.append((sequence, start, True))
        elif part := columns_of(value):
            terms.append((part.source, start + part.start, is_outside))
        elif node and node.op == "tf.AddV2" and all(is_bias(x) or x.shape == value.shape for x in node.inputs):
            terms += [(operand, start, is_outside) for operand in node.inputs]
        elif node and is_dense(node):
            matrix = matrix_of(node)[:, columns]
            for factor, rows in [(node.inputs[0], slice(None))] if is_outside else _joined(node.inputs[0]):
                source = factor if is_outside or factor in known else scan.sequence_of(factor)
                if source is None or source in weights:
                    return None
                weights[source] = Constant.of(np.ascontiguousarray(matrix[rows].T)).named(node.inputs[1].source_name)
        else:
            return None
    return Gate(weights, Constant.of(bias, FLOAT32).named(bias_name))


def _joined(x: Value) -> list[tuple[Value, slice]]:
    """The tensors that lie side by side in `x`, with their columns. TensorFlow 1 joins the input and the state."""
    join = x.made_by("tf.ConcatV2")
    if join is None or join.inputs[-1].constant is None or join.inputs[-1].item() not in (-1, x.rank - 1):
        return [(x, slice(None))]
    parts = join.inputs[:-1]
    if not all(is_static(part.shape) for part in parts):
        return [(x, slice(None))]
    edges = [0, *itertools.accumulate(int(part.dims[-1]) for part in parts)]
    return [(part, slice(*span)) for part, span in zip(parts, itertools.pairwise(edges), strict=True)]
