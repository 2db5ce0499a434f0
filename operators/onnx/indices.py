"""ONNX's sizes and indices are int64, and may count from the end. TensorFlow's are int32, and may not."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.operators.onnx.tensor import Tensor, tensor, where
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, at_most, fit_int32, have_formulas
from tflite_exporter.schema.ir.dtypes import INT32, INT64
from tflite_exporter.schema.ir.graph import Value

# Each element of their result is copied from their first input.
_DATA_MOVEMENT = ("Reshape", "ExpandDims", "Squeeze", "Transpose", "Tile", "BroadcastTo", "StridedSlice", "GatherV2")
# Their result is not negative if their first input is not.
_SIGN_PRESERVING = tuple(f"tf.{name}" for name in (*_DATA_MOVEMENT, "Cast", "MaxPool"))
_NONNEGATIVE = ("tf.ArgMax", "tf.ArgMin", "tf.Where", "tf.Relu", "tf.Relu6", "tf.Shape", "tf.Size")
# Their result is not negative if no input is, provided that it does not overflow. Sizes do not.
_SIZE_ARITHMETIC = ("tf.AddV2", "tf.Mul", "tf.FloorDiv", "tf.Prod")
_MAX_STEPS = 32


def is_nonnegative(x: Tensor) -> bool:
    """Whether it is certain that no element of `x` is negative. Sizes and indices are assumed to fit into int32."""
    pending = [x.known]
    for _ in range(_MAX_STEPS):
        sources = _sign_sources(pending.pop())
        if sources is None:
            return False
        pending += sources
        if not pending:
            return True
    return False


def _sign_sources(value: Value) -> list[Value] | None:
    """The values that must be non-negative for `value` to be so: [] if it always is, None if that cannot be proved."""
    node = value.producer
    if value.constant is not None:
        return [] if np.all(value.array >= 0) else None
    if value.partial is not None and all(at_most(0, size) for size in value.partial.flat):
        return []
    if node is None or (node.op == "tf.Cast" and value.dtype.itemsize < 4):
        return None
    if node.op in _NONNEGATIVE or (node.op == "tf.TopKV2" and value is node.outputs[1]):
        return []
    if node.op == "tf.Range":
        return node.inputs[::2]
    if node.op in _SIZE_ARITHMETIC and value.partial is not None and have_formulas(value.partial.flat):
        return node.inputs
    return node.inputs[:1] if node.op in _SIGN_PRESERVING else None


def narrowed(x: Tensor) -> Tensor | None:
    """An int64 tensor as int32, if it is known to hold only int32 numbers or sizes. Otherwise None."""
    if x.dtype is not INT64:
        return None
    if x.is_constant:
        return x.cast(INT32) if np.array_equal(x.array, x.array.astype(np.int32)) else None
    widening = x.value.made_by("tf.Cast")
    if widening and widening.inputs[0].dtype is INT32:
        source = Tensor(widening.inputs[0])
        source.trace = x.trace
        return source
    return x.cast(INT32) if x.known.partial is not None and fit_int32(list(x.known.partial.flat)) else None


def as_indices(x: Tensor) -> Tensor:
    """Sizes or indices as int32. They fit in any model that TFLite can run."""
    if not x.dtype.is_integer:
        raise InvalidNode(f"{x.value.name!r} is {x.dtype}, but must hold integers")
    source = narrowed(x)
    if source is None and x.is_constant and x.dtype is INT64:
        raise InvalidNode(f"{x.value.name!r} holds a size or an index that is too large")
    return source or x.cast(INT32)


def nonnegative_indices(indices: Tensor, sizes: Any) -> Tensor:
    """int32 indices with negative ones wrapped around. `sizes` is the size of the axis, or one for each coordinate."""
    positions = as_indices(indices)
    if is_nonnegative(indices):
        return positions
    if positions.is_constant and isinstance(sizes, Dim) and positions.rank == 0:
        return tensor(sizes + positions.item())
    return where(positions < 0, positions + sizes, positions)
