"""Cross products, and inverses, solutions and determinants of small matrices."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel, shape_rule
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.shapes import same_shape
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Shape, may_equal, product
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32, Array
from tflite_exporter.schema.ir.graph import Value

# Elimination is unrolled, at some twenty operators a row.
_MAX_ROWS = 16

shape_rule("Cross", "MatrixInverse")(same_shape)


@kernel("Cross")
def _cross(x: Array, y: Array) -> Array:
    return np.cross(widened(x), widened(y))


@decomposition("Cross")
def _decompose_cross(b: Builder, x: Value, y: Value) -> Value:
    if not x.rank or not may_equal(x.dims[-1], 3):
        raise InvalidNode("its vectors must have 3 elements")

    def rotated(vectors: Value) -> Value:
        return b.tf.GatherV2(vectors, [1, 2, 0], x.rank - 1)

    return rotated(b.tf.Sub(b.tf.Mul(x, rotated(y)), b.tf.Mul(rotated(x), y)))


@kernel("MatrixInverse", "MatrixSolve")
def _solve(matrix: Array, right: Array | None = None, *, adjoint: bool = False) -> Array:
    matrix = widened(matrix.swapaxes(-1, -2).conj() if adjoint else matrix)
    try:
        return np.linalg.inv(matrix) if right is None else np.linalg.solve(matrix, widened(right))
    except np.linalg.LinAlgError as error:
        raise InvalidNode("its matrix has no inverse") from error


@kernel("MatrixDeterminant")
def _determinant(matrix: Array) -> Array:
    return np.asarray(np.linalg.det(widened(matrix)))


@shape_rule("MatrixSolve")
def _solution_shape(matrix: Value, right: Value) -> Shape:
    return right.dims


@shape_rule("MatrixDeterminant")
def _determinant_shape(matrix: Value) -> Shape:
    return matrix.dims[:-2]


def _row_count(matrix: Value) -> int:
    if matrix.rank < 2 or not may_equal(*matrix.dims[-2:]):
        raise InvalidNode("its matrices must be square")
    if matrix.dtype is not FLOAT32 or not 0 < int(matrix.dims[-1]) <= _MAX_ROWS:
        raise Unsupported(f"only float32 matrices of 1 to {_MAX_ROWS} rows convert")
    return int(matrix.dims[-1])


def _eliminate(b: Builder, system: Value, count: int) -> tuple[Value, Value]:
    """Gauss-Jordan with partial pivoting: the solved columns that follow the matrix, and the determinant."""
    tf, batch = b.tf, system.dims[:-2]
    rest = tf.Reshape(system, [product(batch), count, system.dims[-1]])
    rows, determinant = np.arange(count, dtype=np.int32), b.constant(1.0)
    for step in range(count):
        sizes = tf.Abs(tf.GatherV2(rest, step, 2))
        best = tf.ExpandDims(tf.ArgMax(tf.SelectV2(rows >= step, sizes, -1), 1, output_type=INT32), 1)
        order = tf.SelectV2(rows == step, best, tf.SelectV2(tf.Equal(best, rows), step, rows))
        rest = tf.GatherV2(rest, order, 1, batch_dims=1)
        column = tf.GatherV2(rest, [step], 2)
        pivot = tf.GatherV2(column, [step], 1)
        row = tf.DivNoNan(tf.GatherV2(rest, [step], 1), pivot)
        rest = tf.SelectV2((rows == step)[:, None], row, tf.Sub(rest, tf.Mul(column, row)))
        sign = tf.SelectV2(tf.Equal(best, step), 1.0, -1.0)
        determinant = tf.Mul(tf.Mul(tf.Reshape(pivot, [-1, 1]), sign), determinant)
    solved = tf.Reshape(tf.Slice(rest, [0, 0, count], [-1, -1, -1]), [*batch, count, system.dims[-1] - count])
    return solved, tf.Reshape(determinant, list(batch))


@decomposition("MatrixInverse", "MatrixSolve")
def _decompose_solve(b: Builder, matrix: Value, right: Value | None = None, *, adjoint: bool = False) -> Value:
    count, last = _row_count(matrix), matrix.rank - 1
    matrix = b.tf.Transpose(matrix, [*range(last - 1), last, last - 1]) if adjoint else matrix
    right = right or b.tf.BroadcastTo(np.eye(count, dtype=np.float32), list(matrix.dims))
    return _eliminate(b, b.tf.ConcatV2(matrix, right, last), count)[0]


@decomposition("MatrixDeterminant")
def _decompose_determinant(b: Builder, matrix: Value) -> Value:
    return _eliminate(b, matrix, _row_count(matrix))[1]
