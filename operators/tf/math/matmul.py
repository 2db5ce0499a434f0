"""Matrix products."""

from __future__ import annotations

import itertools
import math

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, Product, Weights, both, declare, option, typed
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import ALL_INPUTS, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.declarations import BY_WIDTH, HYBRID, QUANTIZED, has_channel_scales, layer
from tflite_exporter.operators.support.precision import accumulator, widened
from tflite_exporter.operators.support.windows import ranked_shape
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Shape, broadcast, product, unify
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT4, INT8, INT16, Array, DType
from tflite_exporter.schema.ir.graph import Value

_MAX_RANK = 5

declare(
    layer(
        "FULLY_CONNECTED",
        "FullyConnectedOptions",
        Weights(1, 2, 0, Product.DENSE),
        (13, typed(INT16, INT4, INT16)),
        # Under an earlier version, release 2.14 would load it and compute garbage.
        (12, typed(FLOAT32, INT4, FLOAT32)),
        (12, both(HYBRID, has_channel_scales(0))),
        (11, typed(INT16, INT8, INT16)),
        (7, typed(INT16, INT16, INT16)),
        (5, option("keep_num_dims")),
        (4, typed(INT8, INT8, INT8)),
        (10, typed(INT8, INT4, INT8)),
        (9, both(HYBRID, option("asymmetric_quantize_inputs"))),
        (3, HYBRID),
        min_inputs=3,
        quantized=QUANTIZED,
    ),
    Builtin(
        "BATCH_MATMUL",
        "BatchMatMulOptions",
        types=(FLOAT32,),
        data=ALL_INPUTS,
        max_rank=_MAX_RANK,
        versions=[*BY_WIDTH, (4, both(HYBRID, option("asymmetric_quantize_inputs")))],
        quantized=QUANTIZED,
        weights=Weights(1, None, None),
    ),
)


@kernel("MatMul", "SparseMatMul")
def _matmul(x: Array, y: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    if x.ndim != 2 or y.ndim != 2:
        raise InvalidNode("its inputs must be matrices")
    result: Array = widened(x.T if transpose_a else x) @ widened(y.T if transpose_b else y)
    return result


@kernel("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _batch_matmul(x: Array, y: Array, *, Tout: DType | None = None, adj_x: bool = False, adj_y: bool = False) -> Array:
    if Tout is not None:
        x, y = x.astype(Tout.numpy, copy=False), y.astype(Tout.numpy, copy=False)
    if x.ndim < 2 or y.ndim < 2:
        raise InvalidNode("its inputs must have at least 2 dimensions")
    x = widened(x).swapaxes(-1, -2).conj() if adj_x else widened(x)
    y = widened(y).swapaxes(-1, -2).conj() if adj_y else widened(y)
    # One large product is faster than many small ones.
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1]) if y.ndim == 2 else x
    result: Array = rows @ y
    return result.reshape(*x.shape[:-1], y.shape[1]) if y.ndim == 2 else result


def _product_shape(x: Shape, y: Shape, flip_x: bool, flip_y: bool) -> Shape:
    if len(x) < 2 or len(y) < 2:
        raise InvalidNode("its inputs must have at least 2 dimensions")
    rows, inner_x = x[:-3:-1] if flip_x else x[-2:]
    inner_y, columns = y[:-3:-1] if flip_y else y[-2:]
    unify(inner_x, inner_y, "the inner dimensions")
    return (*broadcast(x[:-2], y[:-2]), rows, columns)


@shape_rule("MatMul")
def _matmul_shape(x: Value, y: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Shape:
    return _product_shape(ranked_shape(x, 2), ranked_shape(y, 2), transpose_a, transpose_b)


@shape_rule("BatchMatMulV2")
def _batch_matmul_shape(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Shape:
    return _product_shape(x.dims, y.dims, adj_x, adj_y)


@decomposition("SparseMatMul")
def _dense_matmul(b: Builder, x: Value, y: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return b.tf.MatMul(b.cast(x, FLOAT32), b.cast(y, FLOAT32), transpose_a=transpose_a, transpose_b=transpose_b)


@decomposition("BatchMatMul", "BatchMatMulV3")
def _batch_matmul_v2(
    b: Builder, x: Value, y: Value, *, Tout: DType | None = None, adj_x: bool = False, adj_y: bool = False
) -> Value:
    dtype = Tout or x.dtype
    return b.tf.BatchMatMulV2(b.cast(x, dtype), b.cast(y, dtype), adj_x=adj_x, adj_y=adj_y)


@lowering("MatMul")
def _lower_matmul(b: Lowerer, x: Value, y: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    return _multiply(b, x, y, transpose_a, transpose_b)


@lowering("BatchMatMulV2")
def _lower_batch_matmul(b: Lowerer, x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    if x.dtype.is_complex:
        x, y = b.tf.Conj(x) if adj_x else x, b.tf.Conj(y) if adj_y else y
    return _multiply(b, x, y, adj_x, adj_y)


def _multiply(b: Lowerer, x: Value, y: Value, flip_x: bool, flip_y: bool) -> Value:
    shape = b.expected[0].shape
    if shape is not None and 0 in (*(x.shape or ()), *(y.shape or ())):
        return b.tf.Fill(list(shape), b.constant(0, x.dtype))
    if x.dtype.is_complex:
        parts = [(b.tf.Real(z), b.tf.Imag(z)) for z in (x, y)]
        rr, ri, ir, ii = (b.tf.BatchMatMulV2(*pair, adj_x=flip_x, adj_y=flip_y) for pair in itertools.product(*parts))
        return b.tf.Complex(b.tf.Sub(rr, ii), b.tf.AddV2(ri, ir))
    if accumulator(x.dtype) is not FLOAT32:
        rows, columns = _flipped(b, x) if flip_x else x, _flipped(b, y) if flip_y else y
        return b.tf.Sum(b.tf.Mul(b.tf.ExpandDims(rows, -1), b.tf.ExpandDims(columns, -3)), [-2])
    if shape is not None and len(shape) > _MAX_RANK:
        x, y = (_one_batch(b, operand, shape[:-2]) for operand in (x, y))
        return b.tf.Reshape(b.tf.BatchMatMulV2(x, y, adj_x=flip_x, adj_y=flip_y), list(shape))
    if y.constant is None or product(y.dims[:-2]) != 1 or y.rank > (2 if x.shape is None else x.rank):
        return b.builtin("BATCH_MATMUL", x, y, adj_x=flip_x, adj_y=flip_y)
    weights = b.cast(b.tf.Reshape(y, y.dims[-2:]) if y.rank > 2 else y, FLOAT32)
    x, weights = _flipped(b, x) if flip_x else x, weights if flip_y else _flipped(b, weights)
    return b.builtin("FULLY_CONNECTED", x, weights, keep_num_dims=shape is None or len(shape) > 2)


def _flipped(b: Builder, x: Value) -> Value:
    return b.tf.Transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


def _one_batch(b: Builder, x: Value, batch: Shape) -> Value:
    matrix = x.dims[-2:]
    if product(x.dims[:-2]) == 1:
        return b.tf.Reshape(x, list(matrix))
    if product(x.dims[:-2]) != product(batch):
        x = b.tf.BroadcastTo(x, [*batch, *matrix])
    return b.tf.Reshape(x, [product(batch), *matrix])
