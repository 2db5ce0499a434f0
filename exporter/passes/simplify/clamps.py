"""Merges chains of bounds into one activation, and fuses that into the operator before it."""

from __future__ import annotations

import math

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.matching import (
    RESHAPES,
    builtins,
    float_constant_operand,
    has_activation,
    remake,
    reshape_like,
)
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Node, Value

MERGE = Rules(Lowerer)
FUSE = Rules(Lowerer)
_ACTIVATIONS = {"tfl.RELU": (0, math.inf), "tfl.RELU6": (0, 6), "tfl.RELU_N1_TO_1": (-1, 1), "tfl.RELU_0_TO_1": (0, 1)}
_CLAMPS = (*_ACTIVATIONS, "tfl.MAXIMUM", "tfl.MINIMUM")
_HOSTS = builtins(
    "ADD SUB MUL DIV CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV CONV_3D CONV_3D_TRANSPOSE "
    "AVERAGE_POOL_2D MAX_POOL_2D"
)


def _bounds(node: Node | None) -> tuple[float, float] | None:
    if node is None or node.output.dtype is not FLOAT32:
        return None
    if node.op in _ACTIVATIONS:
        return _ACTIVATIONS[node.op]
    constant = float_constant_operand(node)
    if constant is None or constant.array.size != 1:
        return None
    return (constant.item(), math.inf) if node.op == "tfl.MAXIMUM" else (-math.inf, constant.item())


@MERGE.on(*_CLAMPS)
def bounds_as_activation(b: Lowerer, node: Node) -> Value | None:
    outer = _bounds(node)
    if outer is None:
        return None
    inner = node.inputs[0].only_from(*_CLAMPS)
    choices = [] if node.op in _ACTIVATIONS else [(node.inputs[0], outer)]
    if inner is not None and (first := _bounds(inner)):
        choices.insert(0, (inner.inputs[0], (max(first[0], outer[0]), min(first[1], outer[1]))))
    for x, bounds in choices:
        for op, activation in _ACTIVATIONS.items():
            if bounds == activation:
                return b.builtin(op.removeprefix("tfl."), x)
    return None


@FUSE.on("tfl.RELU", "tfl.RELU6", "tfl.RELU_N1_TO_1")
def fuse_activation(b: Lowerer, node: Node) -> Value | None:
    reshape = node.inputs[0].only_from(*RESHAPES)
    host = (reshape or node).inputs[0].only_from(*_HOSTS)
    if host is None or has_activation(host) or node.output.dtype is not FLOAT32:
        return None
    result = remake(b, host, fused_activation_function=node.kind)
    return reshape_like(b, result, reshape) if reshape else result
