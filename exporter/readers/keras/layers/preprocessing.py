"""Numeric preprocessing."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import axes_of, choice, squeeze
from tflite_exporter.readers.keras.kinds import Options, layer, listed_parts
from tflite_exporter.readers.keras.layers.normalization import along_axes
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.readers.keras.values import Tensor, is_numbers
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

_LEAST_DEVIATION = 1e-7


def _numbers(given: Any) -> Array:
    if not is_numbers(given):
        raise InvalidNode(f"it has {given!r:.80} in the place of numbers")
    return np.asarray(given, np.float32)


def _masked_in_keras3(call: LayerCall, y: Value) -> Tensor:
    return Tensor(y, call.mask if call.keras3 else None)


@layer("Rescaling")
def _rescaling(call: LayerCall, inputs: Value, *, scale: Any, offset: Any = 0.0) -> Tensor:
    factor, shift = _numbers(scale), _numbers(offset)
    y = call.tf.Mul(inputs, factor)
    return _masked_in_keras3(call, call.tf.AddV2(y, shift) if shift.any() else y)


def _adapted_weights(options: Options) -> list[str]:
    return ["mean", "variance", "count"] if options.get("mean") is None else []


def _spread(given: Any, x: Value, axes: list[int]) -> Array:
    """Numbers that broadcast over `axes`, in a shape that broadcasts against `x`."""
    numbers = _numbers(given)
    if numbers.size == 1:
        return numbers.reshape(())
    shape = [int(x.dims[axis]) if axis in axes else 1 for axis in range(min(axes), x.rank)]
    return np.broadcast_to(numbers, [int(x.dims[axis]) for axis in axes]).reshape(shape)


@layer("Normalization", weights=_adapted_weights)
def _normalization(
    call: LayerCall, inputs: Value, *, axis: Any = -1, mean: Any = None, variance: Any = None, invert: bool = False
) -> Tensor:
    tf = call.tf
    axes = axes_of([] if axis is None else axis, inputs.rank)
    if mean is None:
        mean, variance = (along_axes(call, name, inputs, axes) for name in ("mean", "variance"))
    else:
        mean, variance = (_spread(given, inputs, axes) for given in (mean, variance))
    with np.errstate(all="ignore"):
        deviation = np.maximum(np.sqrt(variance), np.float32(_LEAST_DEVIATION))
    mean, scale = call.derived("mean", mean), call.derived("scale", deviation if invert else 1 / deviation)
    y = tf.AddV2(tf.Mul(inputs, scale), mean) if invert else tf.Mul(tf.Sub(inputs, mean), scale)
    return _masked_in_keras3(call, y)


def encoded(call: LayerCall, indices: Value, mode: str, depth: int, sparse: bool) -> Value:
    """The one-hot, multi-hot or count encoding of `indices`."""
    if sparse:
        raise not_understood("a sparse output")
    reduction = choice("output_mode", mode, {"one_hot": None, "multi_hot": "Max", "binary": "Max", "count": "Sum"})
    if reduction is None and indices.rank > int(call.keras3) and indices.dims[-1] == 1:
        indices = squeeze(call, indices, -1)
    hot = call.tf.OneHot(indices, depth, 1.0, 0.0, axis=-1)
    y = hot if reduction is None else call.b.op(reduction, hot, [min(indices.rank - 1, 1)])[0]
    return y if "float" in call.layer.policy else call.b.cast(y, dtypes.from_name(call.layer.policy))


@layer("CategoryEncoding", casts="none")
def _category_encoding(
    call: LayerCall, inputs: Value, *, num_tokens: int, output_mode: str = "multi_hot", sparse: bool = False
) -> Value:
    return encoded(call, call.b.cast(inputs, dtypes.INT32), output_mode, num_tokens, sparse)


@layer("Discretization", casts="none", ignores=["epsilon", "num_bins"])
def _discretization(
    call: LayerCall, inputs: Value, *, bin_boundaries: Any, output_mode: str = "int", sparse: bool = False
) -> Value:
    boundaries = _numbers(bin_boundaries)
    passed = call.tf.GreaterEqual(call.tf.ExpandDims(call.b.cast(inputs, dtypes.FLOAT32), -1), boundaries)
    bins = call.tf.Sum(call.b.cast(passed, dtypes.INT32), [inputs.rank])
    if output_mode != "int":
        return encoded(call, bins, output_mode, len(boundaries) + 1, sparse)
    return call.b.cast(bins, dtypes.INT32 if call.keras3 or call.layer.policy == "int32" else dtypes.INT64)


@layer("Pipeline", parts=listed_parts("layers"), casts="none", ignores=["layers"])
def _pipeline(call: LayerCall, inputs: Value) -> Tensor:
    tensor = Tensor(inputs, call.mask)
    for stage in call.layer.parts.values():
        (tensor,) = call.run(stage, tensor)
    return tensor
