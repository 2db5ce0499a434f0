"""Layers that move, pad, crop or repeat elements."""

from __future__ import annotations

from typing import Any

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    channels_from_last,
    channels_to_last,
    crop,
    flattened_examples,
    is_channels_first,
    per_axis,
    repeat,
    repeat_vector,
    reshape,
    spatial_rank,
    transpose,
)
from tflite_exporter.readers.keras.kinds import layer, ranks
from tflite_exporter.readers.keras.resizing import in_original_type, resize
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Size, exact_quotient, is_static, product
from tflite_exporter.schema.ir.graph import Value


@layer("Flatten", casts="floats")
def _flatten(call: LayerCall, inputs: Value, *, data_format: str | None = None) -> Value:
    x = channels_to_last(call, inputs, data_format) if inputs.rank > 1 else inputs
    return flattened_examples(call, x)


@layer("Reshape", casts="floats")
def _reshape(call: LayerCall, inputs: Value, *, target_shape: list[Any]) -> Value:
    target = per_axis(target_shape, len(target_shape), least=-1)
    total, given = product(inputs.dims[1:]), product(size for size in target if size != -1)
    rest = exact_quotient(total, given)
    if target.count(-1) > 1 or (is_static([total]) and (rest is None if -1 in target else total != given)):
        raise InvalidNode(f"{total} elements cannot have the shape {target}")
    sizes: list[Size] = [inputs.dims[0], *(rest if size == -1 and rest is not None else size for size in target)]
    return reshape(call, inputs, sizes)


@layer("Permute", casts="floats")
def _permute(call: LayerCall, inputs: Value, *, dims: list[Any]) -> Value:
    if sorted(per_axis(dims, inputs.rank - 1)) != list(range(1, inputs.rank)):
        raise InvalidNode(f"{dims} is not an order of its input's axes")
    return transpose(call, inputs, [0, *dims])


@layer("RepeatVector", casts="floats")
def _repeat_vector(call: LayerCall, inputs: Value, *, n: int) -> Value:
    return repeat_vector(call, inputs, per_axis(n, 1)[0])


def _borders(call: LayerCall, x: Value, given: Any, data_format: str | None) -> dict[int, list[int]]:
    """The amounts before and after, by axis."""
    rank = spatial_rank(call, x)
    pairs = [given] * rank if rank == 1 or type(given) is not list else given
    if len(pairs) != rank:
        raise InvalidNode(f"{given} must have {rank} entries")
    first = 2 if is_channels_first(data_format) else 1
    return {axis: per_axis(pair, 2, least=0) for axis, pair in enumerate(pairs, first)}


@layer(*ranks("ZeroPadding{}D"), casts="floats")
def _zero_padding(call: LayerCall, inputs: Value, *, padding: Any, data_format: str | None = None) -> Value:
    borders = _borders(call, inputs, padding, data_format)
    return call.tf.Pad(inputs, [borders.get(axis, [0, 0]) for axis in range(inputs.rank)])


@layer(*ranks("Cropping{}D"), casts="floats")
def _cropping(call: LayerCall, inputs: Value, *, cropping: Any, data_format: str | None = None) -> Value:
    borders = _borders(call, inputs, cropping, data_format)
    for axis, pair in borders.items():
        if is_static([inputs.dims[axis]]) and sum(pair) >= int(inputs.dims[axis]):
            raise InvalidNode(f"cropping {pair} leaves nothing of {inputs.dims[axis]} elements")
    return crop(call, inputs, {axis: (before, -after or None) for axis, (before, after) in borders.items()})


@layer(*ranks("UpSampling{}D"), casts="floats")
def _upsampling(
    call: LayerCall, inputs: Value, *, size: Any, data_format: str | None = None, interpolation: str = "nearest"
) -> Value:
    factors = per_axis(size, spatial_rank(call, inputs))
    x = channels_to_last(call, inputs, data_format)
    if len(factors) == 2:
        sizes = [x.dims[1] * factors[0], x.dims[2] * factors[1]]
        if interpolation != "nearest" and call.release.is_early:
            call.warn_of_change("UpSampling2D samples at the centers of pixels")
        x = resize(call, x, sizes, interpolation)
        x = in_original_type(call, x, inputs.dtype) if call.keras3 else x
    else:
        for axis, factor in enumerate(factors, 1):
            x = repeat(call, x, factor, axis)
    return channels_from_last(call, x, data_format)
