"""TensorLists and TensorArrays as dense tensors.

While a graph is built, a list is the output of a marker node whose inputs are the list's parts. Operators on lists
read those parts and make a new marker, so in the end nothing reads a marker.
"""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.support.movement import zero_of
from tflite_exporter.schema.errors import InvalidNode, UnknownSize, Unsupported
from tflite_exporter.schema.ir.dims import Dim, Shape, Size
from tflite_exporter.schema.ir.dtypes import HANDLE_TYPES, INT32, VARIANT, DType
from tflite_exporter.schema.ir.graph import Value

MARKER = "list.TensorList"
# A list's element_shape, which every element must match. None stands for any size, or for any rank.
Declared: TypeAlias = "tuple[Size | None, ...] | None"


class Form(enum.IntEnum):
    """Each form can hold every list that the forms before it can."""

    # Nothing is written, and the elements' shape is unknown. The one part is the length.
    BLANK = 0
    # The one part is the elements, stacked.
    DENSE = 1
    # The parts are the elements, padded and stacked, and a matrix of their shapes, with -1 for unwritten ones.
    PADDED = 2


class DenseList(NamedTuple):
    form: Form
    parts: tuple[Value, ...]
    dtype: DType
    declared: Declared
    # Whether a write past the end makes the list longer.
    grows: bool = False

    @property
    def data(self) -> Value:
        return self.parts[0]

    def length(self, b: Builder) -> Value:
        return self.parts[0] if self.form is Form.BLANK else b.value(self.data.dims[0], INT32)

    def marker(self, b: Builder, dtype: DType = VARIANT) -> Value:
        """The value that stands for this list. That of a TensorArray is its flow, which is a float."""
        attrs = {"list": self._replace(parts=())}
        return b.emit(MARKER, self.parts, [Value(dtype, ())], attrs, pure=False)[0]

    def holding(self, data: Value, shapes: Value | None = None) -> DenseList:
        """This list with other content: dense, or padded if the elements' `shapes` are given."""
        if shapes is None:
            return self._replace(form=Form.DENSE, parts=(data,))
        return self._replace(form=Form.PADDED, parts=(data, shapes))


def as_list(value: Value) -> DenseList | None:
    marker = value.made_by(MARKER)
    if marker is None:
        return None
    described: DenseList = marker.attrs["list"]
    return described._replace(parts=tuple(marker.inputs))


def list_of(value: Value) -> DenseList:
    found = as_list(value)
    if found is None:
        raise Unsupported("its list does not come from operators that can be converted")
    return found


def new_list(b: Builder, dtype: DType, declared: Declared, length: Value, *, grows: bool = False) -> DenseList:
    if dtype in HANDLE_TYPES:
        raise Unsupported(f"a list of {dtype} elements is not a dense tensor")
    if length.constant is not None and length.item() < 0:
        raise InvalidNode(f"a list cannot have {length.item()} elements")
    blank = DenseList(Form.BLANK, (length,), dtype, declared, grows)
    if declared is not None and None not in declared:
        return blank.holding(zeros(b, dtype, [length, *declared]))
    return blank


def widened(b: Builder, items: DenseList, form: Form, element: Shape) -> DenseList:
    """The same list in at least this form. A blank list gets elements of the shape `element`.

    If that shape cannot be computed in this graph, the list becomes padded instead.
    """
    if items.form is Form.BLANK and form is not Form.BLANK:
        length = items.parts[0]
        try:
            if form is Form.DENSE:
                return items.holding(zeros(b, items.dtype, [length, *(_computed(b, size) for size in element)]))
        except UnknownSize:
            # The shape is computed inside a loop or a branch, so each write has to enlarge the list as needed.
            pass
        room = [1 if isinstance(size, Dim) else size for size in element]
        return items.holding(zeros(b, items.dtype, [length, *room]), b.tf.Fill([length, len(element)], -1))
    if items.form is Form.DENSE and form is Form.PADDED:
        return items.holding(items.data, _same_shapes(b, items.data))
    return items


def common_form(first: DenseList, second: DenseList) -> DenseList:
    """`first`, keeping only the declared sizes that `second` has too. It grows if either does."""
    one, other = first.declared, second.declared
    declared: Declared = None
    if one is not None and other is not None and len(one) == len(other):
        declared = tuple(a if a == b else None for a, b in zip(one, other, strict=True))
    return first._replace(declared=declared, grows=first.grows or second.grows)


def readable(b: Builder, items: DenseList, hint: Declared) -> DenseList:
    """The list in a form that is not blank. `hint` is the reading operator's shape for unwritten elements."""
    if items.form is not Form.BLANK:
        return items
    known = [shape for shape in (items.declared, hint) if shape is not None]
    if not known:
        raise Unsupported("it reads a list before anything is written, and the list has no element_shape")
    sizes = [next((size for size in column if size is not None), None) for column in zip(*known, strict=True)]
    form = Form.PADDED if None in sizes else Form.DENSE
    return widened(b, items, form, tuple(Dim() if size is None else size for size in sizes))


