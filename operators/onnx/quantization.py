"""Quantized operators. They compute in floats, and keep the scales where `--quantize int8` finds them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tflite_exporter.operators.onnx.activations import leaky_relu, softmax
from tflite_exporter.operators.onnx.casts import from_float32, to_float32
from tflite_exporter.operators.onnx.convolution import conv
from tflite_exporter.operators.onnx.matrices import gemm, matmul
from tflite_exporter.operators.onnx.pooling import average_pool, global_average_pool
from tflite_exporter.operators.onnx.table import MICROSOFT, Ints, check_choice, operator, refuse
from tflite_exporter.operators.onnx.tensor import Dequantized, Tensor, add_bias, concat, op, tensor, tf, where
from tflite_exporter.operators.onnx.windows import channels_first, channels_last, window_of
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes as t
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Size, product
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, UINT8, Array
from tflite_exporter.schema.onnx.tensors import element_type
from tflite_exporter.schema.packed_bits import unpack_bits

# Each element of their result is copied from their first input, so they commute with quantization.
DATA_MOVERS = ("DepthToSpace", "Flatten", "Gather", "MaxPool", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
_RANGES = {
    t.INT8: (-128, 127),
    t.UINT8: (0, 255),
    t.INT16: (-32768, 32767),
    t.UINT16: (0, 65535),
    t.INT4: (-8, 7),
    t.UINT4: (0, 15),
    t.INT2: (-2, 1),
}
# A sum of up to this many products of two 8-bit integers is exact in float32.
_EXACT_TERMS = 2**24 // 255**2


def _broadcastable(parameter: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """A scale or zero point as float32, shaped to broadcast against `x`."""
    parameter = to_float32(parameter)
    if parameter.size == 1:
        return parameter.reshape()
    if block_size:
        return parameter.take(np.arange(int(x.shape[axis])) // block_size, axis)
    return parameter.along(axis, x.rank) if parameter.rank == 1 else parameter


def _per_tensor_parameters(scale: Tensor, zero_point: Tensor | None) -> tuple[float, int] | None:
    """The scale and the zero point as numbers, if both are constants with one element."""
    if all(part.is_constant and part.size == 1 for part in (scale, zero_point or scale)) and 0 < scale.item() < np.inf:
        return float(scale.item()), int(zero_point.item()) if zero_point else 0
    return None


@operator("QuantizeLinear", ignores="saturate precision")
@operator("QuantizeLinear", MICROSOFT)
def quantize_linear(
    x: Tensor, scale: Tensor, zero_point: Tensor | None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Tensor:
    dtype = zero_point.dtype if zero_point else element_type(output_dtype) if output_dtype else UINT8
    if dtype not in _RANGES:
        raise Unsupported(f"no builtin quantizes to {dtype}")
    (low, high), x = _RANGES[dtype], to_float32(x)
    steps = tf.Round(x / _broadcastable(scale, x, axis, block_size))
    steps = add_bias(steps, zero_point and _broadcastable(zero_point, x, axis, block_size)).clip(low, high)
    result = from_float32(steps, dtype)
    if parameters := _per_tensor_parameters(scale, zero_point):
        step, zero = parameters
        real = op("composite.RoundToGrid", x, scale=step, first=low - zero, last=high - zero)[0]
        result.dequantized = Dequantized(real, step, zero)
    return result


@operator("DequantizeLinear", keeps_types=True)
@operator("DequantizeLinear", MICROSOFT, keeps_types=True)
def _dequantize_linear(
    x: Tensor, scale: Tensor, zero_point: Tensor | None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Tensor:
    dtype = element_type(output_dtype) if output_dtype else scale.dtype
    return from_float32(dequantize(x, scale, zero_point, axis, block_size), dtype)


def dequantize(x: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int = 1, block_size: int = 0) -> Tensor:
    if x.dequantized and x.dequantized[1:] == _per_tensor_parameters(scale, zero_point):
        return x.dequantized.real
    return _minus_zero_point(x, zero_point, axis, block_size) * _broadcastable(scale, x, axis, block_size)


def _minus_zero_point(x: Tensor, zero_point: Tensor | None, axis: int, block_size: int = 0) -> Tensor:
    if zero_point is None or zero_point.known.is_all(0):
        return to_float32(x)
    return to_float32(x) - _broadcastable(zero_point, x, axis, block_size)


@operator("DynamicQuantizeLinear")
def dynamic_quantize(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    axes = list(range(x.rank))
    low, high = tf.Minimum(tf.Min(x, axes), 0), tf.Maximum(tf.Max(x, axes), 0)
    scale = where(high.equals(low), 1, (high - low) / 255)
    zero_point = from_float32(tf.Round((-low / scale).clip(0, 255)), UINT8)
    return quantize_linear(x, scale, zero_point), scale, zero_point


def _integer_product(function: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor, terms: Size) -> Tensor:
    """Apply a product to float32 operands that hold integers, and give int32. Each result sums `terms` products.

    Floats are much faster, so they are used where they are exact, and where the result is cast to a float anyway.
    """
    real = function(x, y)
    if isinstance(terms, int) and terms <= _EXACT_TERMS:
        return from_float32(real, INT32)
    result = function(x.cast(INT32), y.cast(INT32))
    result.in_float32 = real
    return result


@operator("MatMulInteger")
def _matmul_integer(x: Tensor, y: Tensor, x_zero: Tensor | None, y_zero: Tensor | None) -> Tensor:
    return _integer_product(matmul, _minus_zero_point(x, x_zero, -2), _minus_zero_point(y, y_zero, -1), x.shape[-1])


@operator("ConvInteger", forwards_to=window_of)
def _conv_integer(
    x: Tensor, weights: Tensor, x_zero: Tensor | None, w_zero: Tensor | None, *, group: int = 1, **attrs: Any
) -> Tensor:
    def convolve(image: Tensor, filters: Tensor) -> Tensor:
        return conv(image, filters, None, group=group, **attrs)

    return _integer_product(
        convolve, _minus_zero_point(x, x_zero, 1), _minus_zero_point(weights, w_zero, 0), product(weights.shape[1:])
    )


@operator("MatMulIntegerToFloat", MICROSOFT)
def matmul_integer_to_float(
    x: Tensor,
    y: Tensor,
    x_scale: Tensor,
    y_scale: Tensor,
    x_zero: Tensor | None,
    y_zero: Tensor | None,
    bias: Tensor | None,
) -> Tensor:
    return add_bias(matmul(dequantize(x, x_scale, x_zero, -2), dequantize(y, y_scale, y_zero, -1)), bias)


@operator("DynamicQuantizeMatMul", MICROSOFT)
def dynamic_matmul(x: Tensor, y: Tensor, y_scale: Tensor, y_zero: Tensor | None, bias: Tensor | None) -> Tensor:
    stored, scale, zero_point = dynamic_quantize(x)
    return matmul_integer_to_float(stored, y, scale, y_scale, zero_point, y_zero, bias)


def _requantize(y: Tensor, scale: Tensor, zero_point: Tensor | None, like: Tensor) -> Tensor:
    return quantize_linear(y, scale, zero_point or tensor(0, like.dtype))


@operator("QLinearMatMul")
def _qlinear_matmul(
    x: Tensor, x_scale: Tensor, x_zero: Tensor, y: Tensor, y_scale: Tensor, y_zero: Tensor, scale: Tensor, zero: Tensor
) -> Tensor:
    return quantize_linear(matmul_integer_to_float(x, y, x_scale, y_scale, x_zero, y_zero, None), scale, zero, axis=-2)


@operator("QGemm", MICROSOFT)
def _qgemm(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    y: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    bias: Tensor | None,
    scale: Tensor | None,
    zero: Tensor | None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    operands = dequantize(x, x_scale, x_zero), dequantize(y, y_scale, y_zero, 0 if transB else 1)
    shift = bias and bias.cast(FLOAT32) * (x_scale * y_scale)
    result = gemm(*operands, shift, alpha=alpha, beta=alpha, transA=transA, transB=transB)
    return _requantize(result, scale, zero, x) if scale else result


def _in_layout(function: Callable[[Tensor], Tensor], x: Tensor, is_channels_last: int) -> Tensor:
    return channels_last(function(channels_first(x))) if is_channels_last else function(x)


@operator("QLinearConv", forwards_to=window_of)
@operator("QLinearConv", MICROSOFT, forwards_to=window_of)
def _qlinear_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None,
    *,
    group: int = 1,
    channels_last: int = 0,
    **attrs: Any,
) -> Tensor:
    weights, shift = dequantize(w, w_scale, w_zero, 0), bias and bias.cast(FLOAT32) * (x_scale * w_scale)
    image = dequantize(x, x_scale, x_zero)
    y = _in_layout(lambda image: conv(image, weights, shift, group=group, **attrs), image, channels_last)
    return quantize_linear(y, scale, zero)


def _qlinear_binary(name: str, function: Callable[..., Tensor]) -> None:
    @operator(name, MICROSOFT)
    def decompose(
        x: Tensor,
        x_scale: Tensor,
        x_zero: Tensor | None,
        y: Tensor,
        y_scale: Tensor,
        y_zero: Tensor | None,
        scale: Tensor,
        zero: Tensor | None,
    ) -> Tensor:
        return _requantize(function(dequantize(x, x_scale, x_zero), dequantize(y, y_scale, y_zero)), scale, zero, x)


def _qlinear_unary(name: str, function: Callable[..., Tensor]) -> None:
    @operator(name, MICROSOFT, forwards_to=function)
    def decompose(
        x: Tensor,
        x_scale: Tensor,
        x_zero: Tensor | None,
        scale: Tensor,
        zero: Tensor | None,
        *,
        channels_last: int = 0,
        **attrs: Any,
    ) -> Tensor:
        y = _in_layout(lambda real: function(real, **attrs), dequantize(x, x_scale, x_zero), channels_last)
        return _requantize(y, scale, zero, x)


def _reduce_mean(x: Tensor, *, axes: Ints, keepdims: int = 1) -> Tensor:
    return x.mean(*axes, keep=bool(keepdims))


_qlinear_binary("QLinearAdd", tf.AddV2)
_qlinear_binary("QLinearMul", tf.Mul)
_qlinear_unary("QLinearSigmoid", lambda x: tf.Sigmoid(x))
_qlinear_unary("QLinearLeakyRelu", leaky_relu)
_qlinear_unary("QLinearGlobalAveragePool", global_average_pool)
_qlinear_unary("QLinearReduceMean", _reduce_mean)


@operator("QLinearAveragePool", MICROSOFT, forwards_to=window_of)
def _qlinear_average_pool(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None,
    *,
    channels_last: int = 0,
    count_include_pad: int = 0,
    **attrs: Any,
) -> Tensor:
    pool = partial(average_pool, count_include_pad=count_include_pad, **attrs)
    return _requantize(_in_layout(pool, dequantize(x, x_scale, x_zero), channels_last), scale, zero, x)


@operator("QLinearSoftmax", MICROSOFT)
def _qlinear_softmax(
    x: Tensor, x_scale: Tensor, x_zero: Tensor | None, scale: Tensor, zero: Tensor | None, *, axis: int = -1, opset: int
) -> Tensor:
    return _requantize(softmax(dequantize(x, x_scale, x_zero), axis=axis, opset=opset), scale, zero, x)


@operator("QLinearConcat", MICROSOFT)
def _qlinear_concat(scale: Tensor, zero: Tensor, *triples: Tensor, axis: int) -> Tensor:
    parts = zip(triples[::3], triples[1::3], triples[2::3], strict=True)
    return quantize_linear(concat([dequantize(*part) for part in parts], axis), scale, zero)


@operator("QLinearWhere", MICROSOFT)
def _qlinear_where(
    condition: Tensor,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    y: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    return quantize_linear(
        where(condition, dequantize(x, x_scale, x_zero), dequantize(y, y_scale, y_zero)), scale, zero
    )


@operator("MatMulNBits", MICROSOFT, ignores="accuracy_level")
def _matmul_n_bits(
    x: Tensor,
    packed: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    groups: Tensor | None,
    bias: Tensor | None,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: int = 4,
    weight_prepacked: int = 0,
) -> Tensor:
    check_choice("bits", bits, 2, 4, 8)
    refuse(weight_prepacked=weight_prepacked)
    blocks = -(-K // block_size)
    if (
        packed.dtype is not UINT8
        or min(K, N) < 1
        or (packed.size * 8, scales.size) != (N * blocks * block_size * bits, N * blocks)
    ):
        raise InvalidNode("its weights and scales do not fit K, N, bits and block_size")
    block_of = groups.array[:K] if groups else np.arange(K) // block_size
    steps = scales.array.reshape(N, blocks)
    zeros = np.full((N, blocks), 2 ** (bits - 1), np.uint8) if zero_points is None else zero_points.array.reshape(N, -1)
    zeros = unpack_bits(zeros, bits) if zero_points and zero_points.dtype is UINT8 else zeros
    if block_of.shape != (K,) or block_of.min() < 0 or block_of.max() >= min(blocks, zeros.shape[1]):
        raise InvalidNode("its zero points or group indices do not fit its blocks")
    stored = packed.known.constant or Constant.of(packed.array)

    def load() -> Array:
        weights: Array = unpack_bits(stored.array.reshape(N, -1), bits)[:, :K].astype(np.float32)
        weights -= zeros[:, block_of]
        weights *= steps[:, block_of]
        return weights

    weights = tensor(Constant(FLOAT32, (N, K), load, cost=1).named(stored.name))
    return add_bias(matmul(x, weights.transpose(1, 0)), bias)
