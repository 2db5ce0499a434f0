"""Folds linear steps into the constant matrix before them.

A cosine transform is a Fourier transform, a slice, a complex factor and a real part. It becomes one small matrix.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tflite_exporter.graph.rewrite import Replacement, Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.tf.array.reshaping import RESHAPES
from tflite_exporter.operators.tf.array.strided_slicing import numpy_index
from tflite_exporter.passes.matching import sizes
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Builder)


def times(b: Builder, x: Value, matrix: Array) -> Value:
    """The product along the last axis."""
    if x.rank == 1:
        return b.tf.Reshape(times(b, b.tf.ExpandDims(x, 0), matrix), [-1])
    return b.tf.BatchMatMulV2(x, b.constant(matrix, FLOAT32))


def rows_of(x: Value) -> Value:
    """`x` before the reshapes that keep its last axis."""
    while (reshape := x.made_by(*RESHAPES)) and reshape.inputs[0].dims[-1:] == x.dims[-1:]:
        x = reshape.inputs[0]
    return x


class _Product(NamedTuple):
    x: Value
    matrix: Array

    def rebuilt(self, b: Builder, matrix: Array, like: Value) -> Value:
        return b.tf.Reshape(times(b, self.x, matrix), like.dims)


def _product(value: Value) -> _Product | None:
    """The product with a constant matrix that gives the rows of `value`, and that nothing else reads."""
    node = rows_of(value).only_from("tf.BatchMatMulV2") if len(value.uses) == 1 else None
    if node is None or value.dtype is not FLOAT32 or node.attrs.get("adj_x") or node.attrs.get("adj_y"):
        return None
    x, matrix = node.inputs
    return _Product(x, matrix.array) if matrix.rank == 2 else None


@RULES.on("tf.Slice", "tf.StridedSlice")
def pick_columns(b: Builder, node: Node) -> Replacement:
    x, *bounds = node.inputs
    if (product := _product(x)) is None:
        return None
    if node.op == "tf.Slice":
        index = tuple(slice(at, at + size) for at, size in zip(bounds[0].ints(), sizes(node.output), strict=True))
    else:
        index = numpy_index(bounds[0].array, bounds[1].array, bounds[2].array, node.attrs)
    positions = np.arange(math.prod(sizes(x))).reshape(-1, sizes(x)[-1])
    picked = positions.reshape(sizes(x))[index].reshape(-1)
    columns = picked[picked < sizes(x)[-1]]
    if not np.array_equal(picked, positions[:, columns].reshape(-1)):
        return None
    return product.rebuilt(b, product.matrix[:, columns], node.output)


@RULES.on("tf.Mul")
def scale_columns(b: Builder, node: Node) -> Replacement:
    x, factors = node.inputs
    product = _product(x)
    if product is None or x.shape != node.output.shape or math.prod(sizes(factors)[:-1]) != 1:
        return None
    scaled = product.matrix * factors.array.reshape(-1)
    return product.rebuilt(b, scaled, node.output) if np.isfinite(scaled).all() else None


@RULES.on("tf.AddV2", "tf.Sub")
def add_matrices(b: Builder, node: Node) -> Replacement:
    first, second = map(_product, node.inputs)
    if first is None or second is None or first.x is not second.x or node.inputs[0].shape != node.inputs[1].shape:
        return None
    combine = np.add if node.op == "tf.AddV2" else np.subtract
    return first.rebuilt(b, combine(first.matrix, second.matrix), node.output)
