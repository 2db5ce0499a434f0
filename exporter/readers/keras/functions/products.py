"""Products of matrices and of tensors."""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    axis_of,
    per_axis,
    squeeze,
)
from tflite_exporter.readers.keras.promotion import alike
from tflite_exporter.readers.keras.signatures import function, not_understood
from tflite_exporter.readers.keras.values import Axes, Operand, listed
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Value


@function("tf.matmul tf.linalg.matmul")
def _matmul(
    call: LayerCall,
    a: Operand,
    b: Operand,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Value:
    a, b = alike(call, [a, b])
    if a.dtype.is_complex:
        raise not_understood("a product of complex matrices")
    return call.tf.BatchMatMulV2(a, b, adj_x=bool(transpose_a or adjoint_a), adj_y=bool(transpose_b or adjoint_b))


def _accumulated(call: LayerCall, operands: Sequence[Value]) -> list[Value]:
    """Keras 3 sums products of int8 matrices in int32."""
    is_int8 = len(operands) == 2 and all(x.dtype is dtypes.INT8 and x.rank > 1 for x in operands)
    return [call.b.cast(x, dtypes.INT32) for x in operands] if is_int8 else alike(call, operands)


@function("ops.matmul")
def _keras_matmul(call: LayerCall, x1: Value, x2: Value) -> Value:
    a, b = _accumulated(call, [x1, x2])
    if b.rank == 1:
        return _dot(call, a, b)
    return squeeze(call, _matmul(call, call.tf.ExpandDims(a, 0), b), -2) if a.rank == 1 else _matmul(call, a, b)


@function("tf.einsum tf.linalg.einsum")
def _einsum(call: LayerCall, equation: str, a: Operand, b: Operand | None = None) -> Value:
    if "->" not in equation:
        raise not_understood(f"the equation {equation!r}")
    return call.tf.Einsum(*alike(call, [a] if b is None else [a, b]), equation=equation.replace(" ", ""))


@function("ops.einsum")
def _keras_einsum(call: LayerCall, subscripts: str, a: Value, b: Value | None = None) -> Value:
    return _einsum(call, subscripts, *_accumulated(call, [a] if b is None else [a, b]))


def _contracted(call: LayerCall, a: Value, b: Value, pairs: Sequence[Sequence[int]], batch_axes: int = 0) -> Value:
    """Sum over each pair of an axis of `a` and one of `b`. The first `batch_axes` are shared."""
    left, right = list("abcdefghijkl"[: a.rank]), list("mnopqrstuvwx"[: b.rank])
    right[:batch_axes] = left[:batch_axes]
    for a_axis, b_axis in pairs:
        right[axis_of(b_axis, b.rank)] = left[axis_of(a_axis, a.rank)]
    free = left[:batch_axes] + [letter for letter in left + right if (letter in left) != (letter in right)]
    return _einsum(call, f"{''.join(left)},{''.join(right)}->{''.join(free)}", a, b)


@function("tf.tensordot tf.linalg.tensordot", "ops.tensordot(x1, x2, axes)")
def _tensordot(call: LayerCall, a: Value, b: Value, axes: int | list[Axes] = 2) -> Value:
    a, b = alike(call, [a, b])
    if isinstance(axes, int) and not 0 <= axes <= min(a.rank, b.rank):
        raise InvalidNode(f"its operands do not have {axes} axes")
    sides = [range(-axes, 0), range(axes)] if isinstance(axes, int) else map(listed, axes)
    return _contracted(call, a, b, list(zip(*sides, strict=True)))


@function("K.dot(x, y)", "ops.dot(x1, x2)")
def _dot(call: LayerCall, a: Value, b: Value) -> Value:
    a, b = alike(call, [a, b])
    return _contracted(call, a, b, [(-1, max(b.rank - 2, 0))]) if a.rank and b.rank else call.tf.Mul(a, b)


@function("K.batch_dot")
def batch_dot(call: LayerCall, x: Value, y: Value, axes: Axes | None = None) -> Value:
    axes = [x.rank - 1, max(y.rank - 2, 1)] if axes is None else axes
    pair = list(map(axis_of, per_axis(axes, 2, least=-max(x.rank, y.rank)), (x.rank, y.rank)))
    if 0 in pair:
        raise InvalidNode("it cannot sum over the batch axis")
    if x.rank == y.rank == 2:
        return call.tf.Sum(call.tf.Mul(*alike(call, [x, y])), [1], keep_dims=True)
    if call.release.is_early and max(x.rank, y.rank) > 3:
        call.warn_of_change("a batched dot product keeps all other axes of both operands")
    return _contracted(call, x, y, [pair], batch_axes=1)
