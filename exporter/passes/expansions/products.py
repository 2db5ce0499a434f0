"""Matrix products in the forms that the GPU delegate computes correctly."""

from __future__ import annotations

import math

import numpy as np

from tflite_exporter.graph.rewrite import Replacement, Rules
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.matching import reshaped, sizes
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Lowerer)


@RULES.on("tfl.BATCH_MATMUL")
def _matmul_without_adjoints(b: Lowerer, node: Node) -> Replacement:
    """The result is dense layers if one operand is constant, and otherwise a product of two equal batches."""
    flags = (node.attrs["adj_x"], node.attrs["adj_y"])
    x, y = (_transposed(b, value) if flag else value for value, flag in zip(node.inputs, flags, strict=True))
    batch = sizes(node.output)[:-2]
    if y.constant is not None:
        product = _times_constant(b, x, y, batch)
    elif x.constant is not None:
        product = _transposed(b, _times_constant(b, _transposed(b, y), _transposed(b, x), batch))
    else:
        product = b.tf.BatchMatMulV2(_stack(b, x, batch), _stack(b, y, batch))
    return reshaped(b, product, node.output)


def _transposed(b: Lowerer, x: Value) -> Value:
    return b.tf.Transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


def _stack(b: Lowerer, x: Value, batch: list[int]) -> Value:
    """The matrices of a broadcast operand, along one axis."""
    matrix = sizes(x)[-2:]
    return b.tf.Reshape(b.tf.BroadcastTo(x, [*batch, *matrix]), [math.prod(batch), *matrix])


def _times_constant(b: Lowerer, x: Value, constant: Value, batch: list[int]) -> Value:
    """One dense layer for each matrix of the constant."""
    depth, units = sizes(constant)[-2:]
    shared = math.prod(sizes(constant)[:-2]) == 1
    matrices = constant.array if shared else np.broadcast_to(constant.array, [*batch, depth, units])
    weights = matrices.reshape(-1, depth, units)
    rows = b.tf.Reshape(_stack(b, x, batch), [-1, depth])
    parts = [rows] if shared else b.op("Split", 0, rows, num_split=len(weights))
    products = [b.tf.MatMul(part, matrix) for part, matrix in zip(parts, weights, strict=True)]
    return b.tf.Reshape(b.tf.ConcatV2(*products, 0), [math.prod(batch), -1, units])
