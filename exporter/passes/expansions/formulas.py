"""Expansions of arithmetic builtins into simpler ones."""

from __future__ import annotations

import functools
import math

import numpy as np

from tflite_exporter.graph.rewrite import Replacement, Rules
from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.matching import has_activation, remake, reshaped, sizes, with_shape
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT32
from tflite_exporter.schema.ir.graph import Node

RULES = Rules(Lowerer)

# GELU is x * sigmoid(x * p(x * x)). These are the coefficients of p for the tanh form, the highest power first.
_GELU_BY_TANH = (0.044715 * math.sqrt(8 / math.pi), math.sqrt(8 / math.pi))
# A fit of p for the exact form, off by less than 1e-5. Past the limit on x * x the sigmoid is flat.
_GELU_FIT = (2.2252707e-06, -6.0934517e-05, -0.00025095184, 0.072939861, 1.5956552)
_GELU_FIT_LIMIT = 25.0
_L2_LEAST_NORM = 1e-6
_MAX_POWER = 8


@RULES.on("tfl.GELU")
def _gelu_by_sigmoid(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    square = b.tf.Mul(x, x)
    approximate = node.attrs.get("approximate")
    square = square if approximate else b.tf.Minimum(square, _GELU_FIT_LIMIT)
    first, second, *others = _GELU_BY_TANH if approximate else _GELU_FIT
    polynomial = b.tf.AddV2(b.tf.Mul(square, first), second)
    for coefficient in others:
        polynomial = b.tf.AddV2(b.tf.Mul(polynomial, square), coefficient)
    return b.tf.Mul(x, b.tf.Sigmoid(b.tf.Mul(x, polynomial)))


@RULES.on("tfl.HARD_SWISH")
def _hard_swish_by_relu6(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    return b.tf.Mul(b.tf.Mul(x, b.builtin("ADD", x, 3.0, fused_activation_function="RELU6")), 1 / 6)


@RULES.on("tfl.RELU_0_TO_1", "tfl.RELU_N1_TO_1")
def _clamp_by_bounds(b: Lowerer, node: Node) -> Replacement:
    low, high = traits(node).clamp or (-math.inf, math.inf)
    return b.tf.Minimum(b.tf.Maximum(node.inputs[0], low), high)


@RULES.on("tfl.RELU6")
def _relu6_by_minimum(b: Lowerer, node: Node) -> Replacement:
    return b.tf.Relu(b.tf.Minimum(node.inputs[0], 6.0))


@RULES.on("tfl.LEAKY_RELU", "tfl.PRELU")
def _leaky_relu_by_parts(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    slope = node.inputs[1] if node.kind == "PRELU" else node.attrs["alpha"]
    return b.tf.AddV2(b.tf.Relu(x), b.tf.Mul(b.tf.Minimum(x, 0.0), slope))


@RULES.on("tfl.TRANSPOSE_CONV")
def _activation_afterwards(b: Lowerer, node: Node) -> Replacement:
    if not has_activation(node):
        return None
    return b.builtin(node.attrs["fused_activation_function"], remake(b, node, fused_activation_function="NONE"))


@RULES.on("tfl.TRANSPOSE_CONV")
def _bias_afterwards(b: Lowerer, node: Node) -> Replacement:
    if len(node.inputs) < 4 or has_activation(node):
        return None
    return b.tf.AddV2(remake(b, node, *node.inputs[:3]), node.inputs[3])


@RULES.on("tfl.FULLY_CONNECTED")
def _dense_on_rows(b: Lowerer, node: Node) -> Replacement:
    x, weights, *bias = node.inputs
    if not node.attrs.get("keep_num_dims") and x.rank == 2:
        return None
    units, depth = sizes(weights)
    rows = b.tf.Reshape(x, [-1, depth])
    like = with_shape(node.output, (rows.dims[0], units))
    return b.tf.Reshape(remake(b, node, rows, weights, *bias, like=like, keep_num_dims=False), node.output.dims)


@RULES.on("tfl.CONV_2D")
def _convolve_group_by_group(b: Lowerer, node: Node) -> Replacement:
    x, filters, bias = node.inputs
    groups = int(x.dims[3]) // sizes(filters)[3]
    if groups == 1:
        return None
    like = with_shape(node.output, (*node.output.dims[:3], sizes(filters)[0] // groups))
    parts = zip(
        *(b.op("Split", axis, y, num_split=groups) for axis, y in ((3, x), (0, filters), (0, bias))), strict=True
    )
    return b.tf.ConcatV2(*(remake(b, node, *inputs, like=like) for inputs in parts), 3)


@RULES.on("tfl.DEPTHWISE_CONV_2D")
def _repeat_input_channels(b: Lowerer, node: Node) -> Replacement:
    x, multiplier = node.inputs[0], node.attrs["depth_multiplier"]
    if multiplier == 1:
        return None
    batch, height, width, channels = sizes(x)
    repeated = b.tf.Tile(b.tf.Reshape(x, [batch, height, width * channels, 1]), [1, 1, 1, multiplier])
    wide = b.tf.Reshape(repeated, [batch, height, width, channels * multiplier])
    return remake(b, node, wide, *node.inputs[1:], depth_multiplier=1)


@RULES.on("tfl.CEIL")
def _ceil_by_floor(b: Lowerer, node: Node) -> Replacement:
    return b.tf.Neg(b.tf.Floor(b.tf.Neg(node.inputs[0])))


@RULES.on("tfl.L2_NORMALIZATION")
def _divide_by_norm(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    total = b.tf.Sum(b.tf.Mul(x, x), [x.rank - 1], keep_dims=True)
    return b.tf.Mul(x, b.tf.Rsqrt(b.tf.Maximum(total, _L2_LEAST_NORM**2)))


@RULES.on("tfl.LOG_SOFTMAX")
def _subtract_log_of_sum(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    shifted = b.tf.Sub(x, b.tf.Max(x, [x.rank - 1], keep_dims=True))
    return b.tf.Sub(shifted, b.tf.Log(b.tf.Sum(b.tf.Exp(shifted), [x.rank - 1], keep_dims=True)))


@RULES.on("tfl.LOCAL_RESPONSE_NORMALIZATION")
def _normalize_by_band(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    if node.attrs["bias"] <= 0 or node.attrs["alpha"] < 0:
        return None
    channels = np.arange(int(x.dims[3]))
    band = node.attrs["alpha"] * (abs(channels[:, None] - channels) <= node.attrs["radius"])
    filters = b.constant(band[None, None], FLOAT32)
    total = b.tf.Conv2D(b.tf.Mul(x, x), filters, strides=[1] * 4, padding="VALID")
    return b.tf.Mul(x, b.tf.Exp(b.tf.Mul(b.tf.Log(b.tf.AddV2(total, node.attrs["bias"])), -node.attrs["beta"])))


@RULES.on("tfl.POW")
def _power_by_products(b: Lowerer, node: Node) -> Replacement:
    x, exponent = node.inputs
    if x.shape != node.output.dims or exponent.array.size != 1 or not 2 <= exponent.item() <= _MAX_POWER:
        return None
    return None if exponent.item() % 1 else functools.reduce(b.tf.Mul, [x] * int(exponent.item()))


@RULES.on("tfl.POW")
def _fractional_power_by_logarithm(b: Lowerer, node: Node) -> Replacement:
    """For fractional exponents, pow and exp(log) agree everywhere: NaN for a negative base, and the limit at 0."""
    x, exponents = node.inputs
    if x.dtype is not FLOAT32 or not np.all(np.isfinite(exponents.array)) or not np.all(exponents.array % 1):
        return None
    return b.tf.Exp(b.tf.Mul(b.tf.Log(x), exponents))


@RULES.on("tfl.ADD_N")
def _add_in_turn(b: Lowerer, node: Node) -> Replacement:
    return functools.reduce(b.tf.AddV2, node.inputs)


@RULES.on("tfl.NEG", "tfl.ABS")
def _neg_and_abs_by_subtraction(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    negative = b.builtin("SUB", 0, x)
    return negative if node.kind == "NEG" else b.tf.Maximum(x, negative)


@RULES.on("tfl.SIGN")
def _sign_by_comparisons(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    return b.tf.Sub(b.cast(b.tf.Greater(x, 0), x.dtype), b.cast(b.tf.Less(x, 0), x.dtype))


@RULES.on("tfl.SELECT")
def _select_by_broadcasting(b: Lowerer, node: Node) -> Replacement:
    """SELECT lines its condition up with the first axis, and SELECT_V2 with the last."""
    condition, x, y = node.inputs
    if 0 < condition.rank < x.rank:
        condition = b.tf.Reshape(condition, [-1, *[1] * (x.rank - 1)])
    return b.builtin("SELECT_V2", condition, x, y)


@RULES.on("tfl.SELECT_V2")
def _select_without_broadcasting(b: Lowerer, node: Node) -> Replacement:
    return b.builtin("SELECT", *(b.tf.BroadcastTo(value, sizes(node.output)) for value in node.inputs))


@RULES.on("tfl.SELECT_V2")
def _select_integers_by_products(b: Lowerer, node: Node) -> Replacement:
    condition, x, y = node.inputs
    if x.dtype is not INT32:
        return None
    chosen, other = (b.cast(mask, INT32) for mask in (condition, b.tf.LogicalNot(condition)))
    return b.tf.AddV2(b.tf.Mul(x, chosen), b.tf.Mul(y, other))


@RULES.on("tfl.ONE_HOT")
def _one_hot_by_comparison(b: Lowerer, node: Node) -> Replacement:
    indices, depth, on, off = node.inputs
    axis = node.attrs["axis"] % node.output.rank
    steps = b.constant(np.arange(depth.item()).reshape(-1, *[1] * (indices.rank - axis)), indices.dtype)
    hot = b.tf.Equal(b.tf.ExpandDims(indices, axis), steps)
    return b.cast(hot, on.dtype) if on.is_all(1) and off.is_all(0) else b.tf.SelectV2(hot, on, off)


@RULES.on("tfl.REDUCE_ANY", "tfl.REDUCE_ALL")
def _any_and_all_by_max_and_min(b: Lowerer, node: Node) -> Replacement:
    x, axes = node.inputs
    if 0 in sizes(x):
        return None
    extreme = "Max" if node.kind == "REDUCE_ANY" else "Min"
    found = b.op(extreme, b.cast(x, FLOAT32), axes, keep_dims=bool(node.attrs.get("keep_dims")))[0]
    return reshaped(b, b.tf.Greater(found, 0.0), node.output)


@RULES.on("tfl.CAST")
def _cast_to_bool_by_comparison(b: Lowerer, node: Node) -> Replacement:
    x = node.inputs[0]
    return b.builtin("NOT_EQUAL", x, 0) if node.output.dtype is BOOL else None
