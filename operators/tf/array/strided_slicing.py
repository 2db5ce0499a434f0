"""StridedSlice, which is NumPy's basic indexing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import declare, option, rank_above, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import (
    FIRST_INPUT,
    Order,
    Permuted,
    axes_rule,
    decomposition,
    kernel,
    lowering,
    shape_rule,
)
from tflite_exporter.operators.support.axes import fold_around, unfold
from tflite_exporter.operators.support.movement import MAX_INT32, MAX_SLICE_RANK, NUMBERS, clamped_to_int32, move, mover
from tflite_exporter.operators.support.permuting import without
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.operators.tf.array.reshaping import constant_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, at_most, is_static, minimum
from tflite_exporter.schema.ir.dtypes import BOOL, INT8, STRING, UINT32, Array
from tflite_exporter.schema.ir.graph import Node, Value

# The start, stop and step of an empty slice. XNNPACK misreads a stop of 0 as "to the end", so the step is 2, which
# XNNPACK leaves to the runtime's own kernel.
_EMPTY_SLICE = (0, 0, 2)
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")

declare(
    mover(
        "STRIDED_SLICE",
        "StridedSliceOptions",
        (*NUMBERS, UINT32, BOOL, STRING),
        [
            (7, takes(UINT32)),
            (6, option("ellipsis_mask")),
            (6, option("new_axis_mask")),
            (5, takes(STRING)),
            (4, rank_above(4)),
            (3, takes(BOOL)),
            (2, takes(INT8)),
        ],
    )
)


def _flags(attrs: Mapping[str, Any], position: int) -> list[bool]:
    """The bit of each mask for one entry of the index."""
    return [bool(attrs.get(mask, 0) >> position & 1) for mask in _MASKS]


def numpy_index(begin: Array, end: Array, strides: Array, attrs: Mapping[str, Any]) -> tuple[Any, ...]:
    """The index with which NumPy takes the same slice, for kernels."""
    index: list[Any] = []
    for position, (start, stop, step) in enumerate(zip(begin.tolist(), end.tolist(), strides.tolist(), strict=True)):
        from_start, to_end, ellipsis, new_axis, shrink = _flags(attrs, position)
        if ellipsis or new_axis:
            index.append(... if ellipsis else None)
        elif step == 0:
            raise InvalidNode(f"stride {position} is 0")
        else:
            index.append(start if shrink else slice(None if from_start else start, None if to_end else stop, step))
    return tuple(index) if ... in index else (*index, ...)


@kernel("StridedSlice", symbolic=FIRST_INPUT)
def _strided_slice(x: Array, begin: Array, end: Array, strides: Array, **attrs: Any) -> Array:
    picked: Array = x[numpy_index(begin, end, strides, attrs)]
    return picked


class _AxisSlice(NamedTuple):
    """The slice that is taken from one axis of `size`. A bound of None is open. For a new axis, `size` is None."""

    size: Size | None
    start: Size | None = None
    stop: Size | None = None
    step: Size = 1
    shrink: bool = False
    # Its position in `begin`, `end` and `strides`, unless it is implied.
    entry: int | None = None

    @property
    def is_constant(self) -> bool:
        return not any(isinstance(bound, Dim) for bound in (self.start, self.stop, self.step))

    @property
    def is_whole(self) -> bool:
        return self.size == 1 if self.shrink else (self.start, self.stop, self.step) == (None, None, 1)

    def length(self) -> Size:
        if self.size is None:
            return 1
        if self.is_constant and not isinstance(self.size, Dim):
            return len(range(self.size)[self.start : self.stop : self.step])
        if isinstance(self.step, Dim):
            return Dim()
        if self.start is None and self.stop is None:
            return (self.size + abs(self.step) - 1) // abs(self.step)
        match self.start, self.stop, self.step:
            case int(from_end), None, 1 if from_end < 0 and at_most(0, self.size):
                return minimum(self.size, -from_end)
        bounds = (0 if self.start is None else self.start, self.size if self.stop is None else self.stop)
        start, stop = (bound + self.size if at_most(bound, -1) else bound for bound in bounds)
        # Bounds are clamped, so the length has a formula only where the start is provably inside.
        stop = minimum(stop, self.size)
        if self.step > 0 and at_most(0, start) and at_most(start, stop):
            return (stop - start + self.step - 1) // self.step
        return Dim()


def _range_slice(size: Size, start: Size | None, stop: Size | None, step: Size, entry: int) -> _AxisSlice:
    """The simplest equivalent slice: bounds are open if possible, and inside the axis, which XNNPACK relies on."""
    if step == 0:
        raise InvalidNode(f"stride {entry} is 0")
    part = _AxisSlice(size, start, stop, step, entry=entry)
    if part.is_constant and not isinstance(size, Dim):
        taken = range(size)[start:stop:step]
        if not taken:
            return _AxisSlice(size, *_EMPTY_SLICE, entry=entry) if size else _AxisSlice(size, entry=entry)
        taken = range(taken[0], taken[0] + 1) if len(taken) == 1 else taken
        start, stop, step = taken.start, None if taken.stop < 0 else taken.stop, taken.step
    if at_most(1, step):
        if stop == 0:
            return _AxisSlice(size, *_EMPTY_SLICE, entry=entry)
        start = None if start == 0 else start
        stop = None if stop is None or at_most(size, stop) or at_most(MAX_INT32, stop) else stop
    return _AxisSlice(size, start, stop, step, entry=entry)


def _axis_slices(x: Value, begin: Value, end: Value, strides: Value, attrs: Mapping[str, Any]) -> list[_AxisSlice]:
    """One slice for each axis of the input, and one for each new axis."""
    entries = list(zip(elements(begin), elements(end), elements(strides), strict=True))
    flags = [_flags(attrs, position) for position in range(len(entries))]
    skipped = x.rank - sum(not (ellipsis or new_axis) for _, _, ellipsis, new_axis, _ in flags)
    if skipped < 0 or sum(ellipsis for _, _, ellipsis, _, _ in flags) > 1:
        raise InvalidNode(f"its index has several ellipses, or more entries than the input's {x.rank} axes")
    sizes = iter(x.dims)
    slices: list[_AxisSlice] = []
    for entry, (start, stop, step) in enumerate(entries):
        from_start, to_end, ellipsis, new_axis, shrink = flags[entry]
        if ellipsis:
            slices += [_AxisSlice(next(sizes)) for _ in range(skipped)]
        elif new_axis:
            slices.append(_AxisSlice(None, entry=entry))
        elif shrink:
            slices.append(_index_slice(next(sizes), start, entry))
        else:
            bounds = None if from_start else start, None if to_end else stop
            slices.append(_range_slice(next(sizes), *bounds, step, entry))
    return [*slices, *map(_AxisSlice, sizes)]


def _index_slice(size: Size, index: Size, entry: int) -> _AxisSlice:
    if is_static([size, index]):
        if not -size <= index < size:
            raise InvalidNode(f"index {index} is out of range for an axis of size {size}")
        index %= size
    return _AxisSlice(size, index, shrink=True, entry=entry)


def _lengths(slices: Sequence[_AxisSlice]) -> Shape:
    return tuple(part.length() for part in slices if not part.shrink)


@shape_rule("StridedSlice")
def _sliced(x: Value, begin: Value, end: Value, strides: Value, **attrs: Any) -> Shape:
    return _lengths(_axis_slices(x, begin, end, strides, attrs))


def _has_known_form(x: Value, *bounds: Value) -> bool:
    return x.shape is not None and all(is_static(vector.shape) for vector in bounds)


def single_range(node: Node) -> tuple[int, int, Size] | None:
    """The axis, the start and the length, if the node takes one constant range or index, and all of each other axis."""
    x, begin, end, strides = node.inputs
    if not _has_known_form(x, begin, end, strides):
        return None
    slices = [part for part in _axis_slices(x, begin, end, strides, node.attrs) if part.size is not None]
    partial = [(axis, part) for axis, part in enumerate(slices) if not part.is_whole]
    if len(partial) != 1:
        return None
    ((axis, part),) = partial
    if not part.is_constant or part.step != 1:
        return None
    return axis, int(part.start or 0), 1 if part.shrink else part.length()


@decomposition("StridedSlice")
def _skip_whole_slice(b: Builder, x: Value, begin: Value, end: Value, strides: Value, **attrs: Any) -> Value | None:
    if not _has_known_form(x, begin, end, strides):
        return None
    slices = _axis_slices(x, begin, end, strides, attrs)
    if not all(part.is_whole for part in slices):
        return None
    if (sizes := constant_shape(_lengths(slices))) is not None:
        return b.tf.Reshape(x, sizes)
    if squeezed := [axis for axis, part in enumerate(part for part in slices if part.size is not None) if part.shrink]:
        x = b.tf.Squeeze(x, squeeze_dims=squeezed)
    for axis, part in enumerate(part for part in slices if not part.shrink):
        x = b.tf.ExpandDims(x, axis) if part.size is None else x
    return x


@axes_rule("StridedSlice")
def _permute_strided_slice(node: Node, order: Order) -> Permuted | None:
    x, begin, end, strides = node.inputs
    slices = _axis_slices(x, begin, end, strides, node.attrs)
    if len(slices) != len(order):
        return None
    stored = [slices[axis] for axis in order]
    result = without(order, [axis for axis, part in enumerate(slices) if part.shrink])
    masks = {**_masks(stored), "ellipsis_mask": 0}
    if all(part.is_constant for part in slices):
        return Permuted(result, dict(enumerate(_constant_bounds(stored), 1)), attrs=masks)
    # Bounds that are computed keep their own masks, and need an entry for each axis.
    if [part.entry for part in slices] != list(range(len(order))) or begin.dims != (len(order),):
        return None
    masks = {mask: _bits([bool(node.attrs.get(mask, 0) >> axis & 1) for axis in order]) for mask in _MASKS}
    return Permuted(result, reordered=dict.fromkeys((1, 2, 3), order), attrs=masks)


@lowering("StridedSlice")
def _lower_strided_slice(b: Lowerer, x: Value, begin: Value, end: Value, strides: Value, **attrs: Any) -> Value:
    bounds = [begin, end, strides]
    masks = {mask: attrs.get(mask, 0) for mask in _MASKS}
    # Unlike TensorFlow, the runtime's kernel lets begin_mask override the index of an axis that is shrunk.
    masks["begin_mask"] &= ~masks["shrink_axis_mask"]
    if not _has_known_form(x, *bounds):
        return move(b, "STRIDED_SLICE", x, *(clamped_to_int32(b, vector) for vector in bounds), **masks)
    slices = _axis_slices(x, begin, end, strides, attrs)
    if len(slices) > MAX_SLICE_RANK:
        return _slice_axis_by_axis(b, x, slices, bounds)
    if all(part.is_constant for part in slices):
        return move(b, "STRIDED_SLICE", x, *_constant_bounds(slices), **_masks(slices))
    # The runtime's kernel mishandles an ellipsis that stands for no axis, so such an entry is left out.
    explicit = [part.entry for part in slices if part.entry is not None]
    kept = explicit if len(explicit) == len(slices) else list(range(int(begin.dims[0])))
    masks = {mask: _bits([bool(bits >> entry & 1) for entry in kept]) for mask, bits in masks.items()}
    return move(b, "STRIDED_SLICE", x, *(_entries(b, vector, kept) for vector in bounds), **masks)


def _constant_bounds(slices: Sequence[_AxisSlice]) -> list[Any]:
    starts = [part.start or 0 for part in slices]
    stops = [start + 1 if part.shrink else part.stop or 0 for start, part in zip(starts, slices, strict=True)]
    vectors = (starts, stops, [part.step for part in slices])
    return [[max(-MAX_INT32, min(int(bound), MAX_INT32)) for bound in vector] for vector in vectors]


def _entries(b: Builder, vector: Value, positions: list[int]) -> Value:
    """The elements of a vector of bounds at `positions`, as int32."""
    whole = positions == list(range(int(vector.dims[0])))
    return clamped_to_int32(b, vector if whole else b.tf.GatherV2(vector, positions, 0))


def _bits(flags: Sequence[bool]) -> int:
    return sum(flag << position for position, flag in enumerate(flags))


def _masks(slices: Sequence[_AxisSlice]) -> dict[str, int]:
    return {
        "begin_mask": _bits([part.start is None for part in slices]),
        "end_mask": _bits([part.stop is None and not part.shrink for part in slices]),
        "new_axis_mask": _bits([part.size is None for part in slices]),
        "shrink_axis_mask": _bits([part.shrink for part in slices]),
    }


def _slice_axis_by_axis(b: Lowerer, x: Value, slices: Sequence[_AxisSlice], bounds: Sequence[Value]) -> Value:
    for axis, part in enumerate(part for part in slices if part.size is not None):
        if part.is_whole or part.entry is None:
            continue
        pair = [_AxisSlice(1), part]
        if part.is_constant:
            vectors = _constant_bounds(pair)
        else:
            vectors = [b.tf.ConcatV2([1], _entries(b, vector, [part.entry]), 0) for vector in bounds]
        taken = b.tf.StridedSlice(fold_around(b, x, axis), *vectors, **_masks(pair))
        x = unfold(b, b.tf.ExpandDims(taken, 1) if part.shrink else taken, x, axis)
    sizes = iter(x.dims)
    lengths = [1 if part.size is None else next(sizes) for part in slices]
    return b.tf.Reshape(x, [length for length, part in zip(lengths, slices, strict=True) if not part.shrink])
