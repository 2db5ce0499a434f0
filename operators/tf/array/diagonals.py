"""Operators that read, write or keep the diagonals of matrices."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import ALL_INPUTS, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.movement import NUMBERS, as_int32, move, mover, zeros
from tflite_exporter.operators.support.shapes import elements, same_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.constant import LARGE
from tflite_exporter.schema.ir.dims import Shape, at_most, is_static, product
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

declare(
    Builtin("MATRIX_DIAG", "MatrixDiagOptions", NUMBERS, selects=True),
    mover("MATRIX_SET_DIAG", "MatrixSetDiagOptions", NUMBERS, data=ALL_INPUTS),
)

_DEFAULT_ALIGN = "RIGHT_LEFT"
# The versions before V3 have no attribute, and pack short diagonals to the left.
_OLD_ALIGN = "LEFT_LEFT"
_MAIN_DIAGONAL = np.zeros((), np.int32)


def _band(k: Array) -> tuple[int, int]:
    """The lowest and the highest diagonal that the input `k` names."""
    low, high = int(k.flat[0]), int(k.flat[-1])
    if low > high or k.size > 2:
        raise InvalidNode(f"{k.tolist()} is not a range of diagonals")
    return low, high


def _packed_length(rows: int, columns: int, low: int, high: int) -> int:
    """The length of the longest diagonal from `low` to `high`, to which the others are padded."""
    if (low and not -rows < low < columns) or (high and not -rows < high < columns):
        raise InvalidNode(f"a matrix of {rows} by {columns} has no diagonals from {low} to {high}")
    return min(rows + min(high, 0), columns - max(low, 0))


def _matrix_size(length: int, low: int, high: int, rows: int, columns: int) -> tuple[int, int]:
    """The rows and columns of the result. A size of -1 is the smallest that fits. If both are -1, it is square."""
    least = (length - min(high, 0), length + max(low, 0))
    if rows == columns == -1:
        return max(least), max(least)
    size = (least[0] if rows == -1 else rows, least[1] if columns == -1 else columns)
    if _packed_length(*size, low, high) != length:
        raise InvalidNode(f"diagonals of length {length} do not fit a matrix of {size[0]} by {size[1]}")
    return size


def _diagonal_indices(
    rows: int, columns: int, k: Array, align: str
) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    """For each diagonal, its NumPy index in the matrix and its index in the array of packed diagonals."""
    low, high = _band(k)
    longest = _packed_length(rows, columns, low, high)
    above, below = align.split("_")
    for diagonal in range(low, high + 1):
        cells = np.nonzero(np.eye(rows, columns, diagonal, bool))
        start = longest - cells[0].size if (below if diagonal < 0 else above) == "RIGHT" else 0
        yield (..., *cells), (..., *([high - diagonal] if low < high else []), slice(start, start + cells[0].size))


def _set_diagonals(x: Array, packed: Array, k: Array = _MAIN_DIAGONAL, *, align: str = _DEFAULT_ALIGN) -> Array:
    result = x.copy()
    for cells, place in _diagonal_indices(x.shape[-2], x.shape[-1], k, align):
        result[cells] = packed[place]
    return result


def _from_diagonals(
    packed: Array, k: Array, rows: Array, columns: Array, padding: Array, *, align: str = _DEFAULT_ALIGN
) -> Array:
    low, high = _band(k)
    size = _matrix_size(packed.shape[-1], low, high, rows.item(), columns.item())
    blank = np.full((*packed.shape[: -2 if low < high else -1], *size), padding, packed.dtype)
    return _set_diagonals(blank, packed, k, align=align) if packed.shape[-1] else blank


def _diagonals(x: Array, k: Array, padding: Array, *, align: str = _DEFAULT_ALIGN) -> Array:
    low, high = _band(k)
    count = [high - low + 1] if low < high else []
    packed = np.full((*x.shape[:-2], *count, _packed_length(x.shape[-2], x.shape[-1], low, high)), padding, x.dtype)
    for cells, place in _diagonal_indices(x.shape[-2], x.shape[-1], k, align):
        packed[place] = x[cells]
    return packed


kernel("MatrixSetDiag")(_set_diagonals)


def _register_versions(name: str, function: Any) -> None:
    kernel(f"{name}V3")(function)

    @kernel(f"{name}V2")
    def compute(*inputs: Array) -> Any:
        return function(*inputs, align=_OLD_ALIGN)

    @decomposition(f"{name}V2")
    def as_v3(b: Builder, *inputs: Value) -> list[Value]:
        return b.op(f"{name}V3", *inputs, align=_OLD_ALIGN)


_register_versions("MatrixSetDiag", _set_diagonals)
_register_versions("MatrixDiag", _from_diagonals)
_register_versions("MatrixDiagPart", _diagonals)


@kernel("MatrixDiag")
def _matrix_diag(diagonal: Array) -> Array:
    return _set_diagonals(zeros((*diagonal.shape, diagonal.shape[-1]), diagonal), diagonal)


@shape_rule("MatrixDiag")
def _matrix_diag_shape(diagonal: Value) -> Shape:
    return (*diagonal.dims, diagonal.dims[-1])


@lowering("MatrixDiag")
def _lower_matrix_diag(b: Lowerer, diagonal: Value) -> Value:
    return move(b, "MATRIX_DIAG", diagonal)


shape_rule("MatrixSetDiag", "MatrixBandPart")(same_shape)


@lowering("MatrixSetDiag")
def _lower_matrix_set_diag(b: Lowerer, x: Value, diagonal: Value) -> Value:
    return move(b, "MATRIX_SET_DIAG", x, diagonal)


@kernel("MatrixDiagPart")
def _matrix_diag_part(x: Array) -> Array:
    return np.diagonal(x, axis1=-2, axis2=-1)


def _flatten_last(b: Builder, x: Value, count: int) -> Value:
    return b.tf.Reshape(x, [*x.dims[:-count], product(x.dims[-count:])])


@decomposition("MatrixDiagPart")
def _gather_main_diagonal(b: Builder, x: Value) -> Value:
    rows, columns = x.dims[-2:]
    length = rows if at_most(rows, columns) else b.tf.Minimum(rows, columns)
    return b.tf.GatherV2(_flatten_last(b, x, 2), b.tf.Mul(b.tf.Range(0, length, 1), columns + 1), -1)


def _is_right_aligned(diagonals: Array, align: str) -> Array:
    return np.where(diagonals > 0, align.startswith("RIGHT"), align.endswith("RIGHT"))


def _packed_positions(rows: int, columns: int, low: int, high: int, align: str) -> Array:
    """For each cell of a matrix, its position in the flattened packed diagonals, or -1."""
    row, column = np.indices((rows, columns))
    diagonal = column - row
    longest = _packed_length(rows, columns, low, high)
    spare = longest - np.minimum(rows + np.minimum(diagonal, 0), columns - np.maximum(diagonal, 0))
    positions = (high - diagonal) * longest + np.minimum(row, column) + spare * _is_right_aligned(diagonal, align)
    return np.where((low <= diagonal) & (diagonal <= high), positions, -1)


def _after_padding(b: Builder, flat: Value, padding: Value) -> Value:
    """Each row starts with one element of `padding`."""
    return b.tf.PadV2(flat, [*[[0, 0]] * (flat.rank - 1), [1, 0]], padding)


def _gather_or_pad(b: Builder, flat: Value, positions: Array, padding: Value) -> Value:
    """Gather along the last axis, with `padding` for a position of -1."""
    if (positions < 0).any():
        flat, positions = _after_padding(b, flat, padding), positions + 1
    return b.tf.GatherV2(flat, positions, -1)


@decomposition("MatrixDiagV3")
def _spread_diagonals(
    b: Builder, packed: Value, k: Value, rows: Value, columns: Value, padding: Value, *, align: str = _DEFAULT_ALIGN
) -> Value:
    low, high = _band(k.array)
    if low == high == 0 and padding.is_all(0) and {rows.item(), columns.item()} <= {-1, packed.dims[-1]}:
        return b.tf.MatrixDiag(packed)
    if low == high and padding.is_all(0) and rows.item() == columns.item() == -1 and not is_static(packed.dims[-1:]):
        above, below = max(high, 0), max(-high, 0)
        return b.tf.Pad(b.tf.MatrixDiag(packed), [*[[0, 0]] * (packed.rank - 1), [below, above], [above, below]])
    size = _matrix_size(int(packed.dims[-1]), low, high, rows.item(), columns.item())
    flat = _flatten_last(b, packed, 2 if low < high else 1)
    if packed.dims[-1] == 0:
        return b.tf.Fill([*flat.dims[:-1], *size], padding)
    return _gather_or_pad(b, flat, _packed_positions(*size, low, high, align), padding)


@decomposition("MatrixSetDiagV3")
def _replace_diagonals(b: Builder, x: Value, packed: Value, k: Value, *, align: str = _DEFAULT_ALIGN) -> Value:
    low, high = _band(k.array)
    if low == high == 0:
        return b.tf.MatrixSetDiag(x, packed)
    positions = _packed_positions(int(x.dims[-2]), int(x.dims[-1]), low, high, align)
    spread = b.tf.GatherV2(_flatten_last(b, packed, 2 if low < high else 1), np.maximum(positions, 0), -1)
    return b.tf.SelectV2(positions >= 0, spread, x)


@decomposition("MatrixDiagPartV3")
def _gather_diagonals(b: Builder, x: Value, k: Value, padding: Value, *, align: str = _DEFAULT_ALIGN) -> Value:
    low, high = _band(k.array)
    if low == high == 0:
        return b.tf.MatrixDiagPart(x)
    if low == high and not is_static(x.dims[-2:]):
        corner = [*[0] * (x.rank - 2), max(-high, 0), max(high, 0)]
        return b.tf.MatrixDiagPart(b.tf.StridedSlice(x, corner, [0] * x.rank, [1] * x.rank, end_mask=2**x.rank - 1))
    if not is_static(x.dims[-2:]) and high - low < LARGE:
        diagonals = np.arange(high, low - 1, -1, dtype=np.int32)[:, None]
        return _gather_band_of_unknown_size(b, x, diagonals, padding, align)
    rows, columns = map(int, x.dims[-2:])
    positions = _packed_positions(rows, columns, low, high, align).ravel()
    cells = np.full((high - low + 1, _packed_length(rows, columns, low, high)), -1)
    cells.flat[positions[positions >= 0]] = np.flatnonzero(positions >= 0)
    return _gather_or_pad(b, _flatten_last(b, x, 2), cells if low < high else cells[0], padding)


def _gather_band_of_unknown_size(b: Builder, x: Value, diagonals: Array, padding: Value, align: str) -> Value:
    """`diagonals` is a column of their numbers. The positions of their elements are computed at run time."""
    tf, (rows, columns) = b.tf, map(b.value, x.dims[-2:])
    first_rows, first_columns = np.maximum(-diagonals, 0), np.maximum(diagonals, 0)
    lengths = tf.Minimum(tf.Sub(rows, first_rows), tf.Sub(columns, first_columns))
    longest = tf.Minimum(tf.Sub(rows, first_rows.min()), tf.Sub(columns, first_columns.min()))
    shifts = tf.Mul(tf.Sub(longest, lengths), _is_right_aligned(diagonals, align).astype(np.int32))
    steps = tf.Sub(tf.Range(0, longest, 1), shifts)
    cells = tf.AddV2(tf.Mul(tf.AddV2(steps, first_rows), columns), tf.AddV2(steps, first_columns))
    is_inside = tf.LogicalAnd(tf.GreaterEqual(steps, 0), tf.Less(steps, lengths))
    padded = _after_padding(b, _flatten_last(b, x, 2), padding)
    return tf.GatherV2(padded, tf.SelectV2(is_inside, tf.AddV2(cells, 1), 0), -1)


@kernel("Diag")
def _diag(diagonal: Array) -> Array:
    return np.diag(diagonal.ravel()).reshape(diagonal.shape * 2)


@decomposition("Diag")
def _diag_as_matrix(b: Builder, diagonal: Value) -> Value:
    return b.tf.Reshape(b.tf.MatrixDiag(b.tf.Reshape(diagonal, [-1])), diagonal.dims * 2)


@kernel("DiagPart")
def _diag_part(x: Array) -> Array:
    half = x.shape[: x.ndim // 2]
    return np.diagonal(x.reshape(math.prod(half), math.prod(half))).reshape(half)


@decomposition("DiagPart")
def _diag_part_as_matrix(b: Builder, x: Value) -> Value:
    half = x.dims[: x.rank // 2]
    return b.tf.Reshape(b.tf.MatrixDiagPart(b.tf.Reshape(x, [product(half)] * 2)), half)


@kernel("MatrixBandPart")
def _band_part(x: Array, lower: Array, upper: Array) -> Array:
    below = np.triu(x, -lower.item()) if lower >= 0 else x
    return np.tril(below, upper.item()) if upper >= 0 else below


@lowering("MatrixBandPart")
def _lower_band_part(b: Lowerer, x: Value, lower: Value, upper: Value) -> Value:
    if x.shape is not None and x.rank < 2:
        raise InvalidNode("its input must have at least 2 axes")
    rows, columns = b.op("Unpack", b.tf.StridedSlice(b.tf.Shape(x), [-2], [0], [1], end_mask=1), num=2)
    row, column = b.tf.Reshape(b.tf.Range(0, rows, 1), [-1, 1]), b.tf.Range(0, columns, 1)
    limits = [
        b.tf.LessEqual(ahead, b.tf.AddV2(behind, _width(b, as_int32(b, width), size)))
        for ahead, behind, width, size in ((row, column, lower, rows), (column, row, upper, columns))
        if width.constant is None or not (width.item() < 0 or at_most(elements(size)[0] - 1, width.item()))
    ]
    if not limits:
        return x
    # Multiplying by a mask would leave NaN where an infinity is cut away.
    return b.tf.SelectV2(b.tf.LogicalAnd(*limits) if len(limits) == 2 else limits[0], x, 0)


def _width(b: Builder, width: Value, size: Value) -> Value:
    """A negative width keeps the whole triangle."""
    return width if width.constant is not None else b.tf.SelectV2(b.tf.Less(width, 0), size, width)
