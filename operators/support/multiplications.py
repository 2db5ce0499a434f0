"""Counts the multiply-accumulates of convolutions, matrix products and recurrent layers. Other operators have none."""

from __future__ import annotations

import math
from collections.abc import Mapping

from tflite_exporter.operators.core.builtin import builtin_named, is_declared

# In these, each input element is multiplied by every weight of its channel. The channel is the weights' last axis.
_TRANSPOSED = ("CONV_3D_TRANSPOSE", "TRANSPOSE_CONV")
# A recurrent builtin multiplies by each weight matrix once for each row of its input. These are the positions of the
# matrices among its operands. The states have two axes too, so rank alone does not tell them apart.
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


def multiply_accumulates(
    builtin: str, inputs: Mapping[int, tuple[int, ...]], output: tuple[int, ...], adjoint_x: bool = False
) -> int:
    """`inputs` has the operands' shapes by position. Operands that the runtime would refuse count as nothing."""
    x, weights, results = inputs.get(0, ()), inputs.get(1, ()), math.prod(output)
    if builtin in _TRANSPOSED:
        return math.prod(inputs.get(2, (0,))) * math.prod(weights[:-1])
    if is_declared(builtin) and (layer := builtin_named(builtin).weights) and layer.channel_axis is not None:
        # Each element of the output takes a product for each weight of its channel.
        return results * math.prod(size for axis, size in enumerate(weights) if axis != layer.channel_axis)
    if builtin == "BATCH_MATMUL" and len(x) > 1:
        return results * x[-2 if adjoint_x else -1]
    matrices = [inputs[place] for place in _RECURRENT.get(builtin, ()) if len(inputs.get(place, ())) == 2]
    return math.prod(x[:-1]) * sum(map(math.prod, matrices))
