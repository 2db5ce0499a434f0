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
from tflite_exporter.operators.support.movement import NUMBERS, as_int32, move, mover
from tflite_exporter.operators.support.permuting import without
from tflite_exporter.operators.support.shapes import elements
from tflite_exporter.operators.tf.array.reshaping import constant_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, at_most, is_static, minimum
from tflite_exporter.schema.ir.dtypes import BOOL, INT8, STRING, UINT32, Array
from tflite_exporter.schema.ir.graph import Node, Value

_MAX_RANK = 5
_MAX_INT32 = 2**31 - 1
# XNNPACK reads an end of 0 as an open one, but it leaves a step of 2 to the runtime.
_NOTHING = (0, 0, 2)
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


class _Cut(NamedTuple):
    """What is taken from an axis of `size`. A bound of None is open. A new axis has no size."""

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
        bounds = (0 if self.start is None else self.start, self.size if self.stop is None else self.stop)
        start, stop = (bound + self.size if at_most(bound, -1) else bound for bound in bounds)
        # Bounds are clamped, so the length has a formula only where the start is provably inside.
        stop = minimum(stop, self.size)
        if self.step > 0 and at_most(0, start) and at_most(start, stop):
            return (stop - start + self.step - 1) // self.step
        return Dim()


def _range_cut(size: Size, start: Size | None, stop: Size | None, step: Size, entry: int) -> _Cut:
    """The simplest equivalent cut: bounds are inside the axis, which XNNPACK relies on, and open where they can be."""
    if step == 0:
        raise InvalidNode(f"stride {entry} is 0")
    cut = _Cut(size, start, stop, step, entry=entry)
    if cut.is_constant and not isinstance(size, Dim):
        taken = range(size)[start:stop:step]
        if not taken:
            return _Cut(size, *_NOTHING, entry=entry) if size else _Cut(size, entry=entry)
        taken = range(taken[0], taken[0] + 1) if len(taken) == 1 else taken
        start, stop, step = taken.start, None if taken.stop < 0 else taken.stop, taken.step
    if at_most(1, step):
        if stop == 0:
            return _Cut(size, *_NOTHING, entry=entry)
        start = None if start == 0 else start
        stop = None if stop is None or at_most(size, stop) or at_most(_MAX_INT32, stop) else stop
    return _Cut(size, start, stop, step, entry=entry)


def _cuts(x: Value, begin: Value, end: Value, strides: Value, attrs: Mapping[str, Any]) -> list[_Cut]:
    """One cut for each axis of the input, and one for each new axis."""
    entries = list(zip(elements(begin), elements(end), elements(strides), strict=True))
    flags = [_flags(attrs, position) for position in range(len(entries))]
    skipped = x.rank - sum(not (ellipsis or new_axis) for _, _, ellipsis, new_axis, _ in flags)
    if skipped < 0 or sum(ellipsis for _, _, ellipsis, _, _ in flags) > 1:
        raise InvalidNode(f"its index has several ellipses, or more entries than the input's {x.rank} axes")
    sizes = iter(x.dims)
    cuts: list[_Cut] = []
    for entry, (start, stop, step) in enumerate(entries):
        from_start, to_end, ellipsis, new_axis, shrink = flags[entry]
        if ellipsis:
            cuts += [_Cut(next(sizes)) for _ in range(skipped)]
        elif new_axis:
            cuts.append(_Cut(None, entry=entry))
        elif shrink:
            cuts.append(_index_cut(next(sizes), start, entry))
        else:
            cuts.append(_range_cut(next(sizes), None if from_start else start, None if to_end else stop, step, entry))
    return [*cuts, *map(_Cut, sizes)]


def _index_cut(size: Size, index: Size, entry: int) -> _Cut:
    if is_static([size, index]):
        if not -size <= index < size:
            raise InvalidNode(f"index {index} is out of range for an axis of size {size}")
        index %= size
    return _Cut(size, index, shrink=True, entry=entry)


def _lengths(cuts: Sequence[_Cut]) -> Shape:
    return tuple(cut.length() for cut in cuts if not cut.shrink)


@shape_rule("StridedSlice")
def _sliced(x: Value, begin: Value, end: Value, strides: Value, **attrs: Any) -> Shape:
    return _lengths(_cuts(x, begin, end, strides, attrs))


def _has_known_form(x: Value, *bounds: Value) -> bool:
    return x.shape is not None and all(is_static(vector.shape) for vector in bounds)


def single_range(node: Node) -> tuple[int, int, Size] | None:
    """The axis, the start and the length, if the node takes one constant range or index, and all of each other axis."""
    x, begin, end, strides = node.inputs
    if not _has_known_form(x, begin, end, strides):
        return None
    cuts = [cut for cut in _cuts(x, begin, end, strides, node.attrs) if cut.size is not None]
    partial = [(axis, cut) for axis, cut in enumerate(cuts) if not cut.is_whole]
    if len(partial) != 1:
        return None
    ((axis, cut),) = partial
    if not cut.is_constant or cut.step != 1:
        return None
    return axis, int(cut.start or 0), 1 if cut.shrink else cut.length()


