"""Types, versions and constructors that the declarations of several builtins share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tflite_exporter.operators.core.builtin import Builtin, Condition, Weights, both, gives, takes, typed
from tflite_exporter.operators.core.registry import ALL_INPUTS
from tflite_exporter.operators.support.broadcasting import MAX_BROADCAST_RANK
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT8, INT16, INT32, INT64, DType
from tflite_exporter.schema.ir.graph import Node

FLOAT = (FLOAT32,)
WIDE_NUMBERS = (FLOAT32, INT32, INT64)
QUANTIZED = (INT8, INT16)
SECOND_INPUT = slice(1, 2)

# Both the input and the output are int16.
ALL_INT16 = both(takes(INT16), gives(INT16))
# Float activations with int8 weights.
HYBRID = typed(FLOAT32, INT8, FLOAT32)
# Common version tables: version 2 for int8 input, and in BY_WIDTH also version 3 for int16.
INT8_IS_2 = ((2, takes(INT8)),)
BY_WIDTH = ((3, takes(INT16)), *INT8_IS_2)


def binary_builtin(
    name: str, options: str, types: Sequence[DType], *versions: tuple[int, Condition], **facts: Any
) -> Builtin:
    """Describe an elementwise builtin whose inputs all broadcast."""
    broadcasting = Builtin(name, options, types, ALL_INPUTS, elementwise=True, broadcasts=ALL_INPUTS, versions=versions)
    return broadcasting._replace(max_rank=MAX_BROADCAST_RANK, **facts)


def layer(name: str, options: str, weights: Weights, *versions: tuple[int, Condition], **facts: Any) -> Builtin:
    """Describe a builtin that multiplies by weights, adds a bias and applies an activation."""
    return Builtin(name, options, FLOAT, weights=weights, versions=versions, fuses_activation=True, **facts)


def has_channel_scales(axis: int) -> Condition:
    """Whether the weights have a scale for each index of `axis`."""

    def holds(node: Node) -> bool:
        weights = node.inputs[1]
        return weights.quantization is not None and len(weights.quantization.scales) == weights.dims[axis]

    return holds
