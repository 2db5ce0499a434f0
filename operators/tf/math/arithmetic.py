"""Elementwise arithmetic on two inputs that broadcast, and sums of several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate, repeat
from typing import Any

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, Scale, both, declare, is_quantized, negated, takes
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import ALL_INPUTS, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.broadcasting import broadcasting
from tflite_exporter.operators.support.declarations import ALL_INT16, INT8_IS_2, QUANTIZED, WIDE_NUMBERS, binary_builtin
from tflite_exporter.operators.support.permuting import elementwise
from tflite_exporter.operators.support.precision import widened
from tflite_exporter.operators.support.shapes import broadcast_shape
from tflite_exporter.operators.tf.math.complex_parts import by_parts
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Size, at_most
from tflite_exporter.schema.ir.dtypes import COMPLEX64, FLOAT32, INT8, INT16, INT32, INT64, UINT32, Array
from tflite_exporter.schema.ir.graph import Node, Value

_NEGATIVE_POWER = "an integer is raised to a negative power"


def binary(names: str, function: Callable[..., Any], symbolic: bool = False) -> None:
    """Register the kernel, shape rule and axes rule of elementwise binary operators. `names` is separated by spaces."""
    shape_rule(*names.split())(broadcast_shape)
    elementwise(*names.split())
    register = kernel(*names.split(), symbolic=ALL_INPUTS if symbolic else None)
    if isinstance(function, np.ufunc):
        register(lambda x, y, *, out=None: function(widened(x), widened(y), out=out))
    else:
        register(lambda x, y: function(widened(x), widened(y)))


def broadcasts_past_rank_4(node: Node) -> bool:
    x, y = (value.shape or () for value in node.inputs)
    return x != y and max(len(x), len(y)) > 4


def _rescales(node: Node) -> bool:
    x, y, output = (value.quantization.scales[0] if value.quantization else 0 for value in (*node.inputs, node.output))
    return bool(x and y and output) and x * y / output >= 1


_PLAIN_INT16 = both(takes(INT16), negated(is_quantized()))
_SCALED_INT16 = both(ALL_INT16, lambda node: not node.attrs["pot_scale_int16"])
_ADD_VERSIONS = [(5, _PLAIN_INT16), (4, takes(INT64)), (3, _SCALED_INT16), *INT8_IS_2]
_SUB_VERSIONS = [(5, _SCALED_INT16), (4, takes(INT64)), (3, broadcasts_past_rank_4), *INT8_IS_2]
_MUL_VERSIONS = [
    (7, _PLAIN_INT16),
    (7, takes(UINT32)),
    (6, takes(COMPLEX64)),
    (5, takes(INT64)),
    (4, takes(INT16)),
    (3, _rescales),
    *INT8_IS_2,
]
_EXTREMUM_VERSIONS = [(4, ALL_INT16), (3, broadcasts_past_rank_4), *INT8_IS_2]
_arithmetic = partial(binary_builtin, quantized=QUANTIZED, fuses_activation=True)
_picking = partial(binary_builtin, selects=True, quantized=QUANTIZED, scale=Scale.SHARED)
declare(
    _arithmetic("ADD", "AddOptions", (*WIDE_NUMBERS, INT16), *_ADD_VERSIONS),
    _arithmetic("SUB", "SubOptions", WIDE_NUMBERS, *_SUB_VERSIONS),
    _arithmetic("MUL", "MulOptions", (*WIDE_NUMBERS, INT16, UINT32, COMPLEX64), *_MUL_VERSIONS),
    _picking("MAXIMUM", "MaximumMinimumOptions", WIDE_NUMBERS, *_EXTREMUM_VERSIONS),
    _picking("MINIMUM", "MaximumMinimumOptions", WIDE_NUMBERS, *_EXTREMUM_VERSIONS),
    binary_builtin("POW", "PowOptions", (FLOAT32, INT32)),
    binary_builtin("SQUARED_DIFFERENCE", "SquaredDifferenceOptions", (FLOAT32, INT32), *INT8_IS_2, quantized=(INT8,)),
    Builtin("ADD_N", "AddNOptions", (FLOAT32, INT32), ALL_INPUTS),
)


def _power(x: Array, y: Array) -> Array:
    if y.dtype.kind == "i" and np.any(y < 0):
        raise InvalidNode(_NEGATIVE_POWER)
    if x.dtype == np.float32 and y.size == 1 and y.item() > 2 and float(y.item()).is_integer():
        # With AVX-512, NumPy takes forty times as long for a negative base, as in the cube in GELU.
        size = np.power(np.abs(x), y)
        return np.asarray(np.copysign(size, x) if y.item() % 2 else size)
    return np.asarray(np.power(x, y))


def _squared_difference(x: Array, y: Array) -> Array:
    difference = x - y
    return np.asarray(difference * (np.conj(difference) if x.dtype.kind == "c" else difference))


def _extremum(pick: Callable[[Array, Array], Array], sign: int) -> Callable[[Array, Array], Any]:
    """A kernel for Maximum (`sign` 1) or Minimum (-1) that also takes symbolic sizes, if their order is certain."""

    def pick_size(x: Size, y: Size) -> Size:
        for first, second in ((x, y), (y, x)):
            if at_most(0, (first - second) * sign):
                return first
        return Dim(opaque=True)

    return lambda x, y: np.frompyfunc(pick_size, 2, 1)(x, y) if x.dtype.hasobject else pick(x, y)


binary("Add AddV2", np.add, symbolic=True)
binary("Sub", np.subtract, symbolic=True)
binary("Mul", np.multiply, symbolic=True)
binary("Pow", _power)
binary("Maximum", _extremum(np.maximum, 1), symbolic=True)
binary("Minimum", _extremum(np.minimum, -1), symbolic=True)
binary("SquaredDifference", _squared_difference)
binary("MulNoNan", lambda x, y: np.where(y == 0, 0, x * y))
binary("Xlogy", lambda x, y: np.where(x == 0, 0, x * np.log(y)))
binary("Xlog1py", lambda x, y: np.where(x == 0, 0, x * np.log1p(y)))


def _constant_right(b: Builder, name: str, x: Value, y: Value) -> Value | None:
    """Swap the operands of a commutative operator if that puts the constant on the right."""
    return b.op(name, y, x)[0] if x.constant and not y.constant else None


def _zero_where_zero(b: Builder, factor: Value, product: Value) -> Value:
    return b.tf.SelectV2(b.tf.Equal(factor, 0), 0, product)


decomposition("Add")(lambda b, x, y: b.tf.AddV2(x, y))
decomposition("AddV2")(lambda b, x, y: by_parts(b, "AddV2", x, y) or _constant_right(b, "AddV2", x, y))
decomposition("Sub")(lambda b, x, y: by_parts(b, "Sub", x, y))
decomposition("Mul")(lambda b, x, y: by_parts(b, "Mul", x, y) or _constant_right(b, "Mul", x, y))
decomposition("Maximum")(lambda b, x, y: _constant_right(b, "Maximum", x, y))
decomposition("Minimum")(lambda b, x, y: _constant_right(b, "Minimum", x, y))
decomposition("SquaredDifference")(lambda b, x, y: _constant_right(b, "SquaredDifference", x, y))
decomposition("MulNoNan")(lambda b, x, y: _zero_where_zero(b, y, b.tf.Mul(x, y)))
decomposition("Xlogy")(lambda b, x, y: _zero_where_zero(b, x, b.tf.Mul(x, b.tf.Log(y))))
decomposition("Xlog1py")(lambda b, x, y: _zero_where_zero(b, x, b.tf.Mul(x, b.tf.Log1p(y))))

lowering("AddV2")(lambda b, x, y: broadcasting(b, "ADD", x, y, portable_rank=6))
lowering("Sub")(lambda b, x, y: broadcasting(b, "SUB", x, y, portable_rank=5))
lowering("Mul")(lambda b, x, y: broadcasting(b, "MUL", x, y, portable_rank=6))
lowering("Maximum")(lambda b, x, y: broadcasting(b, "MAXIMUM", x, y, portable_rank=5))
lowering("Minimum")(lambda b, x, y: broadcasting(b, "MINIMUM", x, y, portable_rank=5))


@lowering("Pow")
def _lower_power(b: Lowerer, x: Value, y: Value) -> Value:
    """POW computes integers in floats, which do not wrap around as in TensorFlow. So integers use repeated squaring."""
    if not x.dtype.is_integer:
        return broadcasting(b, "POW", x, y)
    largest = int(y.array.max(initial=1)) if y.constant else np.iinfo(y.dtype.numpy).max
    if y.constant and np.any(y.array < 0):
        raise InvalidNode(_NEGATIVE_POWER)
    squares = list(accumulate(range(largest.bit_length() - 1), lambda last, _: b.tf.Mul(last, last), initial=x))
    if y.constant and y.is_all(largest) and (y.shape == () or x.shape == b.expected[0].shape is not None):
        return reduce(b.tf.Mul, (square for bit, square in enumerate(squares) if largest >> bit & 1))
    return _product_by_bits(b, squares, y)


def _product_by_bits(b: Lowerer, factors: Sequence[Value], bits: Value) -> Value:
    """The product of those factors whose bit is set."""
    tf, largest = b.tf, np.iinfo(bits.dtype.numpy).max
    weights = [1 << bit for bit in range(len(factors))]
    # The last modulus may not fit the type, so it is reduced by one. That misreads the top bit only of the largest
    # exponent, and there the last factor makes no difference to the wrapped result.
    moduli = [min(2 * weight, largest) for weight in weights]

    def chosen(factor: Value, bits: Value, modulus: Any, weight: Any) -> Value:
        return tf.SelectV2(tf.GreaterEqual(tf.FloorMod(bits, modulus), weight), factor, 1)

    if b.expected[0].shape is None or len(factors) == 1:
        return reduce(tf.Mul, map(chosen, factors, repeat(bits), moduli, weights))
    return tf.Prod(chosen(tf.Pack(*factors, axis=-1), tf.ExpandDims(bits, -1), moduli, weights), -1)


@lowering("SquaredDifference")
def _lower_squared_difference(b: Lowerer, x: Value, y: Value) -> Value:
    if x.dtype is INT64:
        return b.tf.Square(b.tf.Sub(x, y))
    if x.dtype.is_complex:
        difference = b.tf.Sub(x, y)
        return b.tf.Mul(difference, b.tf.Conj(difference))
    return broadcasting(b, "SQUARED_DIFFERENCE", x, y)


shape_rule("AddN", "AccumulateNV2")(broadcast_shape)
elementwise("AddN")


@kernel("AddN", "AccumulateNV2", symbolic=ALL_INPUTS)
def _add_n(*inputs: Array) -> Array:
    if any(x.shape != inputs[0].shape for x in inputs):
        raise InvalidNode("its inputs must all have the same shape")
    return reduce(np.add, map(widened, inputs))


@decomposition("AddN", "AccumulateNV2")
def _chain_of_adds(b: Builder, *inputs: Value) -> Value | None:
    """XNNPACK lacks ADD_N, so a short chain of float additions is faster than it."""
    longest_chain = {FLOAT32: 3, INT32: 2}.get(inputs[0].dtype, len(inputs))
    return reduce(b.tf.AddV2, inputs) if len(inputs) <= longest_chain else None


lowering("AddN", "AccumulateNV2")(lambda b, *inputs: b.builtin("ADD_N", *inputs))
