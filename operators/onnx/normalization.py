"""Normalizations."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.operators.onnx.casts import from_float32, to_float32
from tflite_exporter.operators.onnx.table import MICROSOFT, Ints, check_choice, operator
from tflite_exporter.operators.onnx.tensor import Tensor, add_bias, arange, divide_unless_zero, full, tf
from tflite_exporter.operators.onnx.windows import channels_first, channels_last, spatial_axes
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import product
from tflite_exporter.schema.ir.dtypes import INT32


def _standardized(x: Tensor, axes: Sequence[int], epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """`x` with zero mean and unit variance, then the mean, and the inverse of the standard deviation."""
    mean = x.mean(*axes, keep=True)
    result, inverse = _rms_normalized(x - mean, axes, epsilon)
    return result, mean, inverse


def _rms_normalized(x: Tensor, axes: Sequence[int], epsilon: float) -> tuple[Tensor, Tensor]:
    """`x` divided by its root mean square, and the inverse of that."""
    inverse = tf.Rsqrt((x * x).mean(*axes, keep=True) + epsilon)
    return x * inverse, inverse


def _from_axis(x: Tensor, axis: int) -> Sequence[int]:
    return [-1] if axis == -1 else range(x.axis(axis), x.rank)


@operator("BatchNormalization")
def _batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> tuple[Tensor, ...]:
    running: tuple[Tensor, ...] = ()
    if training_mode:
        axes = (0, *spatial_axes(x))
        latest = x.mean(*axes), tf.Square(x - x.mean(*axes, keep=True)).mean(*axes)
        running = tuple(
            old * momentum + new * (1 - momentum) for old, new in zip((mean, variance), latest, strict=True)
        )
        mean, variance = latest
    factor = scale * tf.Rsqrt(variance + epsilon)
    shift = bias - mean * factor
    if spatial and x.rank > 2:
        return channels_first(channels_last(x) * factor + shift), *running
    return x * factor + shift, *running


@operator("InstanceNormalization")
def _instance_normalization(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return _standardized(x, spatial_axes(x), epsilon)[0] * scale.along(1, x.rank) + bias.along(1, x.rank)


@operator("GroupNormalization", ignores="stash_type")
def _group_normalization(x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5) -> Tensor:
    """Before opset 21, the scale and the bias have an element for each group, not for each channel."""
    image = channels_last(x)
    groups = image.reshape(x.shape[0], product(x.shape[2:]), num_groups, x.shape[1] // num_groups)
    y = _standardized(groups, (1, 3), epsilon)[0]
    if scale.size == num_groups:
        return channels_first((y * scale.reshape(-1, 1) + bias.reshape(-1, 1)).reshape(*image.shape))
    return channels_first(y.reshape(*image.shape) * scale + bias)


@operator("LayerNormalization", ignores="stash_type", keeps_types=True)
def _layer_normalization(
    x: Tensor, scale: Tensor, bias: Tensor | None, *, axis: int = -1, epsilon: float = 1e-5
) -> tuple[Tensor, ...]:
    y, mean, inverse = _standardized(to_float32(x), _from_axis(x, axis), epsilon)
    return from_float32(add_bias(y * to_float32(scale), bias and to_float32(bias)), x.dtype), mean, inverse


@operator("RMSNormalization SimplifiedLayerNormalization", ignores="stash_type", keeps_types=True)
def _rms_normalization(x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5) -> tuple[Tensor, Tensor]:
    y, inverse = _rms_normalized(to_float32(x), _from_axis(x, axis), epsilon)
    return from_float32(y * to_float32(scale), scale.dtype), inverse


@operator("SkipLayerNormalization", MICROSOFT)
def _skip_layer_normalization(
    x: Tensor, skip: Tensor, scale: Tensor, shift: Tensor | None, bias: Tensor | None, *, epsilon: float = 1e-12
) -> tuple[Tensor, ...]:
    total = add_bias(x, bias) + skip
    y, mean, inverse = _standardized(total, [-1], epsilon)
    return add_bias(y * scale, shift), mean, inverse, total


@operator("SkipSimplifiedLayerNormalization", MICROSOFT)
def _skip_rms_normalization(
    x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None, *, epsilon: float = 1e-12
) -> tuple[Tensor, ...]:
    total = add_bias(x, bias) + skip
    y, inverse = _rms_normalized(total, [-1], epsilon)
    return y * scale, tf.ZerosLike(inverse), inverse, total


@operator("EmbedLayerNormalization", MICROSOFT, ignores="mask_index_type")
def _embed_layer_normalization(
    ids: Tensor,
    segments: Tensor | None,
    word_table: Tensor,
    position_table: Tensor,
    segment_table: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None,
    positions: Tensor | None,
    *,
    epsilon: float = 1e-12,
) -> tuple[Tensor, ...]:
    batch, length = ids.shape
    total = word_table.take(ids) + position_table.take(positions or arange(length))
    total = total + segment_table.take(segments) if segments and segment_table else total
    lengths = mask.equals(1).cast(INT32).sum(1) if mask else full([batch], 0, INT32)
    return _standardized(total, [-1], epsilon)[0] * scale + shift, lengths, total


@operator("MeanVarianceNormalization")
def _mean_variance_normalization(x: Tensor, *, axes: Ints = (0, 2, 3), epsilon: float = 1e-9) -> Tensor:
    centred = x - x.mean(*axes, keep=True)
    return centred / (tf.Sqrt(tf.Square(centred).mean(*axes, keep=True)) + epsilon)


@operator("LpNormalization")
def lp_normalization(x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    check_choice("p", p, 1, 2)
    norm = abs(x).sum(axis, keep=True) if p == 1 else tf.Sqrt(tf.Square(x).sum(axis, keep=True))
    return divide_unless_zero(x, norm)


@operator("LRN")
def _lrn(x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Tensor:
    if size < 1:
        raise InvalidNode("its size must be positive")
    if size % 2 and x.rank == 4:
        return channels_first(
            tf.LRN(channels_last(x), depth_radius=size // 2, bias=bias, alpha=alpha / size, beta=beta)
        )
    squares = tf.Square(x).reshape(x.shape[0], x.shape[1], product(x.shape[2:]), 1)
    squares = squares.pad([((size - 1) // 2, size // 2), (0, 0), (0, 0)])
    means = tf.AvgPool(squares, ksize=(1, size, 1, 1), strides=(1, 1, 1, 1), padding="VALID")
    return x * (means.reshape(*x.shape) * alpha + bias) ** -beta
