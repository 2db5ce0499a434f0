"""Computes float64 formulas on integers, such as `int(height * (224 / width))`, without float64.

TensorFlow divides integers in float64, which the runtime lacks. Where the result is cast back or compared, the formula
is computed in exact fractions instead. The rounding of a ratio that is then multiplied or divided by can change the
result, so it is reproduced: in float64, 49 * (1 / 49) is just below 1, and is cast to 0.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.schema.ir.dims import have_formulas
from tflite_exporter.schema.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64, UINT64, DType
from tflite_exporter.schema.ir.graph import Node, Value

if TYPE_CHECKING:
    from fractions import Fraction

_ROUNDINGS = ("tf.Floor", "tf.Ceil", "tf.Round", "tf.Rint")
_DIVISIONS = ("tf.RealDiv", "tf.Div")
_EXTREMES = ("tf.Maximum", "tf.Minimum")
_SUMS = ("tf.Add", "tf.AddV2")
# These pick among their last two inputs.
_CHOICES = (*_EXTREMES, "tf.SelectV2")
# The longest chain of operators that is followed.
_MAX_DEPTH = 6
# A constant counts as a fraction with terms up to this. That includes most float32 numbers, which are exact fractions.
_MAX_TERM = 2**30
_POWERS_OF_TWO = 2 ** np.arange(32, dtype=np.int64)


class _Ratio(NamedTuple):
    """The float64 number that is nearest to the quotient of two integer tensors."""

    numerator: Value
    denominator: Value


class _Scaled(NamedTuple):
    """Integers that float64 multiplies by a ratio, or divides by it."""

    factor: Value
    ratio: _Ratio
    divides: bool

    def fraction(self, b: Builder) -> _Ratio:
        """What the result would be without rounding, in int64."""
        numerator, denominator = (_as_int64(b, value) for value in (self.ratio[::-1] if self.divides else self.ratio))
        return _Ratio(b.tf.Mul(_as_int64(b, self.factor), numerator), denominator)


def cast_quotient(b: Builder, x: Value, dtype: DType, depth: int = _MAX_DEPTH) -> Value | None:
    """`x` as `dtype` without float64, if it is made of integers and their ratios, and perhaps rounded."""
    node = x.producer
    if x.dtype is not FLOAT64 or node is None or not depth or not (dtype is FLOAT32 or dtype.is_integer):
        return None
    if node.op in _CHOICES and dtype in (FLOAT32, INT32, INT64):
        # These casts keep the order of numbers.
        options = [_cast_operand(b, value, dtype, depth) for value in node.inputs[-2:]]
        fits = all(np.all(np.abs(value.array) < 2**31) for value in node.inputs[-2:] if value.constant is not None)
        return b.op(node.kind, *node.inputs[:-2], *options)[0] if all(options) and fits else None
    if node.op == "tf.Pack":
        parts = [_cast_operand(b, value, dtype, depth) for value in node.inputs]
        return b.tf.Pack(*parts, axis=node.attrs.get("axis", 0)) if all(parts) else None
    if dtype.is_integer and (margin := _as_crop_margin(b, x)):
        return b.cast(margin, dtype)
    if node.op in _ROUNDINGS:
        rounded = _rounded(b, node.inputs[0], node.kind)
    elif dtype is FLOAT32 and node.op != "tf.Cast" and (fraction := _as_fraction(b, x)):
        return b.tf.RealDiv(*(b.cast(value, FLOAT32) for value in fraction))
    else:
        rounded = _as_integer(b, x) or (_rounded(b, x, "Truncate") if dtype.is_integer else None)
    return rounded and b.cast(rounded, dtype)


def _cast_operand(b: Builder, x: Value, dtype: DType, depth: int) -> Value | None:
    return b.cast(x, dtype) if x.constant is not None else cast_quotient(b, x, dtype, depth - 1)


def compare_ratios(b: Builder, op: str, x: Value, y: Value) -> Value | None:
    """A comparison of two float64 tensors without float64, if both are ratios of integers."""
    first, second = (_as_ratio(b, value) if value.dtype is FLOAT64 else None for value in (x, y))
    return _compare(b, op, first, second) if first and second and _fit_int32(*first, *second) else None


def _compare(b: Builder, op: str, first: _Ratio, second: _Ratio) -> Value:
    tf = b.tf
    (numerator, denominator), (other_numerator, other_denominator) = (
        [_as_int64(b, x) for x in ratio] for ratio in (first, second)
    )
    left, right = tf.Mul(numerator, other_denominator), tf.Mul(other_numerator, denominator)
    is_reversed = tf.NotEqual(tf.Less(denominator, 0), tf.Less(other_denominator, 0))
    return b.op(op, tf.SelectV2(is_reversed, right, left), tf.SelectV2(is_reversed, left, right))[0]


def _as_integer(b: Builder, x: Value, depth: int = _MAX_DEPTH) -> Value | None:
    """An integer tensor that equals the float64 `x`, if `x` is known to hold only whole numbers."""
    if x.constant is not None:
        is_whole = (x.array == np.trunc(x.array)) & (np.abs(x.array) <= np.iinfo(np.int32).max)
        return b.constant(x.array.astype(np.int32)) if is_whole.all() else None
    node = x.producer
    if node is None or not depth:
        return None
    if node.op == "tf.Cast":
        return node.inputs[0] if node.inputs[0].dtype in (INT32, INT64) else None
    if node.op in (*_EXTREMES, *_SUMS, "tf.Sub", "tf.Mul"):
        left, right = (_as_integer(b, value, depth - 1) for value in node.inputs)
        if left and right and _fit_int32(left, right):
            operands = (
                b.cast(value, INT32) if node.op in _EXTREMES else _as_int64(b, value) for value in (left, right)
            )
            return b.op(node.kind, *operands)[0]
    elif node.op in ("tf.StridedSlice", "tf.Max", "tf.Min") and (whole := _as_integer(b, node.inputs[0], depth - 1)):
        return _with_input(b, node, whole)
    return None


def _with_input(b: Builder, node: Node, first: Value) -> Value:
    return b.op(node.kind, first, *node.inputs[1:], **{**node.attrs, "T": first.dtype})[0]


def _fit_int32(*integers: Value) -> bool:
    """Whether they fit 32 bits, so that their products fit 64."""
    return all(value.dtype is INT32 or _holds_sizes(value) for value in integers)


def _holds_sizes(x: Value) -> bool:
    part = x.made_by("tf.StridedSlice")
    if (part.inputs[0] if part else x).made_by("tf.Shape"):
        return True
    return x.partial is not None and have_formulas(x.partial.flat)


def _as_ratio(b: Builder, x: Value, depth: int = _MAX_DEPTH) -> _Ratio | None:
    """`x` as a quotient of two integer tensors, if it is one."""
    if whole := _as_integer(b, x):
        return _Ratio(whole, b.constant(1))
    if x.constant is not None:
        return _constant_ratio(b, x)
    node = x.producer
    if node is None or not depth:
        return None
    if node.op in _DIVISIONS:
        numerator, denominator = (_as_integer(b, value) for value in node.inputs)
        return _Ratio(numerator, denominator) if numerator and denominator else None
    if node.op in _CHOICES:
        first, second = (_as_ratio(b, value, depth - 1) for value in node.inputs[-2:])
        return _choose(b, node.kind, first, second, *node.inputs[:-2]) if first and second else None
    # The ratios of a height and a width may be one vector.
    reduces_pair = node.op in ("tf.Max", "tf.Min") and node.inputs[0].shape == (2,) and x.shape == ()
    if reduces_pair and (both := _as_ratio(b, node.inputs[0], depth - 1)):
        first, second = map(_Ratio, *(b.op("Unpack", b.tf.BroadcastTo(value, [2]), num=2) for value in both))
        return _choose(b, "Maximum" if node.op == "tf.Max" else "Minimum", first, second)
    return None


def _constant_ratio(b: Builder, x: Value) -> _Ratio | None:
    numbers = x.array.ravel().tolist()
    if len(numbers) > 4 or not all(map(math.isfinite, numbers)):
        return None
    fractions = [_simplest_fraction(number) for number in numbers]
    if list(map(float, fractions)) != numbers or any(abs(fraction.numerator) > _MAX_TERM for fraction in fractions):
        return None
    parts = np.array([fraction.as_integer_ratio() for fraction in fractions], np.int32).reshape(*x.array.shape, 2)
    return _Ratio(b.constant(parts[..., 0].copy()), b.constant(parts[..., 1].copy()))


def _simplest_fraction(number: float) -> Fraction:
    """The number as an exact fraction if its denominator is small enough, or else the nearest with small terms.

    Large terms are not tried, because they would match any number to within the precision of float64.
    """
    from fractions import Fraction

    exact = Fraction(number)
    return exact if exact.denominator <= _MAX_TERM else exact.limit_denominator(math.isqrt(_MAX_TERM))


def _as_int64(b: Builder, x: Value) -> Value:
    """`x` as int64. Lowering would redo arithmetic on sizes in int32, so two bitcasts hide that `x` holds sizes."""
    x = b.cast(x, INT64)
    return x if x.partial is None else b.tf.Bitcast(b.tf.Bitcast(x, type=UINT64), type=INT64)


def _choose(b: Builder, op: str, first: _Ratio, second: _Ratio, takes_first: Value | None = None) -> _Ratio | None:
    if not _fit_int32(*first, *second):
        return None
    tf = b.tf
    if takes_first is None:
        takes_first = _compare(b, "Less" if op == "Minimum" else "Greater", first, second)
    return _Ratio(
        *(tf.SelectV2(takes_first, b.cast(x, INT32), b.cast(y, INT32)) for x, y in zip(first, second, strict=True))
    )


def _as_scaled(b: Builder, x: Value) -> _Scaled | None:
    node = x.made_by("tf.Mul", *_DIVISIONS)
    if node is None:
        return None
    for whole, other in (node.inputs, node.inputs[::-1]) if node.op == "tf.Mul" else (node.inputs,):
        if (factor := _as_integer(b, whole)) and (ratio := _as_ratio(b, other)) and _fit_int32(factor, *ratio):
            return _Scaled(factor, ratio, node.op != "tf.Mul")
    return None


def _as_fraction(b: Builder, x: Value) -> _Ratio | None:
    if ratio := _as_ratio(b, x):
        return ratio
    scaled = _as_scaled(b, x)
    return scaled and scaled.fraction(b)


def _rounded(b: Builder, x: Value, rounding: str) -> Value | None:
    """`x` as an integer. `rounding` is Floor, Ceil, Round, Rint or Truncate."""
    tf = b.tf
    adds_half = False
    if (total := x.made_by(*_SUMS)) and rounding in ("Floor", "Truncate") and total.inputs[1].shape == ():
        adds_half = total.inputs[1].is_all(0.5)
        x = total.inputs[0] if adds_half else x
    ratio = _as_ratio(b, x)
    if ratio and not adds_half and rounding in ("Floor", "Ceil", "Truncate"):
        common = INT64 if any(value.dtype is INT64 for value in ratio) else INT32
        return _divide(b, b.cast(ratio.numerator, common), b.cast(ratio.denominator, common), rounding)
    scaled = None if ratio else _as_scaled(b, x)
    fraction = ratio or (scaled and scaled.fraction(b))
    if not fraction:
        return None
    halves, is_exact = _in_halves(b, fraction)
    error = _rounding_error(b, scaled, halves) if scaled else b.constant(0, INT64)
    if adds_half:
        # The sum with the number just below a half is rounded up to 1.
        error = tf.SelectV2(tf.Equal(halves, 1), 0, error)
    # In quarters, an even number is exact, and an odd one stands for anything between its neighbours.
    quarters = tf.AddV2(tf.Mul(halves, 2), tf.SelectV2(is_exact, error, 1))
    if rounding in ("Round", "Rint"):
        # A tie goes to the even neighbour.
        return tf.FloorDiv(tf.AddV2(quarters, tf.AddV2(b.cast(tf.Equal(tf.FloorMod(quarters, 8), 6), INT64), 1)), 4)
    return _divide(b, tf.AddV2(quarters, 2) if adds_half else quarters, b.constant(4, INT64), rounding)


def _in_halves(b: Builder, fraction: _Ratio) -> tuple[Value, Value]:
    """Twice the fraction, rounded down, and whether that is exact."""
    doubled, denominator = b.tf.Mul(_as_int64(b, fraction.numerator), 2), b.cast(fraction.denominator, INT64)
    return b.tf.FloorDiv(doubled, denominator), b.tf.Equal(b.tf.FloorMod(doubled, denominator), 0)


def _as_crop_margin(b: Builder, x: Value) -> Value | None:
    """The whole part of `(size - size * share) / 2`, which is where `tf.image.central_crop` starts."""
    tf, halved = b.tf, x.made_by(*_DIVISIONS)
    rest = halved and halved.inputs[1].shape == () and halved.inputs[1].is_all(2) and halved.inputs[0].made_by("tf.Sub")
    kept = rest and rest.inputs[1].made_by("tf.Mul")
    if not rest or not kept or kept.inputs[0] is not rest.inputs[0] or kept.inputs[1].constant is None:
        return None
    scaled, share = _as_scaled(b, kept.output), kept.inputs[1].array
    if not scaled or not _holds_sizes(scaled.factor) or not np.all((share > 0) & (share <= 1)):
        return None
    halves, is_exact = _in_halves(b, scaled.fraction(b))
    left = tf.Sub(tf.Mul(b.cast(scaled.factor, INT64), 2), halves)
    # The product's rounding error survives the subtraction only if the difference does not have a larger exponent.
    is_fine = tf.LessEqual(left, tf.Mul(_doubled_up_to(b, b.constant(1, INT64), halves), 2))
    falls_short = tf.LogicalAnd(tf.Greater(_rounding_error(b, scaled, halves), 0), is_fine)
    return tf.FloorDiv(tf.Sub(left, b.cast(tf.LogicalOr(tf.LogicalNot(is_exact), falls_short), INT64)), 4)


def _doubled_up_to(b: Builder, x: Value, limit: Value) -> Value:
    """The largest product of `x` and a power of two that is within the limit."""
    tf, x = b.tf, b.tf.ExpandDims(x, -1)
    products = tf.Mul(x, _POWERS_OF_TWO)
    return tf.Max(tf.SelectV2(tf.LessEqual(products, tf.ExpandDims(limit, -1)), products, x), [-1])


def _divide(b: Builder, numerator: Value, denominator: Value, rounding: str) -> Value:
    if rounding == "Ceil":
        return b.tf.Neg(b.tf.FloorDiv(b.tf.Neg(numerator), denominator))
    return b.tf.FloorDiv(numerator, denominator) if rounding == "Floor" else b.tf.TruncateDiv(numerator, denominator)


def _rounding_error(b: Builder, scaled: _Scaled, halves: Value) -> Value:
    """-1, 0 or 1: the side on which float64's result lies, where the exact one is `halves` / 2."""
    tf = b.tf

    def size_of(x: Value) -> Value:
        x = _as_int64(b, x)
        return tf.Maximum(tf.Maximum(x, tf.Neg(x)), 1)

    # Powers of two do not change the relative error, so the ratio is brought between 1 and 2.
    numerator, denominator = (_doubled_up_to(b, size_of(x), b.constant(2**31 - 1, INT64)) for x in scaled.ratio)
    numerator = tf.SelectV2(tf.Less(numerator, denominator), tf.Mul(numerator, 2), numerator)
    rest = tf.FloorMod(tf.Mul(tf.FloorMod(tf.Mul(numerator, 2**26), denominator), 2**26), denominator)
    # The rounded ratio is off by `distance` / (`numerator` 2^52) of itself.
    rounds_up = tf.Greater(tf.Mul(rest, 2), denominator)
    distance = tf.Minimum(rest, tf.Sub(denominator, rest))
    grows = tf.LogicalNot(rounds_up) if scaled.divides else rounds_up
    # The result moves if that is over half the gap to the next float64. Below a power of two, that gap is halved.
    result = size_of(halves)
    power = _doubled_up_to(b, b.constant(1, INT64), result)
    reach = tf.Mul(
        tf.Mul(result, distance), tf.SelectV2(tf.LogicalOr(grows, tf.NotEqual(result, power)), np.int64(2), np.int64(4))
    )
    gap = tf.Mul(numerator, power)
    # Dividing by a ratio that is too small gains a little more than the ratio lacks.
    leaves = tf.Greater(tf.AddV2(reach, b.cast(grows, INT64)) if scaled.divides else reach, gap)
    away_from_zero = tf.SelectV2(leaves, tf.SelectV2(grows, np.int64(1), np.int64(-1)), 0)
    return tf.Mul(away_from_zero, tf.Minimum(tf.Maximum(halves, -1), 1))
