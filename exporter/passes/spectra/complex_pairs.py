"""Carries a complex tensor as two real ones, until only its parts or its magnitude are read."""

from __future__ import annotations

import numpy as np

from tflite_exporter.graph.rewrite import Replacement, Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.tf.math.complex_parts import by_parts, split
from tflite_exporter.passes.matching import sizes
from tflite_exporter.schema.ir.dtypes import COMPLEX64, FLOAT32
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Builder)
# Operators that treat both parts alike.
_PART_BY_PART = (
    *("ConcatV2", "ExpandDims", "GatherV2", "Mean", "MirrorPad", "Pack", "Pad", "Reshape", "ReverseV2", "Slice"),
    *("Split", "SplitV", "Squeeze", "StridedSlice", "Sum", "Tile", "Transpose", "Unpack"),
)


def _is_pair(z: Value) -> bool:
    """Whether the real and imaginary parts of `z` exist as real tensors."""
    cast = z.made_by("tf.Cast")
    from_real = z.made_by("tf.Complex") or (cast and not cast.inputs[0].dtype.is_complex)
    return z.dtype is COMPLEX64 and bool(from_real or z.constant)


def _parts(b: Builder, z: Value) -> list[Value]:
    if pair := z.made_by("tf.Complex"):
        return [b.tf.BroadcastTo(part, sizes(z)) for part in pair.inputs]
    return [part or b.constant(np.zeros(sizes(z)), FLOAT32) for part in split(b, z)]


@RULES.on(*(f"tf.{name}" for name in _PART_BY_PART))
def move_parts(b: Builder, node: Node) -> Replacement:
    data = [z for z in node.inputs if z.dtype.is_complex]
    if not data or not all(map(_is_pair, data)):
        return None
    attrs = {name: FLOAT32 if attr is COMPLEX64 else attr for name, attr in node.attrs.items()}
    operands = [_parts(b, x) if x.dtype.is_complex else [x, x] for x in node.inputs]
    reals, imaginaries = (b.op(node.op, *inputs, **attrs) for inputs in zip(*operands, strict=True))
    return list(map(b.tf.Complex, reals, imaginaries))


@RULES.on("tf.Mul")
def multiply_parts(b: Builder, node: Node) -> Replacement:
    return by_parts(b, "Mul", *node.inputs)


@RULES.on("tf.Real", "tf.Imag", "tf.Cast")
def pick_part(b: Builder, node: Node) -> Replacement:
    if not _is_pair(node.inputs[0]) or node.output.dtype is not FLOAT32:
        return None
    real, imaginary = _parts(b, node.inputs[0])
    return imaginary if node.op == "tf.Imag" else real


@RULES.on("tf.ComplexAbs")
def magnitude_of_parts(b: Builder, node: Node) -> Replacement:
    z = node.inputs[0]
    return b.tf.Sqrt(b.tf.AddV2(*map(b.tf.Square, _parts(b, z)))) if _is_pair(z) else None