def read(b: Builder, items: DenseList, index: Value) -> Value:
    """One element, or for a vector of indices those elements stacked."""
    picked = b.tf.GatherV2(items.data, index, 0)
    if items.form is Form.DENSE:
        return picked
    shapes = b.tf.GatherV2(items.parts[1], index, 0)
    return stacked(b, items.holding(picked, shapes)) if index.rank else _trimmed(b, items, picked, shapes)


def stacked(b: Builder, items: DenseList) -> Value:
    if items.form is Form.DENSE:
        return items.data
    return _trimmed(b, items, items.data, b.tf.Maximum(b.tf.Max(items.parts[1], [0]), -1), leading=1)


def write(b: Builder, items: DenseList, index: Value, item: Value, *, grow: bool = False) -> DenseList:
    items = _with_room(b, items, item.dims, item.dtype)
    if grow or items.grows:
        items = _extended_to(b, items, b.tf.AddV2(index, 1))
    elif index.constant is not None and type(length := items.data.dims[0]) is int and not 0 <= index.item() < length:
        raise InvalidNode(f"index {index.item()} is outside a list of {length} elements")
    rows = [item] if items.form is Form.DENSE else [item, b.tf.Shape(item)]
    parts = [
        b.tf.XlaDynamicUpdateSlice(part, b.tf.ExpandDims(row, 0), [index, *[0] * row.rank])
        for part, row in zip(items.parts, rows, strict=True)
    ]
    return items.holding(*parts)


def scatter(b: Builder, items: DenseList, indices: Value, rows: Value, *, grow: bool = False) -> DenseList:
    """Write `rows[i]` at `indices[i]`."""
    grow = grow or items.grows
    if _covers_list(indices, items.length(b)) or (_is_arange(indices) and _is_replaced(items, rows.dims[0], grow)):
        return items.holding(rows)
    items = _with_room(b, items, rows.dims[1:], rows.dtype)
    if grow:
        items = _extended_to(b, items, b.tf.AddV2(b.tf.Maximum(b.tf.Max(indices, [0]), -1), 1))
    # Each element comes from the old list, or from the new rows, which are put behind it.
    length, count = items.data.dims[0], rows.dims[0]
    sources = b.tf.TensorScatterUpdate(
        b.tf.Range(0, length, 1), b.tf.ExpandDims(indices, 1), b.tf.Range(length, length + count, 1)
    )
    return items.holding(*(b.tf.GatherV2(part, sources, 0) for part in _joined(b, items, rows).parts))


def appended(b: Builder, items: DenseList, rows: Value) -> DenseList:
    return _joined(b, _with_room(b, items, rows.dims[1:], rows.dtype), rows)


def _joined(b: Builder, items: DenseList, rows: Value) -> DenseList:
    new = [rows]
    if items.form is Form.PADDED:
        new = [_padded_to(b, rows, [None, *items.data.dims[1:]]), _same_shapes(b, rows)]
    return items.holding(*(b.tf.ConcatV2(old, added, 0) for old, added in zip(items.parts, new, strict=True)))


def resized(b: Builder, items: DenseList, length: Value) -> DenseList:
    if items.form is Form.BLANK:
        return items._replace(parts=(length,))
    return truncated(b, _extended_to(b, items, length), length)


def truncated(b: Builder, items: DenseList, length: Value) -> DenseList:
    return items.holding(*(b.tf.Slice(x, [0] * x.rank, [length, *[-1] * (x.rank - 1)]) for x in items.parts))


def concatenated(b: Builder, items: DenseList) -> tuple[Value, Value]:
    """The elements joined along their first axis, and the size of each along it."""
    data = stacked(b, items)
    if data.rank < 2:
        raise InvalidNode("its elements are scalars, which cannot be concatenated; stack them")
    count, rows, *rest = data.dims
    if items.form is Form.DENSE:
        return b.tf.Reshape(data, [count * rows, *rest]), b.tf.Fill([count], b.value(rows, INT32))
    noted = b.tf.GatherV2(items.parts[1], 0, 1)
    lengths = b.tf.SelectV2(b.tf.Less(noted, 0), b.value(rows, INT32), noted)
    filled = b.tf.Less(b.tf.Range(0, rows, 1), b.tf.ExpandDims(lengths, 1))
    positions = b.tf.Reshape(b.tf.Where(b.tf.Reshape(filled, [-1])), [-1])
    return b.tf.GatherV2(b.tf.Reshape(data, [count * rows, *rest]), positions, 0), lengths


def split(b: Builder, items: DenseList, tensor: Value, lengths: Value) -> DenseList:
    """A list of the pieces of `tensor` along its first axis."""
    rest = tensor.dims[1:]
    if lengths.constant is not None and len(set(lengths.ints())) == 1:
        return items.holding(b.tf.Reshape(tensor, [lengths.dims[0], lengths.ints()[0], *rest]))
    lengths = b.cast(lengths, INT32)
    starts = b.tf.ExpandDims(b.tf.Cumsum(lengths, 0, exclusive=True), 1)
    positions = b.tf.AddV2(starts, b.tf.Range(0, b.tf.Maximum(b.tf.Max(lengths, [0]), 0), 1))
    data = b.tf.GatherV2(tensor, b.tf.Minimum(positions, tensor.dims[0] - 1), 0)
    first_column = b.tf.Mul(b.tf.ExpandDims(lengths, 1), [1, *[0] * len(rest)])
    return items.holding(data, b.tf.AddV2(first_column, [0, *rest]))


