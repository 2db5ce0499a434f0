"""Biases, batch normalization and local response normalization."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.attributes import read_attributes, required
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.windows import ranked_shape
from tflite_exporter.schema.ir.dims import Shape, product, unify
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Value

declare(Builtin("LOCAL_RESPONSE_NORMALIZATION", "LocalResponseNormalizationOptions", types=(FLOAT32,)))


def channel_axis(data_format: str) -> int:
    return 1 if data_format.startswith("NC") else -1


def _spread_array(vector: Array, x: Array, axis: int) -> Array:
    return vector.reshape(x.shape[axis], *[1] * (x.ndim - 2 if axis == 1 else 0))


def _spread(b: Builder, vector: Value, x: Value, axis: int) -> Value:
    """A vector with an element for each channel, shaped to broadcast against `x`."""
    (size,) = ranked_shape(vector, 1, "vector of channel values")
    if x.shape is not None:
        unify(x.shape[axis], size, "the numbers of channels")
    return b.tf.Reshape(vector, [size, *[1] * (x.rank - 2)]) if axis == 1 and x.rank > 2 else vector


@kernel("BiasAdd", "BiasAddV1")
def _bias_add(x: Array, bias: Array, *, data_format: str = "NHWC", out: Array | None = None) -> Array:
    result: Array = np.add(x, _spread_array(bias, x, channel_axis(data_format)), out=out)
    return result


@decomposition("BiasAdd", "BiasAddV1")
def _add_bias(b: Builder, x: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    return b.tf.AddV2(x, _spread(b, bias, x, channel_axis(data_format)))


def _normalize_array(x: Array, axis: int, epsilon: float, *vectors: Array) -> Array:
    scale, offset, mean, variance = (_spread_array(widened(vector), x, axis) for vector in vectors)
    result: Array = widened(x) - mean
    result *= scale / np.sqrt(variance + epsilon)
    result += offset
    return result


def _normalize(b: Builder, x: Value, axis: int, epsilon: float, *vectors: Value) -> Value:
    scale, offset, mean, variance = vectors
    factor = b.tf.Mul(b.tf.Rsqrt(b.tf.AddV2(variance, epsilon)), scale)
    shift = b.tf.Sub(offset, b.tf.Mul(mean, factor))
    scaled = b.tf.Mul(b.cast(x, factor.dtype), _spread(b, factor, x, axis))
    return b.cast(b.tf.AddV2(scaled, _spread(b, shift, x, axis)), x.dtype)


class BatchNorm(NamedTuple):
    epsilon: float = 1e-4
    exponential_avg_factor: float = 1.0
    data_format: str = "NHWC"
    is_training: bool = True


def _fused_batch_norm(name: str, outputs: int) -> None:
    """After the result come the running mean and variance, those of this batch, and in V3 a scratch tensor."""

    @kernel(name)
    def compute(x: Array, *vectors: Array, **attrs: Any) -> list[Array]:
        norm = read_attributes(BatchNorm, attrs)
        scale, offset, mean, variance = vectors
        axis = channel_axis(norm.data_format)
        running = used = [mean, variance]
        if norm.is_training:
            others = tuple(other for other in range(x.ndim) if other != axis % x.ndim)
            used = [widened(x).mean(others, np.float64), widened(x).var(others, np.float64)]
            count = math.prod(x.shape[other] for other in others)
            latest = [used[0], used[1] * count / max(count - 1, 1)]
            rate = norm.exponential_avg_factor
            pairs = zip(running, latest, strict=True)
            running = latest if rate == 1 else [(1 - rate) * old + rate * new for old, new in pairs]
        return [_normalize_array(x, axis, norm.epsilon, scale, offset, *used), *running, *used, np.zeros(())][:outputs]

    @decomposition(name)
    def decompose(b: Builder, x: Value, *vectors: Value, **attrs: Any) -> list[Value]:
        norm = read_attributes(BatchNorm, attrs)
        scale, offset, mean, variance = vectors
        tf, axis = b.tf, channel_axis(norm.data_format)
        scratch = b.constant(0, scale.dtype)
        if not norm.is_training:
            result = _normalize(b, x, axis, norm.epsilon, scale, offset, mean, variance)
            return [result, mean, variance, mean, variance, scratch][:outputs]
        wide = b.cast(x, scale.dtype)
        others = [other for other in range(x.rank) if other != axis % x.rank]
        batch_mean = tf.Mean(wide, others)
        centered = tf.Sub(wide, _spread(b, batch_mean, x, axis))
        batch_variance = tf.Mean(tf.Square(centered), others)
        factor = tf.Mul(tf.Rsqrt(tf.AddV2(batch_variance, norm.epsilon)), scale)
        result = tf.AddV2(tf.Mul(centered, _spread(b, factor, x, axis)), _spread(b, offset, x, axis))
        count = b.value(product(x.dims[other] for other in others), scale.dtype)
        running = [batch_mean, tf.Mul(batch_variance, tf.RealDiv(count, tf.Maximum(tf.Sub(count, 1), 1)))]
        if (rate := norm.exponential_avg_factor) != 1:
            pairs = zip((mean, variance), running, strict=True)
            running = [tf.AddV2(tf.Mul(new, rate), tf.Mul(old, 1 - rate)) for old, new in pairs]
        return [b.cast(result, x.dtype), *running, batch_mean, batch_variance, scratch][:outputs]


_fused_batch_norm("FusedBatchNorm", 5)
_fused_batch_norm("FusedBatchNormV2", 5)
_fused_batch_norm("FusedBatchNormV3", 6)


@kernel("BatchNormWithGlobalNormalization")
def _global_batch_norm(x: Array, mean: Array, variance: Array, beta: Array, gamma: Array, **attrs: Any) -> Array:
    scale = gamma if required(attrs, "scale_after_normalization") else np.ones_like(gamma)
    return _normalize_array(x, -1, required(attrs, "variance_epsilon"), scale, beta, mean, variance)


@decomposition("BatchNormWithGlobalNormalization")
def _decompose_global_batch_norm(
    b: Builder, x: Value, mean: Value, variance: Value, beta: Value, gamma: Value, **attrs: Any
) -> Value:
    scale = gamma if required(attrs, "scale_after_normalization") else b.constant(1, gamma.dtype)
    return _normalize(b, x, -1, required(attrs, "variance_epsilon"), scale, beta, mean, variance)


@kernel("LRN")
def _lrn(x: Array, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5) -> Array:
    squares = np.square(widened(x))
    sums = squares.copy()
    for distance in range(1, min(depth_radius + 1, x.shape[3])):
        sums[..., distance:] += squares[..., :-distance]
        sums[..., :-distance] += squares[..., distance:]
    result: Array = widened(x) / (bias + alpha * sums) ** beta
    return result


@shape_rule("LRN")
def _lrn_shape(x: Value) -> Shape:
    return ranked_shape(x, 4)


@lowering("LRN")
def _lower_lrn(
    b: Lowerer, x: Value, *, depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Value:
    return b.builtin("LOCAL_RESPONSE_NORMALIZATION", x, radius=depth_radius, bias=bias, alpha=alpha, beta=beta)
