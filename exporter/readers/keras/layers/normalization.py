"""Normalization with stored statistics, and with those of each example."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import axes_of, axis_of, reshape
from tflite_exporter.readers.keras.kinds import Options, layer, named_part
from tflite_exporter.readers.keras.signatures import FUNCTIONS, not_understood
from tflite_exporter.readers.keras.values import Tensor, listed
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

_RENORM_WEIGHTS = ["moving_stddev", "renorm_mean", "renorm_stddev"]
_BATCH_TRAINING_OPTIONS = (
    "momentum",
    "renorm",
    "renorm_clipping",
    "renorm_momentum",
    "synchronized",
    "fused",
    "virtual_batch_size",
)


def along_axes(call: LayerCall, name: str, x: Value, axes: Sequence[int]) -> Array:
    """A weight with one element for each position on `axes`, in a shape that broadcasts against `x`.

    `axes` are in the order of the weight's own. Keras 2 reshapes such a weight, and does not transpose it.
    """
    stored = call.layer.weights[name].shape
    # Keras 2 stores some of these with the input's rank.
    spread = len(stored) == x.rank > len(axes)
    full = [x.dims[axis] if axis in axes else 1 for axis in range(x.rank)]
    weight = call.stored(name, full if spread else [x.dims[axis] for axis in axes]).array
    sizes = dict(zip(range(x.rank) if spread else axes, weight.shape, strict=True))
    return weight.reshape([sizes.get(axis, 1) for axis in range(min(axes, default=x.rank), x.rank)])


def _affine_weights(options: Options) -> list[str]:
    if options.get("rms_scaling"):
        return ["gamma"]
    return [name for name, option in (("gamma", "scale"), ("beta", "center")) if options.get(option, True)]


def _affine(call: LayerCall, x: Value, axes: Sequence[int]) -> Value:
    for name, apply in (("gamma", call.tf.Mul), ("beta", call.tf.AddV2)):
        if name in call.layer.weights:
            x = apply(x, call.derived(name, along_axes(call, name, x, axes)))
    return x


def _batch_weights(options: Options) -> list[str]:
    return [
        *_affine_weights(options),
        "moving_mean",
        "moving_variance",
        *(_RENORM_WEIGHTS if options.get("renorm") else []),
    ]


@layer(
    "BatchNormalization",
    "BatchNormalizationV1",
    "BatchNormalizationV2",
    "SyncBatchNormalization",
    weights=_batch_weights,
    keeps_mask=True,
    ignores=_BATCH_TRAINING_OPTIONS,
    trains=lambda options: options.get("trainable", True),
)
def _batch_normalization(
    call: LayerCall, inputs: Value, *, axis: Any = -1, epsilon: float = 1e-3, center: bool = True, scale: bool = True
) -> Value:
    axes = axes_of(axis, inputs.rank)
    weights = {name: along_axes(call, name, inputs, axes).astype(np.float64) for name in call.layer.weights}
    with np.errstate(all="ignore"):
        factor = (weights["gamma"] if scale else 1) / np.sqrt(weights["moving_variance"] + epsilon)
        shift = (weights["beta"] if center else 0) - weights["moving_mean"] * factor
        return call.tf.AddV2(call.tf.Mul(inputs, call.derived("scale", factor)), call.derived("offset", shift))


def _standardized(call: LayerCall, x: Value, axes: list[int], epsilon: float, centers: bool = True) -> Value:
    tf = call.tf
    deviation = tf.Sub(x, tf.Mean(x, axes, keep_dims=True))
    variance = tf.Mean(tf.Square(deviation), axes, keep_dims=True)
    return tf.Mul(deviation if centers else x, tf.Rsqrt(tf.AddV2(variance, epsilon)))


def _check_not_truncated(call: LayerCall) -> None:
    (given,) = call.tensors.values()
    if call.keras3 and type(given) is Tensor and not given.value.dtype.is_float:
        raise Unsupported(f"Keras 3 rounds its result to {given.value.dtype}; cast its input to float32 first")


@layer("LayerNormalization", weights=_affine_weights, keeps_mask=True, ignores=["center", "scale"])
def _layer_normalization(
    call: LayerCall, inputs: Value, *, axis: Any = -1, epsilon: float = 1e-3, rms_scaling: bool = False
) -> Value:
    _check_not_truncated(call)
    axes = axes_of(axis, inputs.rank)
    stored_axes = axes if call.keras3 else [axis_of(given, inputs.rank) for given in listed(axis)]
    return _affine(call, _standardized(call, inputs, axes, epsilon, centers=not rms_scaling), stored_axes)


@layer("GroupNormalization", weights=_affine_weights, keeps_mask=True, ignores=["center", "scale"])
def _group_normalization(
    call: LayerCall, inputs: Value, *, groups: int = 32, axis: int = -1, epsilon: float = 1e-3
) -> Value:
    _check_not_truncated(call)
    axis = axis_of(axis, inputs.rank)
    channels = int(inputs.dims[axis])
    groups = channels if groups == -1 else groups
    if groups < 1 or channels % groups or axis == 0:
        raise InvalidNode(f"the {channels} channels of axis {axis} cannot form {groups} groups")
    if call.mask is not None and not call.keras3:
        raise not_understood("a mask, which changes its statistics in Keras 2,")
    others = [other for other in range(1, inputs.rank) if other != axis]
    if groups in (1, channels) and others:
        y = _standardized(call, inputs, sorted([*others, axis]) if groups == 1 else others, epsilon)
    else:
        grouped = reshape(call, inputs, [*inputs.dims[:axis], groups, channels // groups, *inputs.dims[axis + 1 :]])
        spanned = [other for other in range(1, grouped.rank) if other != axis]
        y = reshape(call, _standardized(call, grouped, spanned, epsilon), inputs.dims)
    return _affine(call, y, [axis])


@layer("RMSNormalization", weights=lambda options: ["scale"])
def _rms_normalization(call: LayerCall, x: Value, *, axis: Any = -1, epsilon: float = 1e-6) -> Value:
    tf = call.tf
    _check_not_truncated(call)
    axes = axes_of(axis, x.rank)
    y = tf.Mul(x, tf.Rsqrt(tf.AddV2(tf.Mean(tf.Square(x), axes, keep_dims=True), epsilon)))
    # Keras sorts the axes as they were written, with the negative ones first.
    return tf.Mul(y, call.weight("scale", [x.dims[written] for written in sorted(listed(axis))]))


@layer("UnitNormalization", keeps_mask=True, casts="floats")
def _unit_normalization(call: LayerCall, inputs: Value, *, axis: Any = -1) -> Any:
    function = FUNCTIONS["ops.normalize" if call.keras3 else "tf.l2_normalize"]
    return call.apply(function, [inputs], {"axis": axes_of(axis, inputs.rank), "epsilon": 1e-12})


@layer(
    "SpectralNormalization",
    parts=named_part("layer"),
    casts="none",
    ignores=["layer", "power_iterations"],
    trains=lambda options: True,
)
def _spectral_normalization(call: LayerCall, inputs: Value) -> Tensor:
    """Training has normalized the kernel already. Keras 3 casts the result to the input's type, whatever that is."""
    (y,) = call.run(call.layer.parts["layer"], Tensor(inputs, call.mask_of("inputs")))
    return Tensor(call.b.cast(y.value, inputs.dtype)) if call.keras3 and not inputs.dtype.is_float else y
