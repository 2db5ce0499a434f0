"""Running sums and products."""

from __future__ import annotations

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import FIRST_INPUT, axes_rule, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.broadcasting import in_float32
from tflite_exporter.operators.support.declarations import WIDE_NUMBERS
from tflite_exporter.operators.support.permuting import along_axis
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.shapes import normal_axis, same_shape
from tflite_exporter.schema.ir.dtypes import INT32, Array
from tflite_exporter.schema.ir.graph import Value

declare(Builtin("CUMSUM", "CumsumOptions", WIDE_NUMBERS))


def _scan(name: str, function: np.ufunc) -> None:
    shape_rule(name)(same_shape)
    axes_rule(name)(along_axis(1))

    @kernel(name, symbolic=FIRST_INPUT)
    def compute(x: Array, axis: Array, *, exclusive: bool = False, reverse: bool = False) -> Array:
        index, step = normal_axis(axis.item(), x.ndim), -1 if reverse else 1
        rows = function.accumulate(np.moveaxis(widened(x), index, 0)[::step])
        if exclusive:
            rows = np.concatenate([np.full_like(rows[:1], function.identity), rows[:-1]])
        return np.moveaxis(rows[::step], 0, index)


_scan("Cumsum", np.add)
_scan("Cumprod", np.multiply)


@lowering("Cumsum")
def _lower_cumsum(b: Lowerer, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return b.builtin("CUMSUM", x, b.cast(axis, INT32), exclusive=exclusive, reverse=reverse)


@decomposition("Cumprod")
def _product_in_a_loop(
    b: Builder, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False
) -> Value | None:
    """Integers must stay exact, so along an axis of unknown length a loop does the steps of `_product_by_doubling`."""
    if x.dtype.is_float or axis.constant is None or x.shape is None:
        return None
    index = normal_axis(axis.item(), x.rank)
    if isinstance(x.dims[index], int):
        return None

    def shifted(b: Builder, value: Value, distance: Value) -> Value:
        tf, length = b.tf, b.value(value.dims[index])
        sources = (tf.AddV2 if reverse else tf.Sub)(tf.Range(0, length, 1), distance)
        inside = tf.Minimum(tf.Maximum(sources, 0), tf.Sub(length, 1))
        is_inside = tf.Reshape(tf.Equal(inside, sources), [-1, *[1] * (x.rank - 1 - index)])
        return tf.SelectV2(is_inside, tf.GatherV2(value, inside, index), 1)

    one = b.constant(1)
    start = [one, b.value(x.dims[index]), shifted(b, x, one) if exclusive else x]
    cond, body = (b.child(name, [value.type for value in start]) for name in ("more_factors", "double_factors"))
    cond.graph.outputs = [cond.tf.Less(*cond.graph.inputs[:2])]
    distance, length, products = body.graph.inputs
    body.graph.outputs = [body.tf.Mul(distance, 2), length, body.tf.Mul(products, shifted(body, products, distance))]
    return b.op("While", *start, cond=cond.graph, body=body.graph)[2]


@lowering("Cumprod")
def _lower_cumprod(b: Lowerer, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    def by_logarithms(b: Lowerer, x: Value) -> Value:
        logarithm, negatives = (
            b.tf.Cumsum(terms, axis, exclusive=exclusive, reverse=reverse)
            for terms in (b.tf.Log(b.tf.Abs(x)), b.cast(b.tf.Less(x, 0), INT32))
        )
        size = b.tf.Exp(logarithm)
        return b.tf.SelectV2(b.tf.Equal(b.tf.FloorMod(negatives, 2), 0), size, b.tf.Neg(size))

    known = axis.constant is not None and x.shape is not None
    if x.dtype.is_float and not (known and isinstance(x.dims[normal_axis(axis.item(), x.rank)], int)):
        return in_float32(b, by_logarithms, x)
    return _product_by_doubling(b, x, normal_axis(axis.item(), x.rank), exclusive, reverse)


def _product_by_doubling(b: Lowerer, x: Value, axis: int, exclusive: bool, reverse: bool) -> Value:
    """Each step doubles the number of factors that an element holds."""
    length = int(x.dims[axis])

    def shifted(value: Value, distance: int) -> Value:
        begin, size, paddings = [0] * x.rank, [-1] * x.rank, [[0, 0]] * x.rank
        begin[axis], size[axis] = distance * reverse, length
        paddings[axis] = [0, distance] if reverse else [distance, 0]
        return b.tf.Slice(b.tf.PadV2(value, paddings, 1), begin, size)

    result = shifted(x, 1) if exclusive else x
    for step in range(max(length - 1, 0).bit_length()):
        result = b.tf.Mul(result, shifted(result, 2**step))
    return result
