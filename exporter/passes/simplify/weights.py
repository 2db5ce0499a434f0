"""Folds scales, shifts and zero padding into convolutions and dense layers."""

from __future__ import annotations

from operator import attrgetter

import numpy as np

from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builtin import Product, Trait, traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.matching import (
    RESHAPE,
    float_constant_operand,
    has_activation,
    only_from,
    remake,
    reshape_like,
)
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Dim, Size, product
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Lowerer)
# Shared weights above this size are not changed, because that would copy them.
_MAX_COPIED = 1024
# A layer takes over the normalization of its input only if that is mild. Otherwise the sums would lose digits,
# and one quantization range would not suit all channels.
_MAX_INPUT_SHIFT = 8.0
_MAX_INPUT_SCALE_RATIO = 4.0


def _multiplies(*products: Product) -> Trait:
    return lambda builtin: builtin.weights and builtin.weights.product in products


def _per_channel(constant: Value | None, channels: Size) -> Array | None:
    """A constant that varies only along the last axis, as a vector."""
    if constant is None or isinstance(channels, Dim) or any(size != 1 for size in constant.dims[:-1]):
        return None
    vector = constant.array.reshape(-1)
    if vector.size not in (1, channels) or not np.isfinite(vector).all():
        return None
    return vector if vector.size == channels else vector.repeat(channels)


def _shifted_bias(layer: Node, position: int, shift: Array, name: str) -> Constant:
    """`name` is for a layer that has no bias from its source."""
    bias = layer.inputs[position:]
    return Constant.of(bias[0].array + shift if bias else shift.copy()).named((bias and bias[0].source_name) or name)


def _may_change(weights: Value) -> bool:
    return weights.constant is not None and (len(weights.uses) == 1 or weights.constant.size <= _MAX_COPIED)


@RULES.on("tfl.ADD", "tfl.MUL")
def fold_into_layer_before(b: Lowerer, node: Node) -> Value | None:
    """This also reaches over the reshape that ends a one-dimensional convolution."""
    reshape = only_from(node.inputs[0], RESHAPE)
    layer = only_from((reshape or node).inputs[0], attrgetter("weights"))
    places = traits(layer).weights
    if layer is None or places is None or places.bias is None or places.channel_axis is None or has_activation(layer):
        return None
    channels = layer.output.dims[-1]
    vector = _per_channel(float_constant_operand(node), channels)
    if vector is None or (node.inputs[1].array.size > 1 and node.output.dims[-1:] != (channels,)):
        return None
    position, axis = places.bias, places.channel_axis
    inputs = layer.inputs[:position]
    if node.op == "tfl.ADD":
        inputs.append(b.constant(_shifted_bias(layer, position, vector, node.inputs[1].source_name)))
    elif _may_change(inputs[1]):
        inputs[1] = b.tf.Mul(inputs[1], vector.reshape(-1, *[1] * (inputs[1].rank - 1 - axis)))
        inputs += [
            b.constant(Constant.of(bias.array * vector).named(bias.source_name)) for bias in layer.inputs[position:]
        ]
    else:
        return None
    result = remake(b, layer, *inputs)
    return reshape_like(b, result, reshape) if reshape else result


@RULES.on(_multiplies(Product.CONVOLUTION, Product.DENSE))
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
        if not _may_change(weights) or sizes.max() > _MAX_INPUT_SCALE_RATIO * sizes.min():
            return None
        return remake(b, node, step.inputs[0], b.tf.Mul(weights, vector), *node.inputs[2:])
    # The zeros that pad a convolution are not shifted.
    padded = node.attrs.get("padding", "SAME") == "SAME" and any(size != 1 for size in weights.dims[1:-1])
    if padded or sizes.max() > _MAX_INPUT_SHIFT:
        return None
    shift = (weights.array @ vector).reshape(int(weights.dims[0]), -1).sum(axis=1)
    return remake(b, node, step.inputs[0], weights, _shifted_bias(node, 2, shift, ""))


@RULES.on(_multiplies(Product.DENSE))
def fold_transpose_into_weights(b: Lowerer, node: Node) -> Value | None:
    """A channels-first network flattens its features in another order, which the weights can follow."""
    transpose, weights = node.inputs[0].only_from("tfl.TRANSPOSE"), node.inputs[1]
    if transpose is None or not _may_change(weights) or node.attrs["keep_num_dims"]:
        return None
    order, shape = transpose.inputs[1].ints(), transpose.output.dims
    rows = next((axis for axis in range(len(shape)) if product(shape[axis:]) == weights.dims[1]), None)
    if rows is None or order[:rows] != list(range(rows)):
        return None
    spread = b.tf.Reshape(weights, [weights.dims[0], *shape[rows:]])
    permuted = b.tf.Transpose(spread, [0, *(np.argsort(order[rows:]) + 1).tolist()])
    return remake(b, node, transpose.inputs[0], b.tf.Reshape(permuted, weights.dims), *node.inputs[2:])


@RULES.on(_multiplies(Product.CONVOLUTION, Product.DEPTHWISE))
def pad_as_same(b: Lowerer, node: Node) -> Value | None:
    pad = node.inputs[0].made_by("tfl.PAD")
    if pad is None or node.attrs.get("padding") != "VALID":
        return None
    x = pad.inputs[0]
    same: list[Size] = [0, 0]
    for axis, side in ((1, "h"), (2, "w")):
        stride = node.attrs[f"stride_{side}"]
        window = (int(node.inputs[1].dims[axis]) - 1) * node.attrs[f"dilation_{side}_factor"] + 1
        total = max(int(window - 1 - (x.dims[axis] - 1) % stride), 0)
        same += [total // 2, total - total // 2]
    return remake(b, node, x, *node.inputs[1:], padding="SAME") if pad.inputs[1].ints() == [*same, 0, 0] else None


@RULES.on("tfl.PAD")
def merge_pads(b: Lowerer, node: Node) -> Value | None:
    inner = node.inputs[0].only_from("tfl.PAD")
    if inner is not None:
        return b.tf.Pad(inner.inputs[0], inner.inputs[1].array + node.inputs[1].array)
    return None
