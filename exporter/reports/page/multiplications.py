"""Counts the multiply-accumulates of convolutions, matrix products and recurrent layers. Other operators have none."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tflite_exporter.readers.tflite.wiring import ABSENT, Operator

# Each element of the output takes a product for each weight of its channel. The weights have channels on this axis.
_CHANNEL_AXES = {"CONV_2D": 0, "CONV_3D": 4, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 0}
# Each element of the input is spread over the weights of its channel, which is their last axis.
_TRANSPOSED = ("CONV_3D_TRANSPOSE", "TRANSPOSE_CONV")
# Each row of the input meets each matrix once. These inputs are the matrices; the states, which are not, come later.
_LSTM_MATRICES = (*range(1, 9), 16)
_RECURRENT = {
    "BIDIRECTIONAL_SEQUENCE_LSTM": (*_LSTM_MATRICES, *range(18, 26), 33),
    "BIDIRECTIONAL_SEQUENCE_RNN": (1, 2, 5, 6),
    "LSTM": _LSTM_MATRICES,
    "RNN": (1, 2),
    "SVDF": (1, 2),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _LSTM_MATRICES,
    "UNIDIRECTIONAL_SEQUENCE_RNN": (1, 2),
}


def multiply_accumulates(operator: Operator, shapes: Sequence[tuple[int, ...]]) -> int:
    """`shapes` are those of the subgraph's tensors. Operands that the runtime would refuse count as nothing."""
    inputs = {place: shapes[tensor] for place, tensor in enumerate(operator.inputs) if tensor != ABSENT}
    x, weights = inputs.get(0, ()), inputs.get(1, ())
    results = math.prod(shapes[operator.outputs[0]]) if operator.outputs else 0
    if operator.name in _CHANNEL_AXES:
        return results * math.prod(size for axis, size in enumerate(weights) if axis != _CHANNEL_AXES[operator.name])
    if operator.name in _TRANSPOSED:
        return math.prod(inputs.get(2, (0,))) * math.prod(weights[:-1])
    if operator.name == "BATCH_MATMUL" and len(x) > 1:
        return results * x[-2 if operator.options.get("adjX") else -1]
    matrices = [inputs[place] for place in _RECURRENT.get(operator.name, ()) if len(inputs.get(place, ())) == 2]
    return math.prod(x[:-1]) * sum(map(math.prod, matrices))