@decomposition("StridedSlice")
def _skip_whole_slice(b: Builder, x: Value, begin: Value, end: Value, strides: Value, **attrs: Any) -> Value | None:
    if not _has_known_form(x, begin, end, strides):
        return None
    cuts = _cuts(x, begin, end, strides, attrs)
    if not all(cut.is_whole for cut in cuts):
        return None
    if (sizes := constant_shape(_lengths(cuts))) is not None:
        return b.tf.Reshape(x, sizes)
    if squeezed := [axis for axis, cut in enumerate(cut for cut in cuts if cut.size is not None) if cut.shrink]:
        x = b.tf.Squeeze(x, squeeze_dims=squeezed)
    for axis, cut in enumerate(cut for cut in cuts if not cut.shrink):
        x = b.tf.ExpandDims(x, axis) if cut.size is None else x
    return x


@axes_rule("StridedSlice")
def _permute_strided_slice(node: Node, order: Order) -> Permuted | None:
    x, begin, end, strides = node.inputs
    cuts = _cuts(x, begin, end, strides, node.attrs)
    if len(cuts) != len(order):
        return None
    stored = [cuts[axis] for axis in order]
    result = without(order, [axis for axis, cut in enumerate(cuts) if cut.shrink])
    masks = {**_masks(stored), "ellipsis_mask": 0}
    if all(cut.is_constant for cut in cuts):
        return Permuted(result, dict(enumerate(_constant_bounds(stored), 1)), attrs=masks)
    # Bounds that are computed keep their own masks, and need an entry for each axis.
    if [cut.entry for cut in cuts] != list(range(len(order))) or begin.dims != (len(order),):
        return None
    masks = {mask: _bits([bool(node.attrs.get(mask, 0) >> axis & 1) for axis in order]) for mask in _MASKS}
    return Permuted(result, reordered=dict.fromkeys((1, 2, 3), order), attrs=masks)


@lowering("StridedSlice")
def _lower_strided_slice(b: Lowerer, x: Value, begin: Value, end: Value, strides: Value, **attrs: Any) -> Value:
    bounds = [begin, end, strides]
    masks = {mask: attrs.get(mask, 0) for mask in _MASKS}
    # Unlike TensorFlow, the kernel lets the mask override a single index.
    masks["begin_mask"] &= ~masks["shrink_axis_mask"]
    if not _has_known_form(x, *bounds):
        return move(b, "STRIDED_SLICE", x, *(as_int32(b, vector) for vector in bounds), **masks)
    cuts = _cuts(x, begin, end, strides, attrs)
    if len(cuts) > _MAX_RANK:
        return _slice_axis_by_axis(b, x, cuts, bounds)
    if all(cut.is_constant for cut in cuts):
        return move(b, "STRIDED_SLICE", x, *_constant_bounds(cuts), **_masks(cuts))
    # The kernel mistakes an ellipsis that stands for no axis.
    explicit = [cut.entry for cut in cuts if cut.entry is not None]
    kept = explicit if len(explicit) == len(cuts) else list(range(int(begin.dims[0])))
    masks = {mask: _bits([bool(bits >> entry & 1) for entry in kept]) for mask, bits in masks.items()}
    return move(b, "STRIDED_SLICE", x, *(_entries(b, vector, kept) for vector in bounds), **masks)


def _constant_bounds(cuts: Sequence[_Cut]) -> list[Any]:
    starts = [cut.start or 0 for cut in cuts]
    stops = [start + 1 if cut.shrink else cut.stop or 0 for start, cut in zip(starts, cuts, strict=True)]
    vectors = (starts, stops, [cut.step for cut in cuts])
    return [[max(-_MAX_INT32, min(int(bound), _MAX_INT32)) for bound in vector] for vector in vectors]


def _entries(b: Builder, vector: Value, positions: list[int]) -> Value:
    """The elements of a vector of bounds at `positions`, as int32."""
    if any(not isinstance(bound, Dim) and abs(bound) > _MAX_INT32 for bound in elements(vector)):
        vector = b.tf.Maximum(b.tf.Minimum(vector, _MAX_INT32), -_MAX_INT32)
    whole = positions == list(range(int(vector.dims[0])))
    return as_int32(b, vector if whole else b.tf.GatherV2(vector, positions, 0))


def _bits(flags: Sequence[bool]) -> int:
    return sum(flag << position for position, flag in enumerate(flags))


def _masks(cuts: Sequence[_Cut]) -> dict[str, int]:
    return {
        "begin_mask": _bits([cut.start is None for cut in cuts]),
        "end_mask": _bits([cut.stop is None and not cut.shrink for cut in cuts]),
        "new_axis_mask": _bits([cut.size is None for cut in cuts]),
        "shrink_axis_mask": _bits([cut.shrink for cut in cuts]),
    }


def _slice_axis_by_axis(b: Lowerer, x: Value, cuts: Sequence[_Cut], bounds: Sequence[Value]) -> Value:
    for axis, cut in enumerate(cut for cut in cuts if cut.size is not None):
        if cut.is_whole or cut.entry is None:
            continue
        pair = [_Cut(1), cut]
        if cut.is_constant:
            vectors = _constant_bounds(pair)
        else:
            vectors = [b.tf.ConcatV2([1], _entries(b, vector, [cut.entry]), 0) for vector in bounds]
        taken = b.tf.StridedSlice(fold_around(b, x, axis), *vectors, **_masks(pair))
        x = unfold(b, b.tf.ExpandDims(taken, 1) if cut.shrink else taken, x, axis)
    sizes = iter(x.dims)
    lengths = [1 if cut.size is None else next(sizes) for cut in cuts]
    return b.tf.Reshape(x, [length for length, cut in zip(lengths, cuts, strict=True) if not cut.shrink])
