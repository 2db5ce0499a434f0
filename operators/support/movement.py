"""Helpers for operators that only copy elements. They work around the types and ranks that the kernels lack."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, Condition, Scale, builtin_named
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import FIRST_INPUT
from tflite_exporter.operators.support.declarations import QUANTIZED
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir import dtypes as t
from tflite_exporter.schema.ir.dims import Dim
from tflite_exporter.schema.ir.dtypes import Array, DType
from tflite_exporter.schema.ir.graph import TensorType, Value

# Above this rank, XNNPACK still takes over some operators, and then fails.
MAX_DELEGATED_RANK = 6
# For SLICE and STRIDED_SLICE.
MAX_SLICE_RANK = 5
MAX_INT32 = 2**31 - 1
NUMBERS = (t.FLOAT32, t.INT8, t.UINT8, t.INT16, t.INT32, t.INT64)
# For each type that few kernels take, an integer type of the same width.
_SAME_BITS = {t.FLOAT64: t.INT64, t.COMPLEX64: t.INT64, t.UINT64: t.INT64, t.UINT32: t.INT32}


def mover(
    name: str,
    options: str,
    types: Sequence[DType],
    versions: Sequence[tuple[int, Condition]] = (),
    data: slice = FIRST_INPUT,
    **facts: Any,
) -> Builtin:
    """Describe a builtin that copies elements, so that quantized ones keep their scale."""
    quantized = tuple(dtype for dtype in QUANTIZED if dtype in types or not types)
    copying = Builtin(name, options, types, data, selects=True, versions=versions, quantized=quantized)
    return copying._replace(scale=Scale.SHARED, **facts)


def move_all(b: Lowerer, name: str, *inputs: Any, **options: Any) -> list[Value]:
    """Build a builtin that was declared with `mover`, and return all of its outputs.

    Data of a type in `_SAME_BITS` that the builtin lacks is bitcast to integers and back.
    """
    declared = builtin_named(name)
    outputs = b.expected
    dtype = outputs[0].dtype
    carrier = _SAME_BITS.get(dtype)
    if carrier is None or not declared.types or dtype in declared.types:
        return b.builtin_outputs(name, *inputs, **options)
    carried = list(inputs)
    carried[declared.data] = [b.tf.Bitcast(value, type=carrier) for value in inputs[declared.data]]
    results = b.builtin_outputs(name, *carried, like=[TensorType(carrier, out.shape) for out in outputs], **options)
    return [b.tf.Bitcast(result, type=dtype) for result in results]


def move(b: Lowerer, name: str, *inputs: Any, **options: Any) -> Value:
    """`move_all` for a builtin with one output."""
    return move_all(b, name, *inputs, **options)[0]


def move_by_position(b: Builder, x: Value, rearrange: Callable[[Value], Value]) -> Value:
    """Apply `rearrange` to the flat indices of `x`, and gather the elements at the resulting indices.

    This is for strings, which few kernels take, but which GATHER can pick from a vector.
    """
    positions = b.tf.Reshape(b.tf.Range(0, b.tf.Size(x), 1), b.tf.Shape(x))
    return b.tf.GatherV2(b.tf.Reshape(x, [-1]), rearrange(positions), 0)


def as_int32(b: Builder, indices: Value) -> Value:
    """Sizes and positions, which many kernels take only as int32."""
    if indices.constant is not None and indices.dtype is not t.INT32:
        return b.constant(np.clip(indices.array.astype(np.int64), -MAX_INT32, MAX_INT32), t.INT32)
    return b.cast(indices, t.INT32)


def clamped_to_int32(b: Builder, indices: Value) -> Value:
    """As `as_int32`, for positions that may lie far outside a tensor, where a plain cast could bring them inside."""
    if indices.dtype is t.INT64 and indices.constant is None and not _fits_int32(indices):
        indices = b.tf.Maximum(b.tf.Minimum(indices, MAX_INT32), -MAX_INT32)
    return as_int32(b, indices)


def _fits_int32(indices: Value) -> bool:
    if (known := indices.known_elements()) is not None:
        return all(not item.opaque if isinstance(item, Dim) else abs(item) <= MAX_INT32 for item in known)
    cast = indices.made_by("tfl.CAST")
    return bool(indices.made_by("tfl.ARG_MAX", "tfl.ARG_MIN") or (cast and cast.inputs[0].dtype is t.INT32))


def zero_of(dtype: DType) -> Array:
    return t.as_array(b"" if dtype is t.STRING else 0, dtype)


def zeros(shape: Sequence[int], like: Array) -> Array:
    """An array of zeros with the type of `like`, or of empty strings. For NumPy kernels."""
    return np.full(shape, b"" if like.dtype.hasobject else 0, like.dtype)


def check_indices(indices: Array, limit: int | Array) -> None:
    """Reject indices outside [0, limit). Kernels need this, because NumPy counts a negative index from the end."""
    outside = (indices < 0) | (indices >= limit)
    if outside.any():
        raise InvalidNode(f"index {indices[outside].flat[0]} is not in [0, {limit})")
