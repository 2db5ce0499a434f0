"""ONNX's sizes and indices are int64, and may count from the end. TensorFlow's are int32, and may not."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.operators.onnx.tensor import Tensor, tensor, where
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, at_most
from tflite_exporter.schema.ir.dtypes import INT32, INT64

# Each element of their result is one of their first input.
_MOVERS = ("Reshape", "ExpandDims", "Squeeze", "Transpose", "Tile", "BroadcastTo", "StridedSlice", "GatherV2")
_SIGN_KEEPERS = tuple(f"tf.{name}" for name in (*_MOVERS, "Cast", "MaxPool"))
_NONNEGATIVE = ("tf.ArgMax", "tf.ArgMin", "tf.Where", "tf.Relu", "tf.Relu6", "tf.NonMaxSuppressionV4")
_MAX_STEPS = 16


def is_nonnegative(x: Tensor) -> bool:
    """Whether that is certain. A size or position is taken to fit into int32."""
    value = x.known
    for _ in range(_MAX_STEPS):
        if value.constant is not None:
            return bool(np.all(value.array >= 0))
        if value.partial is not None and all(at_most(0, size) for size in value.partial.flat):
            return True
        node = value.producer
        if node is None:
            break
        if node.op == "tf.Range":
            start, _, step = (bound.known_elements() if bound.dtype.is_integer else None for bound in node.inputs)
            return bool(start and step and at_most(0, start[0]) and at_most(0, step[0]))
        if node.op in _NONNEGATIVE or (node.op == "tf.TopKV2" and value is node.outputs[1]):
            return True
        if node.op not in _SIGN_KEEPERS or (node.op == "tf.Cast" and value.dtype.numpy.itemsize < 4):
            break
        value = node.inputs[0]
    return False


def narrowed(x: Tensor) -> Tensor | None:
    """An int64 tensor as int32, if that holds it for certain and costs no further cast."""
    if x.dtype is not INT64:
        return None
    if x.is_constant:
        return x.cast(INT32) if np.array_equal(x.array, x.array.astype(np.int32)) else None
    widening = x.value.made_by("tf.Cast")
    if widening and widening.inputs[0].dtype is INT32:
        source = Tensor(widening.inputs[0])
        source.trace = x.trace
        return source
    return None


def as_indices(x: Tensor) -> Tensor:
    """Sizes, or positions in a tensor, which are within int32 in any model that TFLite can run."""
    if not x.dtype.is_integer:
        raise InvalidNode(f"{x.value.name!r} is {x.dtype}, but must hold integers")
    source = narrowed(x)
    if source is None and x.is_constant and x.dtype is INT64:
        raise InvalidNode(f"{x.value.name!r} holds a size or an index that is too large")
    return source or x.cast(INT32)


def from_front(indices: Tensor, sizes: Any) -> Tensor:
    """int32 indices that are not negative. `sizes` is the size of the axis, or one for each coordinate."""
    positions = as_indices(indices)
    if is_nonnegative(indices):
        return positions
    if positions.is_constant and isinstance(sizes, Dim) and positions.rank == 0:
        return tensor(sizes + positions.item())
    return where(positions < 0, positions + sizes, positions)
