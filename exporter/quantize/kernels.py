"""What the quantized kernels need of a node, read from the declarations of the builtins."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from tflite_exporter.operators.core.builtin import Scale, Weights, traits
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT8, INT16, DType
from tflite_exporter.schema.ir.graph import Node, Quantization, Value

# XNNPACK refuses to rescale by 256 or more, and the interpreter's own ADD aborts further on.
_MAX_RESCALE = 128
ACTIVATION_TYPES = {"int8": INT8, "int16x8": INT16}
# In the modes with float activations, smaller tensors stay float. They save little, and are often the most sensitive.
MIN_DYNAMIC_WEIGHTS = 1024
KEPT = "--keep-float matches it"


def data_inputs(node: Node) -> list[Value]:
    return [node.inputs[position] for position in data_positions(node)]


def data_positions(node: Node) -> Sequence[int]:
    return range(len(node.inputs))[traits(node).data]


def data_outputs(node: Node) -> list[Value]:
    return node.outputs[traits(node).data_outputs]


def shares_scale(node: Node) -> bool:
    return traits(node).scale is Scale.SHARED


def is_elementwise(node: Node) -> bool:
    return traits(node).elementwise and node.kind != "CAST"


def compares(node: Node) -> bool:
    return is_elementwise(node) and node.output.dtype is BOOL


def fixed_output(node: Node, dtype: DType) -> Quantization | None:
    declared = traits(node)
    if not isinstance(declared.scale, Mapping):
        return None
    scale, zero_point = declared.scale[dtype]
    return Quantization((scale,), (zero_point,))


def weights_of(node: Node) -> Weights | None:
    """For a layer whose weights are not just another operand. `bias` is None if this node has none."""
    declared = traits(node)
    if not declared.quantized or declared.weights is None or declared.weights.position in data_positions(node):
        return None
    bias = declared.weights.bias
    return declared.weights._replace(bias=bias if bias is not None and bias < len(node.inputs) else None)


def is_kept_float(node: Node, pattern: str | None) -> bool:
    names = (node.name, node.kind, *(value.name for value in node.outputs))
    return pattern is not None and any(re.search(pattern, name) for name in names if name)


def obstacle(node: Node, dtype: DType) -> str | None:
    """Why this node cannot run on integers, if it cannot."""
    declared = traits(node)
    if dtype not in declared.quantized:
        return f"the runtime has no {dtype} kernel"
    if any(value.dtype is not FLOAT32 for value in (*data_inputs(node), *data_outputs(node))):
        return "only float32 is quantized"
    weights = weights_of(node)
    learnt = [node.inputs[at] for at in (weights.position, weights.bias) if at is not None] if weights else []
    if any(value.constant is None for value in learnt):
        return "its weights are not constant"
    constants = [*learnt, *(value for value in data_inputs(node) if value.constant is not None)]
    if not shares_scale(node) and not all(value.array.size and np.isfinite(value.array).all() for value in constants):
        return "a constant is empty or not finite"
    return None


def least_output_scale(node: Node, input_scales: Sequence[float]) -> float:
    """`input_scales` include that of the weights."""
    if len(input_scales) < 2:
        return 0.0
    if node.kind in ("ADD", "SUB"):
        return max(input_scales) / _MAX_RESCALE
    squared = node.kind == "SQUARED_DIFFERENCE"
    return (max(input_scales) ** 2 if squared else math.prod(input_scales)) / _MAX_RESCALE
