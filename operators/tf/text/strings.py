"""Operators that make, join and cut strings. The runtime has none, so they convert where their inputs are constant."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel, shape_rule
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.operators.support.shapes import broadcast_shape, normal_axis, same_shape
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Dim, Shape, is_static
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT32, Array, DType
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.limits import MAX_FOLDED_ELEMENTS

# The widest number that is folded, so that an attribute cannot ask for gigabytes.
_MAX_WIDTH = 1024
_INTEGER = re.compile(rb"-?[0-9]{1,30}")
_DECIMAL = re.compile(rb"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|nan)", re.IGNORECASE)
# Each element of their result is an element of their first input.
_PICKING = ("tf.ExpandDims", "tf.GatherV2", "tf.Reshape", "tf.Slice", "tf.Squeeze", "tf.StridedSlice", "tf.Transpose")


def _each(function: Callable[..., Any], *arrays: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _as_bytes(attribute: str) -> bytes:
    return attribute.encode(errors="surrogateescape")


def _as_text(string: bytes) -> str:
    try:
        return string.decode()
    except UnicodeDecodeError as error:
        raise Unsupported("a string is not UTF-8") from error


class _Format(NamedTuple):
    precision: int = -1
    scientific: bool = False
    shortest: bool = False
    width: int = -1
    fill: str = ""


shape_rule("AsString", "StringLength", "StringLower", "StringStrip", "StringToNumber", "StringUpper")(same_shape)


@kernel("AsString")
def _as_string(x: Array, **attrs: Any) -> Array:
    form = read_attributes(_Format, attrs)
    if x.dtype.kind not in "biuf" or max(form.width, form.precision) > _MAX_WIDTH:
        raise Unsupported(f"only numbers and booleans are formatted, to at most {_MAX_WIDTH} characters")
    if form.fill not in ("", " ", "+", "-", "0", "#") or (form.scientific and form.shortest):
        raise InvalidNode("its fill is not one of printf's flags, or it is both scientific and shortest")
    if x.dtype.kind == "b":
        return _each(lambda flag: b"true" if flag else b"false", x)
    if x.dtype.kind != "f" and (form.precision >= 0 or form.scientific or form.shortest):
        raise InvalidNode("only floats have a precision or a notation")
    notation = "d" if x.dtype.kind != "f" else "g" if form.shortest else "e" if form.scientific else "f"
    flag = "" if x.dtype.kind == "u" and form.fill in (" ", "+") else form.fill
    sizes = f"{form.width}" * (form.width > 0) + f".{form.precision}" * (form.precision >= 0)

    def printed(number: float) -> bytes:
        # Python formats as C does, except that it pads `inf` and `nan` with zeros.
        return (f"%{flag if math.isfinite(number) else flag.strip('0')}{sizes}{notation}" % number).encode()

    return _each(printed, x)


@decomposition("AsString")
def _look_up_texts(b: Builder, x: Value, **attrs: Any) -> Value | None:
    """A boolean or a class index has so few possible values that a table can hold the text of each."""
    count = _count_of_values(x)
    if count is None or x.constant is not None:
        return None
    texts = b.tf.AsString(b.constant(np.arange(count), x.dtype), **read_attributes(_Format, attrs)._asdict())
    # The runtime gathers strings only by a vector.
    return b.tf.Reshape(b.tf.GatherV2(texts, b.tf.Reshape(b.cast(x, INT32), [-1]), 0), b.tf.Shape(x))


def _count_of_values(x: Value) -> int | None:
    """n, if every element is certain to be one of 0 to n - 1."""
    if x.dtype is BOOL:
        return 2
    while x.dtype.is_integer and x.dtype.itemsize >= 4 and (node := x.producer) is not None:
        if node.op in (*_PICKING, "tf.Cast"):
            x = node.inputs[0]
            continue
        is_top_k = node.op == "tf.TopKV2" and x is node.outputs[1]
        is_arg = node.op in ("tf.ArgMax", "tf.ArgMin") and node.inputs[1].constant is not None
        if (is_top_k or is_arg) and node.inputs[0].shape is not None:
            size = node.inputs[0].dims[-1 if is_top_k else node.inputs[1].item()]
            return int(size) if is_static([size]) and int(size) <= MAX_FOLDED_ELEMENTS else None
        break
    return None


@kernel("StringToNumber")
def _to_number(x: Array, *, out_type: DType = FLOAT32) -> Array:
    def parsed(string: bytes) -> float:
        if not (_DECIMAL if out_type.is_float else _INTEGER).fullmatch(string.strip()):
            raise Unsupported(f"{string!r:.40} is not a plain decimal number")
        return float(string) if out_type.is_float else int(string)

    return _each(parsed, x).astype(out_type.numpy)


@kernel("StringLength")
def _length(x: Array, *, unit: str = "BYTE") -> Array:
    return _each(len if unit == "BYTE" else lambda string: len(_as_text(string)), x)


@kernel("StringLower")
def _lower(x: Array, *, encoding: str = "") -> Array:
    return _each((lambda string: _as_text(string).lower().encode()) if encoding else bytes.lower, x)


@kernel("StringUpper")
def _upper(x: Array, *, encoding: str = "") -> Array:
    return _each((lambda string: _as_text(string).upper().encode()) if encoding else bytes.upper, x)


@kernel("StringStrip")
def _strip(x: Array) -> Array:
    return _each(bytes.strip, x)


shape_rule("StringJoin", "Substr")(broadcast_shape)


@kernel("StringJoin")
def _join(*parts: Array, separator: str = "") -> Array:
    columns = np.stack(np.broadcast_arrays(*parts), -1)
    return _reduce_join(columns, np.array(-1), separator=separator)


@shape_rule("ReduceJoin")
def _joined_shape(x: Value, axes: Value, *, keep_dims: bool = False) -> Shape:
    joined = [normal_axis(axis, x.rank) for axis in axes.ints()]
    return tuple(1 if axis in joined else size for axis, size in enumerate(x.dims) if keep_dims or axis not in joined)


@kernel("ReduceJoin")
def _reduce_join(x: Array, axes: Array, *, keep_dims: bool = False, separator: str = "") -> Array:
    """The first of the axes is joined first, so it varies fastest."""
    joined = [normal_axis(int(axis), x.ndim) for axis in axes.flat]
    ordered = np.moveaxis(x, joined[::-1], range(x.ndim - len(joined), x.ndim))
    result = np.empty(ordered.shape[: x.ndim - len(joined)], object)
    for at in np.ndindex(result.shape):
        result[at] = _as_bytes(separator).join(ordered[(*at, ...)].flat)
    return np.expand_dims(result, joined) if keep_dims else result


@kernel("Substr")
def _substring(x: Array, starts: Array, lengths: Array, *, unit: str = "BYTE") -> Array:
    def part(string: bytes, start: int, length: int) -> bytes:
        units = string if unit == "BYTE" else _as_text(string)
        if abs(start) > len(units) or length < 0:
            raise Unsupported(f"position {start} or length {length} is outside {string!r:.40}")
        piece = units[start:][:length]
        return piece if isinstance(piece, bytes) else piece.encode()

    return _each(part, x, starts, lengths)


@shape_rule("StringSplit", "StringSplitV2")
def _pieces_shapes(x: Value, separator: Value) -> list[Shape]:
    count = Dim()
    return [(count, 2), (count,), (2,)]


def _as_sparse(rows: list[list[bytes]]) -> list[Array]:
    indices = [(row, column) for row, pieces in enumerate(rows) for column in range(len(pieces))]
    values = np.array([piece for pieces in rows for piece in pieces], object)
    return [np.reshape(indices, (-1, 2)), values, np.array([len(rows), max(map(len, rows), default=0)])]


@kernel("StringSplitV2")
def _split(x: Array, separator: Array, *, maxsplit: int = -1) -> list[Array]:
    limit = maxsplit if maxsplit > 0 else -1
    rows = [string.split(separator.item() or None, limit) for string in x]
    # When it splits at white space exactly `maxsplit` times, TensorFlow keeps the remainder even if it is empty.
    for row in rows:
        if not separator.item() and len(row) == limit:
            row.append(b"")
    return _as_sparse(rows)


@kernel("StringSplit")
def _split_at_any(x: Array, delimiters: Array, *, skip_empty: bool = True) -> list[Array]:
    """Without delimiters, each byte is a piece."""
    pattern = b"[%s]" % re.escape(delimiters.item())

    def pieces(string: bytes) -> list[bytes]:
        if not delimiters.item() or not string:
            return [bytes([byte]) for byte in string]
        return [piece for piece in re.split(pattern, string) if piece or not skip_empty]

    return _as_sparse(list(map(pieces, x)))
