"""Symbolic dimensions.

A `Dim` is an integer that is known only at run time. It supports `+ - * // %` with integers and other `Dim`s, so
shape rules are plain arithmetic. Two `Dim`s are equal only if they are equal for every input.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

from tflite_exporter.schema.errors import InvalidNode, UnknownSize

Size: TypeAlias = "int | Dim"
Shape: TypeAlias = "tuple[int | Dim, ...]"
Monomial: TypeAlias = "tuple[Symbol, ...]"

# Past these an expression is not worth knowing, and becomes a new symbol.
_MAX_TERMS = 8
_MAX_DEGREE = 8
_MAX_DEPTH = 24
_MAX_MULTIPLE = 2**10
_serials = itertools.count()


class Symbol(NamedTuple):
    """A factor of a `Dim`: a free unknown, `operands[0] // operands[1]`, or the broadcast or minimum of `operands`."""

    kind: str
    operands: tuple[Any, ...]
    depth: int = 0


class Dim:
    """A polynomial in symbols. An opaque one stands for any integer, such as an element of a tensor, not a size."""

    __slots__ = ("_hash", "initial", "opaque", "terms")

    def __init__(self, *, opaque: bool = False, terms: dict[Monomial, int] | None = None) -> None:
        self.terms = terms or {(Symbol("free", (next(_serials),)),): 1}
        self.opaque = opaque
        # The size that a tensor of the file has until it is resized.
        self.initial = 1
        self._hash = hash(frozenset(self.terms.items()))

    @property
    def nonnegative(self) -> bool:
        """Whether this is provably at least 0."""
        return not self.opaque and all(
            factor > 0 and all(symbol.kind != "floordiv" or symbol.operands[0].nonnegative for symbol in monomial)
            for monomial, factor in self.terms.items()
        )

    def __add__(self, other: Size) -> Size:
        terms = dict(self.terms)
        for monomial, factor in _terms(other).items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return _from_terms(terms, self, other)

    def __mul__(self, other: Size) -> Size:
        terms: dict[Monomial, int] = {}
        for (left, a), (right, b) in itertools.product(self.terms.items(), _terms(other).items()):
            monomial = tuple(sorted(left + right, key=_order))
            terms[monomial] = terms.get(monomial, 0) + a * b
        return _from_terms(terms, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: int) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        if self.opaque or (isinstance(other, Dim) and other.opaque):
            return Dim(opaque=True)
        if (quotient := exact_quotient(self, other)) is not None:
            return quotient
        if isinstance(other, Dim) or other <= 0:
            return Dim(opaque=True)
        # Whole multiples come out of the division, so that (2h + 1) // 2 is h.
        divisor = int(other)
        whole = _from_terms({monomial: factor // divisor for monomial, factor in self.terms.items()})
        rest = _from_terms({monomial: factor % divisor for monomial, factor in self.terms.items()})
        if not isinstance(rest, Dim):
            return whole
        for monomial, factor in rest.terms.items():
            if factor == 1 and len(monomial) == 1 and monomial[0].kind == "floordiv":
                # Two divisions are one, so that h // 2 // 2 is h // 4.
                dividend, inner = monomial[0].operands
                others = rest - Dim(terms={monomial: 1})
                if not isinstance(others, Dim):
                    merged: Size = (dividend + others * inner) // (inner * divisor)
                    return whole + merged
        return whole + _derived("floordiv", (rest, divisor))

    def __rfloordiv__(self, other: int) -> Size:
        return Dim(opaque=True)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: int) -> Size:
        return Dim(opaque=True)

    def __index__(self) -> int:
        raise UnknownSize

    def __lt__(self, other: Size) -> bool:
        raise UnknownSize

    __le__ = __gt__ = __ge__ = __lt__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dim) and self._hash == other._hash and self.terms == other.terms

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return "?"


def _order(item: Symbol | Dim) -> tuple[Any, ...]:
    """A sort key that follows the order of creation, so that equal expressions look the same in every run."""
    if isinstance(item, Dim):
        return tuple(sorted((tuple(map(_order, monomial)), factor) for monomial, factor in item.terms.items()))
    return (item.kind, *(_order(operand) if isinstance(operand, Dim) else operand for operand in item.operands))


def _terms(size: Dim | SupportsIndex) -> dict[Monomial, int]:
    return size.terms if isinstance(size, Dim) else {(): size.__index__()}


def _from_terms(terms: dict[Monomial, int], *sources: Size) -> Size:
    if any(isinstance(source, Dim) and source.opaque for source in sources):
        return Dim(opaque=True)
    terms = {monomial: factor for monomial, factor in terms.items() if factor}
    if not any(terms):
        return terms.get((), 0)
    if len(terms) > _MAX_TERMS or any(len(monomial) > _MAX_DEGREE for monomial in terms):
        return Dim(opaque=True)
    return Dim(terms=terms)


def _derived(kind: str, operands: tuple[Size, ...]) -> Dim:
    symbols = [symbol for operand in operands for monomial in _terms(operand) for symbol in monomial]
    depth = 1 + max(symbol.depth for symbol in symbols)
    if depth > _MAX_DEPTH or len(symbols) > _MAX_TERMS:
        return Dim(opaque=True)
    return Dim(terms={(Symbol(kind, operands, depth),): 1})


def exact_quotient(dividend: Size, divisor: Size) -> Size | None:
    """`dividend / divisor`, if that is provably whole."""
    if divisor == 0 or any(isinstance(size, Dim) and size.opaque for size in (dividend, divisor)):
        return None
    if dividend == divisor:
        return 1
    if len(_terms(divisor)) > 1:
        return None
    ((symbols, scale),) = _terms(divisor).items()
    terms = {}
    for monomial, factor in _terms(dividend).items():
        rest = list(monomial)
        for symbol in symbols:
            if symbol not in rest:
                return None
            rest.remove(symbol)
        if factor % scale:
            return None
        terms[tuple(rest)] = factor // scale
    return _from_terms(terms)


def at_most(a: Size, b: Size) -> bool:
    """Whether `a <= b` for every input."""
    gap = b - a
    if gap.nonnegative if isinstance(gap, Dim) else gap >= 0:
        return True
    return any(at_most(bound, b) for bound in _operands(a, "minimum"))


def lower_bound(size: Size, least: int = 1) -> float:
    """What the size is at least, if no free unknown in it is below `least`."""
    if not isinstance(size, Dim):
        return size
    total = 0.0
    for monomial, factor in size.terms.items():
        bounds = [_symbol_bound(symbol, least) for symbol in monomial]
        if size.opaque or (bounds and min(factor, *bounds) < 0):
            return -math.inf
        total += factor * math.prod(bounds)
    return total


def _symbol_bound(symbol: Symbol, least: int) -> float:
    if symbol.kind == "free":
        return least
    bounds = [lower_bound(operand, least) for operand in symbol.operands]
    return bounds[0] // bounds[1] if symbol.kind == "floordiv" and bounds[0] >= 0 else min(bounds)


def minimum(a: Size, b: Size) -> Size:
    """The smaller of two integers. It has a name only if one is a size and the other a constant bound."""
    for first, second in ((a, b), (b, a)):
        if at_most(first, second):
            return first
    size, bound = (a, b) if isinstance(a, Dim) else (b, a)
    if isinstance(bound, Dim) or not at_most(0, size):
        return Dim(opaque=True)
    return _derived("minimum", (size, int(bound)))


def is_free(size: Size) -> bool:
    """Whether it is an unknown of its own, and no formula of others."""
    return bool(_operands(size, "free"))


def free_sizes(size: Size) -> Iterator[Dim]:
    """The unknowns of their own that its formula has."""
    for symbol in (symbol for monomial in _terms(size) for symbol in monomial):
        if symbol.kind == "free":
            yield Dim(terms={(symbol,): 1})
        else:
            yield from itertools.chain(*map(free_sizes, symbol.operands))


def have_formulas(numbers: Iterable[Size]) -> bool:
    """Whether each follows from the sizes of tensors."""
    return not any(isinstance(number, Dim) and number.opaque for number in numbers)


def fit_int32(numbers: Sequence[Size]) -> bool:
    """Whether each is a number, a small multiple of a size, a product of sizes, or a sum of such."""
    terms = [term for number in numbers for term in _terms(number).items()]
    return have_formulas(numbers) and all(
        abs(factor) <= (1 if len(monomial) > 1 else _MAX_MULTIPLE if monomial else 2**31 - 1)
        for monomial, factor in terms
    )


def as_size(size: Size) -> Size:
    """`size` as a dimension of a tensor, which an opaque integer cannot be."""
    if isinstance(size, Dim):
        return Dim() if size.opaque else size
    return int(size)


def product(sizes: Iterable[Size]) -> Size:
    total: Size = 1
    for size in sizes:
        total = total * size
    return total


def is_static(shape: Sequence[Size] | None) -> bool:
    return shape is not None and Dim not in map(type, shape)


def static_size(shape: Sequence[Size] | None) -> int | None:
    """The number of elements, if it is known."""
    return math.prod(map(int, shape)) if shape is not None and is_static(shape) else None


def may_equal(a: Size, b: Size) -> bool:
    return a == b or isinstance(a, Dim) or isinstance(b, Dim)


def unify(a: Size, b: Size, what: str = "dimensions") -> Size:
    """The better known of two dimensions that have to be equal."""
    if not may_equal(a, b):
        raise InvalidNode(f"{what} {a} and {b} must be equal")
    return b if isinstance(a, Dim) and not isinstance(b, Dim) else a


def broadcast(*shapes: Shape) -> Shape:
    """The shape of an elementwise operator's result."""
    result = shapes[0]
    for shape in shapes[1:]:
        if shape != result and shape:
            pairs = list(itertools.zip_longest(reversed(result), reversed(shape), fillvalue=1))
            if not all(a == 1 or b == 1 or may_equal(a, b) for a, b in pairs):
                raise InvalidNode(f"shapes {' and '.join(map(shape_text, shapes))} do not broadcast")
            result = tuple(_broadcast_size(a, b) for a, b in reversed(pairs))
    return result


