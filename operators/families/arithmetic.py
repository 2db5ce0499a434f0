"""Elementwise arithmetic on two inputs that broadcast, and sums of several."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from tflite_exporter.operators.builder import Builder
from tflite_exporter.operators.builtin import (
    Builtin,
    Scale,
    both,
    declare,
    gives,
    is_quantized,
    negated,
    takes,
)
from tflite_exporter.operators.families.broadcasting import MAX_BROADCAST_RANK, broadcasting, widened
from tflite_exporter.operators.lowerer import Lowerer
from tflite_exporter.operators.registry import ALL_INPUTS, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.shapes import broadcast_shape
from tflite_exporter.schema.dims import Dim
from tflite_exporter.schema.dtypes import COMPLEX64, FLOAT32, INT8, INT16, INT32, INT64, UINT32, Array
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.graph import Node, Value


def _broadcasts_past_rank_4(node: Node) -> bool:
    x, y = (value.shape or () for value in node.inputs)
    return x != y and max(len(x), len(y)) > 4


def _rescales(node: Node) -> bool:
    x, y, output = (value.quantization.scales[0] if value.quantization else 0 for value in (*node.inputs, node.output))
    return bool(x and y and output) and x * y / output >= 1


_NUMBERS = (FLOAT32, INT32, INT64)
_QUANTIZED = (INT8, INT16)
_PLAIN_INT16 = both(takes(INT16), negated(is_quantized()))
_SCALED_INT16 = both(takes(INT16), gives(INT16))
_EXTREMUM = Builtin(
    "",
    "MaximumMinimumOptions",
    _NUMBERS,
    selects=True,
    versions=[(4, _SCALED_INT16), (3, _broadcasts_past_rank_4), (2, takes(INT8))],
    quantized=_QUANTIZED,
    scale=Scale.SHARED,
)
_BUILTINS = (
    Builtin(
        "ADD",
        "AddOptions",
        _NUMBERS,
        versions=[(5, _PLAIN_INT16), (4, takes(INT64)), (3, _SCALED_INT16), (2, takes(INT8))],
        quantized=_QUANTIZED,
    ),
    Builtin(
        "SUB",
        "SubOptions",
        _NUMBERS,
        versions=[(5, _SCALED_INT16), (4, takes(INT64)), (3, _broadcasts_past_rank_4), (2, takes(INT8))],
        quantized=_QUANTIZED,
    ),
    Builtin(
        "MUL",
        "MulOptions",
        (*_NUMBERS, UINT32, COMPLEX64),
        versions=[
            (7, _PLAIN_INT16),
            (7, takes(UINT32)),
            (6, takes(COMPLEX64)),
            (5, takes(INT64)),
            (4, takes(INT16)),
            (3, _rescales),
            (2, takes(INT8)),
        ],
        quantized=_QUANTIZED,
    ),
    Builtin("DIV", "DivOptions", (FLOAT32, INT32), versions=[(2, _broadcasts_past_rank_4)]),
    Builtin("FLOOR_DIV", "FloorDivOptions", (FLOAT32, INT32), versions=[(3, takes(INT8, INT16)), (2, takes(FLOAT32))]),
    Builtin("FLOOR_MOD", "FloorModOptions", _NUMBERS, versions=[(2, takes(INT8, INT16))]),
    Builtin("POW", "PowOptions", (FLOAT32, INT32)),
    _EXTREMUM._replace(name="MAXIMUM"),
    _EXTREMUM._replace(name="MINIMUM"),
    Builtin(
        "SQUARED_DIFFERENCE",
        "SquaredDifferenceOptions",
        (FLOAT32, INT32),
        versions=[(2, takes(INT8))],
        quantized=(INT8,),
    ),
)
declare(*(row._replace(data=ALL_INPUTS, elementwise=True, max_rank=MAX_BROADCAST_RANK) for row in _BUILTINS))


def _binary(names: str, function: Callable[[Array, Array], Array], symbolic: bool = False) -> None:
    shape_rule(*names.split())(broadcast_shape)

    @kernel(*names.split(), symbolic=ALL_INPUTS if symbolic else None)
    def compute(x: Array, y: Array) -> Array:
        return function(widened(x), widened(y))


def _direct(name: str, builtin: str, portable_rank: int) -> None:
    @lowering(name)
    def lower(b: Lowerer, x: Value, y: Value) -> Value:
        return broadcasting(b, builtin, x, y, portable_rank=portable_rank)


def _divisor(y: Array) -> Array:
    if y.dtype.kind in "iuO" and np.any(y == 0):
        raise InvalidNode("an integer is divided by zero")
    return y


def _divide(x: Array, y: Array) -> Array:
    """Integers round toward zero."""
    if x.dtype.kind not in "iu":
        return np.asarray(x / y)
    return np.asarray((x - np.fmod(x, _divisor(y))) // y)


def _power(x: Array, y: Array) -> Array:
    if y.dtype.kind == "i" and np.any(y < 0):
        raise InvalidNode("an integer is raised to a negative power")
    return np.asarray(np.power(x, y))


def _squared_difference(x: Array, y: Array) -> Array:
    difference = x - y
    return np.asarray(difference * (np.conj(difference) if x.dtype.kind == "c" else difference))


def _extremum(pick: Callable[[Array, Array], Array], sign: int) -> Callable[[Array, Array], Array]:
    """Of two sizes it picks the greater (`sign` 1) or the smaller (-1), where their order is certain."""

    def pick_size(x: int | Dim, y: int | Dim) -> int | Dim:
        for first, second in ((x, y), (y, x)):
            lead = (first - second) * sign
            if lead.nonnegative if isinstance(lead, Dim) else lead >= 0:
                return first
        return Dim(opaque=True)

    return lambda x, y: np.frompyfunc(pick_size, 2, 1)(x, y) if x.dtype.hasobject else pick(x, y)


_binary("Add AddV2", np.add, symbolic=True)
_binary("Sub", np.subtract, symbolic=True)
_binary("Mul", np.multiply, symbolic=True)
_binary("Div RealDiv", _divide)
_binary("TruncateDiv", lambda x, y: np.trunc(x / y) if x.dtype.kind == "f" else _divide(x, y))
_binary("FloorDiv", lambda x, y: np.floor(x / y) if x.dtype.kind == "f" else x // _divisor(y), symbolic=True)
_binary("FloorMod", lambda x, y: np.mod(x, _divisor(y)), symbolic=True)
_binary("Mod TruncateMod", lambda x, y: np.fmod(x, _divisor(y)))
_binary("Pow", _power)
_binary("Maximum", _extremum(np.maximum, 1), symbolic=True)
_binary("Minimum", _extremum(np.minimum, -1), symbolic=True)
_binary("SquaredDifference", _squared_difference)

_direct("AddV2", "ADD", 6)
_direct("Sub", "SUB", 5)
_direct("Mul", "MUL", 6)
_direct("RealDiv", "DIV", 5)
_direct("FloorDiv", "FLOOR_DIV", 4)
_direct("FloorMod", "FLOOR_MOD", 4)
_direct("Pow", "POW", 4)
_direct("Maximum", "MAXIMUM", 5)
_direct("Minimum", "MINIMUM", 5)
_direct("SquaredDifference", "SQUARED_DIFFERENCE", 4)


def _respell(old: str, new: str) -> None:
    decomposition(old)(lambda b, x, y: b.op(new, x, y))


def _put_constant_right(name: str) -> None:
    decomposition(name)(lambda b, x, y: b.op(name, y, x) if x.constant and not y.constant else None)


_respell("Add", "AddV2")
_respell("Div", "RealDiv")
_respell("Mod", "TruncateMod")
for _name in ("AddV2", "Mul", "Maximum", "Minimum", "SquaredDifference"):
    _put_constant_right(_name)


@kernel("AddN", "AccumulateNV2", symbolic=ALL_INPUTS)
def _add_n(*inputs: Array) -> Array:
    if any(x.shape != inputs[0].shape for x in inputs):
        raise InvalidNode("its inputs must all have the same shape")
    return reduce(np.add, map(widened, inputs))


@decomposition("AddN", "AccumulateNV2")
def _chain_of_adds(b: Builder, *inputs: Value) -> Value:
    return reduce(b.tf.AddV2, inputs)
