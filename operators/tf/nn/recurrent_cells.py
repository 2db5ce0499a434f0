"""The fused LSTM and GRU cells of TensorFlow 1."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.tf.nn.activations import sigmoid
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

_MAX_BLOCK_STEPS = 256


class _Cell(NamedTuple):
    forget_bias: float = 1.0
    cell_clip: float = 3.0
    use_peephole: bool = False


@kernel("LSTMBlockCell")
def _lstm_cell(*inputs: Array, **attrs: Any) -> tuple[Array, ...]:
    forget_bias, cell_clip, use_peephole = read_attributes(_Cell, attrs)
    x, old_cell, hidden, weights, *peepholes, bias = map(widened, inputs)
    peep_in, peep_forget, peep_out = peepholes if use_peephole else (0, 0, 0)
    input_gate, candidate, forget_gate, output_gate = np.split(np.concatenate([x, hidden], 1) @ weights + bias, 4, 1)
    input_gate, candidate = sigmoid(input_gate + old_cell * peep_in), np.tanh(candidate)
    forget_gate = sigmoid(forget_gate + forget_bias + old_cell * peep_forget)
    cell = candidate * input_gate + old_cell * forget_gate
    cell = cell.clip(-cell_clip, cell_clip) if cell_clip > 0 else cell
    output_gate = sigmoid(output_gate + cell * peep_out)
    return input_gate, cell, forget_gate, output_gate, candidate, np.tanh(cell), np.tanh(cell) * output_gate


@decomposition("LSTMBlockCell")
def _decompose_lstm_cell(b: Builder, *inputs: Value, **attrs: Any) -> list[Value]:
    forget_bias, cell_clip, use_peephole = read_attributes(_Cell, attrs)
    tf = b.tf
    x, old_cell, hidden, weights, peep_in, peep_forget, peep_out, bias = inputs

    def gate(total: Value, state: Value, peephole: Value) -> Value:
        return tf.Sigmoid(tf.AddV2(total, tf.Mul(state, peephole)) if use_peephole else total)

    bias = tf.Reshape(tf.AddV2(tf.Reshape(bias, [4, -1]), [[0], [0], [forget_bias], [0]]), [-1])
    input_gate, candidate, forget_gate, output_gate = b.op("Split", 1, _dense(b, x, hidden, weights, bias), num_split=4)
    input_gate, candidate, forget_gate = (
        gate(input_gate, old_cell, peep_in),
        tf.Tanh(candidate),
        gate(forget_gate, old_cell, peep_forget),
    )
    cell = tf.AddV2(tf.Mul(candidate, input_gate), tf.Mul(old_cell, forget_gate))
    cell = tf.ClipByValue(cell, -cell_clip, cell_clip) if cell_clip > 0 else cell
    output_gate, cell_tanh = gate(output_gate, cell, peep_out), tf.Tanh(cell)
    return [input_gate, cell, forget_gate, output_gate, candidate, cell_tanh, tf.Mul(cell_tanh, output_gate)]


def _register_block(name: str, gate_order: list[int], defaults: dict[str, float]) -> None:
    """Register an LSTM over a whole sequence. Steps past its length give zeros.

    `gate_order` has the position in this operator's weights of each of LSTMBlockCell's gates.
    """

    @kernel(name)
    def compute(length: Array, sequence: Array, *inputs: Array, **attrs: Any) -> list[Array]:
        cell, hidden, weights, *peepholes, bias = inputs
        if not 0 <= length <= len(sequence):
            raise InvalidNode(f"it cannot take {length} steps of {len(sequence)}")
        columns = np.arange(bias.size).reshape(4, -1)[gate_order].ravel()
        weights, bias = weights[:, columns], bias[columns]
        results = np.zeros((7, len(sequence), *cell.shape), widened(cell).dtype)
        for step, x in enumerate(sequence[: length.item()]):
            results[:, step] = _lstm_cell(x, cell, hidden, weights, *peepholes, bias, **defaults | attrs)
            cell, hidden = results[1, step], results[6, step]
        return list(results)

    @decomposition(name)
    def unroll(b: Builder, length: Value, sequence: Value, *inputs: Value, **attrs: Any) -> list[Value]:
        cell, hidden, weights, *peepholes, bias = inputs
        count = int(sequence.dims[0])
        if not 0 < count <= _MAX_BLOCK_STEPS:
            raise Unsupported(f"it is unrolled, which takes 1 to {_MAX_BLOCK_STEPS} steps")
        columns = np.arange(int(bias.dims[0])).reshape(4, -1)[gate_order].ravel()
        weights, bias = b.tf.GatherV2(weights, columns, 1), b.tf.GatherV2(bias, columns, 0)
        steps, options = [], read_attributes(_Cell, defaults | attrs)._asdict()
        for x in b.op("Unpack", sequence, num=count):
            steps.append(b.op("LSTMBlockCell", x, cell, hidden, weights, *peepholes, bias, **options))
            cell, hidden = steps[-1][1], steps[-1][6]
        used = b.tf.Greater(length, np.arange(count, dtype=np.int64).reshape(-1, 1, 1))
        results = [b.tf.Pack(*output) for output in zip(*steps, strict=True)]
        return results if used.is_all(True) else [b.tf.SelectV2(used, result, 0) for result in results]


_register_block("BlockLSTM", [0, 1, 2, 3], {})
_register_block("BlockLSTMV2", [0, 2, 1, 3], {"forget_bias": 0.0, "cell_clip": 0.0})


@kernel("GRUBlockCell")
def _gru_cell(
    x: Array, hidden: Array, gate_weights: Array, weights: Array, gate_bias: Array, bias: Array
) -> tuple[Array, ...]:
    reset, update = np.split(sigmoid(np.concatenate([x, hidden], 1) @ gate_weights + gate_bias), 2, 1)
    candidate = np.tanh(np.concatenate([x, hidden * reset], 1) @ weights + bias)
    return reset, update, candidate, update * hidden + (1 - update) * candidate


@decomposition("GRUBlockCell")
def _decompose_gru_cell(
    b: Builder, x: Value, hidden: Value, gate_weights: Value, weights: Value, gate_bias: Value, bias: Value
) -> list[Value]:
    tf = b.tf
    reset, update = b.op("Split", 1, tf.Sigmoid(_dense(b, x, hidden, gate_weights, gate_bias)), num_split=2)
    candidate = tf.Tanh(_dense(b, x, tf.Mul(hidden, reset), weights, bias))
    return [reset, update, candidate, tf.AddV2(tf.Mul(update, tf.Sub(hidden, candidate)), candidate)]


def _dense(b: Builder, x: Value, hidden: Value, weights: Value, bias: Value) -> Value:
    return b.tf.AddV2(b.tf.MatMul(b.tf.ConcatV2(x, hidden, 1), weights), bias)
