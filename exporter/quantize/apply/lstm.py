"""The operands of a quantized fused LSTM. Each of its eight matrices has one scale."""

from __future__ import annotations

import math

import numpy as np

from tflite_exporter.operators.composites.lstm import BIASES, INPUT_WEIGHTS, RECURRENT_WEIGHTS
from tflite_exporter.quantize.apply.layers import BIAS_LIMITS
from tflite_exporter.quantize.apply.rounding import Rounded, round_weights
from tflite_exporter.quantize.calibration.statistics import Spread
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import INT8, INT32, Array
from tflite_exporter.schema.ir.graph import Node, Quantization, TensorType, Value

# The scale of the int16 cell state is 2 to one of these powers. With any other, the kernel skips its tanh.
_CELL_POWERS = range(-15, -8)
_CELL_HEADROOM = 2.0


def hybrid_weights(node: Node) -> dict[int, Value]:
    """By position, for float activations."""
    positions = (*INPUT_WEIGHTS, *RECURRENT_WEIGHTS)
    return {at: _stored(node.inputs[at], _rounded(node.inputs[at], None, 0.0)) for at in positions}


def integer_weights(node: Node, input_scale: float, patches: Array | None) -> dict[int, Value]:
    """The weights and the biases by position. Each row of `patches` is a typical input and the output before it."""
    seen = [None, None] if patches is None else np.hsplit(patches, [int(node.inputs[0].dims[-1])])
    operands: dict[int, Value] = {}
    for positions in zip(INPUT_WEIGHTS, RECURRENT_WEIGHTS, BIASES, strict=True):
        weights, recurrent, bias = (node.inputs[position] for position in positions)
        least_scale = float(np.abs(bias.array).max()) / (input_scale * BIAS_LIMITS[INT32])
        first, second = _rounded(weights, seen[0], least_scale), _rounded(recurrent, seen[1], 0.0)
        scale = float(first.scales[0] * np.float32(input_scale))
        integers = Constant.of(np.rint((bias.array.astype(np.float64) + first.shift + second.shift) / scale), INT32)
        stored_bias = Value.of(integers, bias.source_name, Quantization((scale,), (0,)))
        operands.update(zip(positions, (_stored(weights, first), _stored(recurrent, second), stored_bias), strict=True))
    return operands


def cell_quantization(spread: Spread | None) -> Quantization:
    """The finest that holds the cell states which calibration saw. Without those, it is the widest."""
    peak = math.inf if spread is None else _CELL_HEADROOM * max(-spread.lows.min(), spread.highs.max())
    power = next((power for power in _CELL_POWERS if peak <= 2.0 ** (power + 15)), _CELL_POWERS[-1])
    return Quantization((2.0**power,), (0,))


def intermediates(output: Quantization) -> list[TensorType]:
    """The kernel wants five, but reads only the scale of the last. Each different one would cost arena in Micro."""
    return [TensorType(INT8, (0,), output)] * 5


def _rounded(weights: Value, patches: Array | None, least_scale: float) -> Rounded:
    return round_weights(weights.array, False, None if patches is None else patches[None], True, 1, least_scale)


def _stored(weights: Value, rounded: Rounded) -> Value:
    quantization = Quantization((float(rounded.scales[0]),), (0,))
    return Value.of(Constant.of(rounded.integers, INT8), weights.source_name, quantization)
