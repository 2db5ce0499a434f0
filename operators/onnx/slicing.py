"""Operators that cut, join and pad tensors."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.operators.onnx.indices import as_indices
from tflite_exporter.operators.onnx.table import Flags, Ints, check_choice, operator
from tflite_exporter.operators.onnx.tensor import Length, Tensor, arange, concat, op, tensor, tf, where
from tflite_exporter.operators.support.movement import MAX_INT32, zero_of
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import at_most
from tflite_exporter.schema.ir.dtypes import INT32

# A slice's bound of this magnitude or more means "to the end".
_OPEN_END = MAX_INT32


@operator("Concat")
def _concat(first: Tensor, *others: Tensor, axis: int) -> Tensor:
    # Exporters join an empty tensor of any shape to others.
    parts = [x for x in (first, *others) if x.known.shape != (0,)]
    return concat(parts or [first], axis)


@operator("Slice")
def _slice(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None, steps: Tensor | None) -> Tensor:
    first = starts.lengths()
    chosen = axes.ints() if axes else range(len(first))
    strides = steps.lengths() if steps else [1] * len(first)
    index = [slice(None)] * (x.rank if x.known.shape or min(chosen, default=0) < 0 else max(chosen, default=0) + 1)
    for axis, start, stop, step in zip(chosen, first, ends.lengths(), strides, strict=True):
        if not (isinstance(step, int) and step > 0) and (isinstance(start, Tensor) or not at_most(-1, start)):
            # Going backward from before the front still gives the first element.
            (start,) = tf.Maximum(-x.shape[axis], _clamp_to_int32(start)).lengths()
        if step == 0:
            raise InvalidNode("a step is 0")
        is_open = isinstance(stop, int) and (
            stop >= _OPEN_END or (stop <= -_OPEN_END and isinstance(step, int) and step < 0)
        )
        index[axis] = slice(_clamp_to_int32(start), None if is_open else _clamp_to_int32(stop), _clamp_to_int32(step))
    return x[tuple(index)] if index else x


def _clamp_to_int32(bound: Length) -> Length:
    return max(-_OPEN_END, min(bound, _OPEN_END)) if isinstance(bound, int) else bound


@operator("Split")
def _split(
    x: Tensor, split: Tensor | None, *, axis: int = 0, num_outputs: int | None = None, outputs: Flags
) -> tuple[Tensor, ...]:
    count = len(outputs)
    if split is not None and split.known.shape != (0,):
        return tuple(op("SplitV", x, as_indices(split), axis, num_split=count))
    size = x.shape[x.axis(axis)]
    if num_outputs is None or size % count == 0:
        return tuple(x.split(count, axis))
    chunk = (size + count - 1) // count
    return tuple(op("SplitV", x, [*[chunk] * (count - 1), size - chunk * (count - 1)], axis, num_split=count))


@operator("Pad")
def _pad(x: Tensor, pads: Tensor, value: Tensor | None, axes: Tensor | None, *, mode: str = "constant") -> Tensor:
    check_choice("mode", mode, "constant", "reflect", "edge", "wrap")
    chosen, amounts = axes.ints() if axes else range(x.rank), pads.lengths()
    pairs: list[Sequence[Length]] = [(0, 0)] * x.rank
    for axis, *pair in zip(chosen, amounts[: len(chosen)], amounts[len(chosen) :], strict=True):
        pairs[x.axis(axis)] = pair
    if mode == "constant":
        is_given = value is not None and value.known.shape != (0,)
        fill = value.reshape().cast(x.dtype) if value and is_given else tensor(zero_of(x.dtype), x.dtype)
        return crop(x.pad(_positive_paddings(pairs), fill), pairs)
    x, pairs = crop(x, pairs), _positive_paddings(pairs)
    if mode == "reflect" and all(_can_mirror(size, n) for size, pair in zip(x.shape, pairs, strict=True) for n in pair):
        return tf.MirrorPad(x, pairs, mode="REFLECT")
    if mode == "edge" and all(amount in (0, 1) for pair in pairs for amount in pair):
        return tf.MirrorPad(x, pairs, mode="SYMMETRIC")
    for axis, (before, after) in enumerate(pairs):
        if (before, after) != (0, 0):
            size = x.shape[axis]
            x = x.take(_source_positions(arange(tensor(size) + before + after) - before, tensor(size), mode), axis)
    return x


def _can_mirror(size: Length, amount: Length) -> bool:
    return not (isinstance(size, int) and isinstance(amount, int)) or amount < max(size, 1)


def _source_positions(positions: Tensor, size: Tensor, mode: str) -> Tensor:
    """For positions that may lie in the padding, the positions in the input that they copy."""
    if mode == "edge":
        return positions.clip(0, size - 1)
    if mode == "wrap":
        return positions % size
    return size - 1 - abs(positions % tf.Maximum(2 * size - 2, 1) - (size - 1))


def crop(x: Tensor, pairs: Sequence[Sequence[Length]]) -> Tensor:
    """Cut off what negative paddings take away."""
    index = []
    for size, (start, end) in zip(
        x.shape, _positive_paddings([(-before, -after) for before, after in pairs]), strict=True
    ):
        stop = None if end == 0 else -end if isinstance(end, int) else tensor(size) - end
        index.append(slice(None if start == 0 else start, stop))
    return x if all(cut == slice(None) for cut in index) else x[tuple(index)]


def _positive_paddings(pairs: Sequence[Sequence[Length]]) -> list[Sequence[Length]]:
    return [[_positive_part(amount) for amount in pair] for pair in pairs]


def _positive_part(amount: Length) -> Length:
    if isinstance(amount, Tensor) or not (at_most(0, amount) or at_most(amount, 0)):
        return tf.Maximum(amount, 0)
    return amount if at_most(0, amount) else 0


@operator("CenterCropPad")
def _center_crop_pad(x: Tensor, shape: Tensor, *, axes: Ints | None = None) -> Tensor:
    pairs: list[Sequence[Length]] = [(0, 0)] * x.rank
    for axis, size in zip(range(x.rank) if axes is None else axes, shape.lengths(), strict=True):
        growth = tensor(size) - x.shape[axis]
        before = tf.TruncateDiv(growth, 2)
        pairs[axis] = (*before.lengths(), *(growth - before).lengths())
    return crop(x, pairs).pad(_positive_paddings(pairs))


@operator("Trilu")
def _trilu(x: Tensor, k: Tensor | None, *, upper: int = 1) -> Tensor:
    diagonal = arange(x.shape[-2])[:, None] + (k.reshape().clip(-(2**30), 2**30).cast(INT32) if k else 0)
    columns = arange(x.shape[-1])
    return where(columns >= diagonal if upper else columns <= diagonal, x, tensor(zero_of(x.dtype), x.dtype))


@operator("ReverseSequence")
def _reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    return tf.ReverseSequence(x, as_indices(lengths), seq_dim=time_axis, batch_dim=batch_axis)