def broadcast_sources(size: Size) -> tuple[Dim, ...]:
    """If the size is the result of broadcasting other sizes against each other, those sizes."""
    symbols = [symbol for monomial in size.terms for symbol in monomial] if isinstance(size, Dim) else []
    if len(symbols) == 1 and symbols[0].kind == "broadcast" and size == Dim(terms={(symbols[0],): 1}):
        return symbols[0].operands
    return ()


def _computed(b: Builder, size: Size) -> Size | Value:
    sources = broadcast_sources(size)
    with contextlib.suppress(UnknownSize):
        return scalar(b, reduce(b.tf.BroadcastArgs, [b.value([source]) for source in sources])) if sources else size
    return size


def scalar(b: Builder, index: Value) -> Value:
    return index if index.shape == () else b.tf.Reshape(index, b.constant([], INT32))


def zeros(b: Builder, dtype: DType, sizes: Sequence[Any]) -> Value:
    return b.tf.Fill(b.value(list(sizes), INT32), b.constant(zero_of(dtype), dtype))


def _same_shapes(b: Builder, rows: Value) -> Value:
    return b.tf.Tile(b.value([list(rows.dims[1:])], INT32), [rows.dims[0], 1])


def _is_declared(items: DenseList, axis: int) -> bool:
    return items.declared is not None and items.declared[axis] is not None


def _with_room(b: Builder, items: DenseList, element: Shape, dtype: DType) -> DenseList:
    """The list in a form and a size that can take an element of this shape."""
    if dtype is not items.dtype:
        raise InvalidNode(f"it writes {dtype} into a list of {items.dtype}")
    items = widened(b, items, Form.DENSE, element)
    room = items.data.dims[1:]
    if len(room) != len(element):
        raise Unsupported("the elements of its list differ in rank")
    wanted = [None if _is_declared(items, axis) or size == room[axis] else size for axis, size in enumerate(element)]
    if all(size is None for size in wanted) and items.form is Form.DENSE:
        return items
    items = widened(b, items, Form.PADDED, element)
    return items.holding(_padded_to(b, items.data, [None, *wanted]), items.parts[1])


def _padded_to(b: Builder, tensor: Value, sizes: Sequence[Size | Value | None], filler: int = 0) -> Value:
    """`tensor`, at least as large as `sizes` on each axis where they are given."""
    missing = [
        0 if size is None or size == have else b.tf.Maximum(b.tf.Sub(b.value(size, INT32), have), 0)
        for size, have in zip(sizes, tensor.dims, strict=True)
    ]
    if all(not isinstance(amount, Value) or amount.is_all(0) for amount in missing):
        return tensor
    paddings = [[0, amount] for amount in missing]
    return b.tf.PadV2(tensor, paddings, filler) if filler else b.tf.Pad(tensor, paddings)


def _extended_to(b: Builder, items: DenseList, length: Value) -> DenseList:
    fillers = zip(items.parts, (0, -1), strict=False)
    return items.holding(*(_padded_to(b, part, [length, *[None] * (part.rank - 1)], fill) for part, fill in fillers))


def _trimmed(b: Builder, items: DenseList, padded: Value, shape: Value, leading: int = 0) -> Value:
    """Cut the padding off, down to `shape`. A size of -1, which an unwritten element has, takes the whole axis."""
    sizes = [
        -1 if _is_declared(items, axis) else b.tf.GatherV2(shape, axis, 0) for axis in range(padded.rank - leading)
    ]
    return b.tf.Slice(padded, [0] * padded.rank, [*[-1] * leading, *sizes])


def _is_arange(indices: Value) -> bool:
    """Whether the indices are 0, 1, 2 and so on."""
    if indices.constant is not None:
        return indices.ints() == list(range(indices.constant.size))
    counter = indices.made_by("tf.Range")
    return counter is not None and counter.inputs[0].is_all(0) and counter.inputs[2].is_all(1)


def _is_replaced(items: DenseList, count: Size, grow: bool) -> bool:
    """Whether writing the first `count` elements leaves nothing of the list."""
    lengths = items.parts[0].known_elements() if items.form is Form.BLANK else [items.data.dims[0]]
    return lengths == [count] or (grow and lengths == [0])


def _covers_list(indices: Value, length: Value) -> bool:
    """Whether the indices are `range(length)`."""
    counter = indices.made_by("tf.Range")
    same = length.known_elements() == [indices.dims[0]] or (counter is not None and counter.inputs[1] is length)
    return same and _is_arange(indices)


def gathered(b: Builder, items: DenseList, indices: Value) -> Value:
    return stacked(b, items) if _covers_list(indices, items.length(b)) else read(b, items, indices)