def _broadcast_size(a: Size, b: Size) -> Size:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if not isinstance(a, Dim) or not isinstance(b, Dim):
        return unify(a, b)
    for size, limited in ((a, b), (b, a)):
        # Where the bound cuts the size short, the two do not broadcast.
        if (operands := _operands(limited, "minimum")) and operands[0] == size and operands[1] > 1:
            return size
    parts = {part for size in (a, b) for part in _operands(size, "broadcast") or (size,)}
    return as_size(_derived("broadcast", tuple(sorted(parts, key=_order))))


def _operands(size: Size, kind: str) -> tuple[Any, ...]:
    """Those of a size that is one symbol of this kind."""
    ((monomial, factor), *others) = _terms(size).items()
    plain = not others and factor == 1 and len(monomial) == 1 and monomial[0].kind == kind
    return monomial[0].operands if plain else ()


def fresh_shape(sizes: Iterable[int | None] | None) -> Shape | None:
    """A shape with a new symbol wherever a size is None or negative."""
    return None if sizes is None else tuple(Dim() if size is None or size < 0 else size for size in sizes)


def resizable(initial: int) -> Dim:
    """A new symbol for a size of a .tflite file."""
    size = Dim()
    size.initial = initial
    return size


def initial_sizes(shape: Shape) -> tuple[int, ...]:
    return tuple(size.initial if isinstance(size, Dim) else size for size in shape)


def known_sizes(shape: Sequence[Size] | None) -> tuple[int | None, ...] | None:
    """A shape with None for each unknown dimension."""
    return None if shape is None else tuple(None if isinstance(size, Dim) else size for size in shape)


def shape_text(shape: Sequence[Size | str | None] | None) -> str:
    return "[...]" if shape is None else f"[{', '.join('?' if size is None else str(size) for size in shape)}]"
