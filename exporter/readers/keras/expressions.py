"""Small combinations of TensorFlow operators that several families of layers use."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

from tflite_exporter.operators.tf.array.reshaping import constant_shape
from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.readers.keras.values import is_operand, listed
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Size, product
from tflite_exporter.schema.ir.graph import Value

Meaning = TypeVar("Meaning")


def choice(option: str, given: Any, meanings: dict[Any, Meaning]) -> Meaning:
    """Look up an option's value in `meanings`, in any letter case. A value that is not there is unsupported."""
    key = given.lower() if isinstance(given, str) else given
    if not isinstance(key, Hashable) or key not in meanings:
        raise not_understood(f"the option {option}={given!r}")
    return meanings[key]


def expect_one_of(option: str, given: Any, *allowed: Any) -> None:
    choice(option, given, dict.fromkeys(allowed))


def is_channels_first(data_format: str | None) -> bool:
    return choice("data_format", data_format, {None: False, "channels_last": False, "channels_first": True})


def rank_in_class_name(call: LayerCall) -> int:
    """The 2 of `Conv2D`."""
    return next(int(character) for character in call.layer.class_name if character.isdigit())


def spatial_rank(call: LayerCall, x: Value, other_axes: int = 2) -> int:
    """The layer's number of spatial axes. `x` must have these and `other_axes` more."""
    rank = rank_in_class_name(call)
    expect_rank(x, rank + other_axes)
    return rank


def expect_rank(x: Value, *ranks: int, what: str = "input") -> None:
    if x.rank not in ranks:
        raise InvalidNode(f"its {what} has {x.rank} dimensions, but {' or '.join(map(str, ranks))} are needed")


def per_axis(given: Any, rank: int, least: int = 1) -> list[int]:
    """An option that is one number for all axes, or one for each."""
    numbers = given if type(given) is list else [given] * rank
    if len(numbers) != rank or not all(type(number) is int and least <= number < 2**31 for number in numbers):
        raise InvalidNode(f"{given!r} must be {rank} whole numbers of at least {least}")
    return list(numbers)


def axis_of(given: Any, rank: int) -> int:
    if type(given) is not int or not -rank <= given < rank:
        raise InvalidNode(f"{given!r} is not an axis of a tensor with {rank} dimensions")
    return given % rank


def axes_of(given: Any, rank: int) -> list[int]:
    """One axis or several, as non-negative numbers in ascending order."""
    axes = sorted(axis_of(axis, rank) for axis in listed(given))
    if len(set(axes)) != len(axes):
        raise InvalidNode(f"the axes {given} name one axis twice")
    return axes


def axes_or_all(x: Value, axis: Any) -> list[int]:
    """The axes that an `axis` argument names. None names all of them."""
    return list(range(x.rank)) if axis is None else axes_of(axis, x.rank)


def transpose(call: LayerCall, x: Value, order: Sequence[int]) -> Value:
    return x if list(order) == list(range(x.rank)) else call.tf.Transpose(x, list(order))


def move_axis(call: LayerCall, x: Value, source: int, target: int) -> Value:
    order = list(range(x.rank))
    order.insert(target % x.rank, order.pop(source))
    return transpose(call, x, order)


def channels_to_last(call: LayerCall, x: Value, data_format: str | None) -> Value:
    return move_axis(call, x, 1, -1) if is_channels_first(data_format) else x


def channels_from_last(call: LayerCall, x: Value, data_format: str | None) -> Value:
    return move_axis(call, x, -1, 1) if is_channels_first(data_format) else x


def reshape(call: LayerCall, x: Value, sizes: Sequence[Size]) -> Value:
    """A single unknown size is written as -1, which needs no arithmetic at run time."""
    if tuple(sizes) == x.shape:
        return x
    return call.tf.Reshape(x, constant_shape(sizes) or list(sizes))


def counted_from_end(call: LayerCall, indices: Value, size: Size) -> Value:
    """Keras 3 counts a negative index from the end."""
    tf = call.tf
    return tf.SelectV2(tf.Less(indices, 0), tf.AddV2(indices, size), indices)


def flattened(call: LayerCall, x: Value) -> Value:
    return reshape(call, x, [product(x.dims)])


def flattened_examples(call: LayerCall, x: Value) -> Value:
    """A matrix with one row for each example of the batch."""
    return reshape(call, x, [x.dims[0], product(x.dims[1:])])


def squeeze(call: LayerCall, x: Value, axis: int) -> Value:
    return call.tf.Squeeze(x, squeeze_dims=[axis_of(axis, x.rank)])


def expand_to_rank(call: LayerCall, x: Value, rank: int, axis: int = -1) -> Value:
    for _ in range(rank - x.rank):
        x = call.tf.ExpandDims(x, axis)
    return x


def crop(call: LayerCall, x: Value, bounds: dict[int, tuple[Size, Size | None]]) -> Value:
    """`start:stop` on some of the axes."""
    spans = [bounds.get(axis, (0, None)) for axis in range(x.rank)]
    if all(span == (0, None) for span in spans):
        return x
    return call.tf.StridedSlice(
        x,
        [start for start, _ in spans],
        [0 if stop is None else stop for _, stop in spans],
        [1] * x.rank,
        begin_mask=sum(1 << axis for axis, (start, _) in enumerate(spans) if start == 0),
        end_mask=sum(1 << axis for axis, (_, stop) in enumerate(spans) if stop is None),
    )


def project(call: LayerCall, x: Value, kernel: Any, bias: Any = None) -> Value:
    """A product with a matrix on the last axis."""
    if x.rank < 2:
        raise InvalidNode("its input needs a batch axis and a feature axis")
    y = call.tf.MatMul(x, kernel) if x.rank == 2 else call.tf.BatchMatMulV2(x, kernel)
    return y if bias is None else call.tf.BiasAdd(y, bias)


def as_mask(call: LayerCall, mask: Any) -> Value:
    if not is_operand(mask):
        raise InvalidNode(f"{mask!r:.80} is not a mask")
    return call.tensor(mask, dtypes.BOOL)


def as_indices(call: LayerCall, x: Value) -> Value:
    return x if x.dtype is dtypes.INT64 else call.b.cast(x, dtypes.INT32)


def clip(call: LayerCall, x: Value, low: Any, high: Any) -> Value:
    return call.tf.Maximum(call.tf.Minimum(x, high), low)


def l2_normalize(call: LayerCall, x: Value, axes: Sequence[int], least_square: float = 1e-12) -> Value:
    tf = call.tf
    return tf.Mul(x, tf.Rsqrt(tf.Maximum(tf.Sum(tf.Square(x), list(axes), keep_dims=True), least_square)))


def repeat(call: LayerCall, x: Value, times: int, axis: int) -> Value:
    """Each slice along `axis`, several times in a row."""
    if times == 1:
        return x
    if axis == x.rank - 1:
        tiled = call.tf.Tile(call.tf.ExpandDims(x, -1), [1] * x.rank + [times])
    else:
        tiled = call.tf.Tile(x, [times if other == axis + 1 else 1 for other in range(x.rank)])
    return reshape(call, tiled, [size * times if other == axis else size for other, size in enumerate(x.dims)])


def repeat_vector(call: LayerCall, x: Value, times: Any) -> Value:
    """`[batch, features]` becomes `[batch, times, features]`."""
    expect_rank(x, 2)
    return call.tf.Tile(call.tf.ExpandDims(x, 1), [1, times, 1])
