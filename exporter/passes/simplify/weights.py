"""Folds scales, shifts and zero padding into convolutions and dense layers."""

from __future__ import annotations

import numpy as np

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.matching import RESHAPES, float_constant_operand, has_activation, remake, reshape_like
from tflite_exporter.schema.ir.dims import Dim, Size
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Lowerer)
# The position of the bias, and the axis of the weights that runs over the output channels. Weights are input 1.
_LAYERS = {
    "tfl.CONV_2D": (2, 0),
    "tfl.DEPTHWISE_CONV_2D": (2, 3),
    "tfl.FULLY_CONNECTED": (2, 0),
    "tfl.TRANSPOSE_CONV": (3, 0),
    "tfl.CONV_3D": (2, 4),
    "tfl.CONV_3D_TRANSPOSE": (3, 3),
}
# Shared weights above this size are not scaled, because that would copy them.
_MAX_COPIED = 1024
# A layer takes over the normalization of its input only if that is mild. Otherwise the sums would lose digits,
# and one quantization range would not suit all channels.
_MAX_INPUT_SHIFT = 8.0
_MAX_INPUT_SCALE_RATIO = 4.0


def _per_channel(constant: Value | None, channels: Size) -> Array | None:
    """A constant that varies only along the last axis, as a vector."""
    if constant is None or isinstance(channels, Dim) or any(size != 1 for size in constant.dims[:-1]):
        return None
    vector = constant.array.reshape(-1)
    return np.broadcast_to(vector, channels) if vector.size in (1, channels) and np.isfinite(vector).all() else None


def _bias(layer: Node) -> Array:
    position = _LAYERS[layer.op][0]
    if len(layer.inputs) > position:
        return layer.inputs[position].array
    return np.zeros(int(layer.output.dims[-1]), np.float32)


def _may_scale(weights: Value) -> bool:
    return weights.constant is not None and (len(weights.uses) == 1 or weights.constant.size <= _MAX_COPIED)


@RULES.on("tfl.ADD", "tfl.MUL")
def fold_into_layer_before(b: Lowerer, node: Node) -> Value | None:
    """This also reaches over the reshape that ends a one-dimensional convolution."""
    reshape = node.inputs[0].only_from(*RESHAPES)
    layer = (reshape or node).inputs[0].only_from(*_LAYERS)
    if layer is None or has_activation(layer):
        return None
    channels = layer.output.dims[-1]
    vector = _per_channel(float_constant_operand(node), channels)
    if vector is None or (node.inputs[1].array.size > 1 and node.output.dims[-1:] != (channels,)):
        return None
    position, axis = _LAYERS[layer.op]
    inputs = layer.inputs[:position]
    if node.op == "tfl.ADD":
        inputs.append(b.constant(_bias(layer) + vector))
    elif _may_scale(inputs[1]):
        inputs[1] = b.tf.Mul(inputs[1], vector.reshape(-1, *[1] * (inputs[1].rank - 1 - axis)))
        inputs += [b.constant(bias.array * vector) for bias in layer.inputs[position:]]
    else:
        return None
    result = remake(b, layer, *inputs)
    return reshape_like(b, result, reshape) if reshape else result


@RULES.on("tfl.CONV_2D", "tfl.FULLY_CONNECTED")
def fold_into_layer_after(b: Lowerer, node: Node) -> Value | None:
    x, weights = node.inputs[:2]
    step = x.only_from("tfl.ADD", "tfl.MUL")
    if step is None or weights.constant is None or weights.dtype is not FLOAT32 or x.dims[-1] != weights.dims[-1]:
        return None
    vector = _per_channel(float_constant_operand(step), x.dims[-1])
    if vector is None or not vector.size:
        return None
    sizes = np.abs(vector)
    if step.op == "tfl.MUL":
        if not _may_scale(weights) or sizes.max() > _MAX_INPUT_SCALE_RATIO * sizes.min():
            return None
        return remake(b, node, step.inputs[0], b.tf.Mul(weights, vector), *node.inputs[2:])
    # The zeros that pad a convolution are not shifted.
    padded = node.attrs.get("padding", "SAME") == "SAME" and any(size != 1 for size in weights.dims[1:-1])
    if padded or sizes.max() > _MAX_INPUT_SHIFT:
        return None
    shift = (weights.array @ vector).reshape(int(weights.dims[0]), -1).sum(axis=1)
    return remake(b, node, step.inputs[0], weights, b.constant(_bias(node) + shift))


@RULES.on("tfl.CONV_2D", "tfl.DEPTHWISE_CONV_2D")
def pad_as_same(b: Lowerer, node: Node) -> Value | None:
    pad = node.inputs[0].made_by("tfl.PAD")
    if pad is None or node.attrs.get("padding") != "VALID":
        return None
    x = pad.inputs[0]
    same: list[Size] = [0, 0]
    for axis, side in ((1, "h"), (2, "w")):
        stride = node.attrs[f"stride_{side}"]
        window = (int(node.inputs[1].dims[axis]) - 1) * node.attrs.get(f"dilation_{side}_factor", 1) + 1
        total = max(int(window - 1 - (x.dims[axis] - 1) % stride), 0)
        same += [total // 2, total - total // 2]
    return remake(b, node, x, *node.inputs[1:], padding="SAME") if pad.inputs[1].ints() == [*same, 0, 0] else None


@RULES.on("tfl.PAD")
def merge_pads(b: Lowerer, node: Node) -> Value | None:
    inner = node.inputs[0].only_from("tfl.PAD")
    if inner is not None:
        return b.tf.Pad(inner.inputs[0], inner.inputs[1].array + node.inputs[1].array)
    return None
