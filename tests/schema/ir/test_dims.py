import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Dim, at_most, broadcast, exact_quotient, lower_bound, minimum


def evaluate(size, known):
    if not isinstance(size, Dim):
        return size
    total = 0
    for monomial, factor in size.terms.items():
        for symbol in monomial:
            factor *= (
                known[symbol] if symbol.kind == "free" else evaluate(symbol.operands[0], known) // symbol.operands[1]
            )
        total += factor
    return total


STEPS = st.tuples(
    st.sampled_from([operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]),
    st.integers(0, 30),
    st.integers(0, 30),
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(STEPS, max_size=8), st.integers(0, 50), st.integers(0, 50))
def test_symbolic_arithmetic_agrees_with_integers(steps, a, b):
    dims = [Dim(), Dim()]
    known = {next(iter(dim.terms))[0]: number for dim, number in zip(dims, (a, b), strict=True)}
    pairs = [(dims[0], a), (dims[1], b), (2, 2), (3, 3), (-1, -1), (8, 8)]
    for operation, left, right in steps:
        (x, x_number), (y, y_number) = pairs[left % len(pairs)], pairs[right % len(pairs)]
        if y_number == 0 and operation in (operator.floordiv, operator.mod):
            continue
        result = operation(x, y)
        if not (isinstance(result, Dim) and result.opaque):
            assert evaluate(result, known) == operation(x_number, y_number)
            assert not (isinstance(result, Dim) and result.nonnegative) or operation(x_number, y_number) >= 0
            assert 0 in (a, b) or lower_bound(result) <= operation(x_number, y_number)
            pairs.append((result, operation(x_number, y_number)))


def test_equal_expressions_are_equal_dimensions():
    height, batch = Dim(), Dim()
    assert (height + 2) - 2 == height != batch
    assert (height + 1) // 2 == (height - 1) // 2 + 1
    assert (2 * height + 1) // 2 == height
    assert exact_quotient(batch * height * 12, height * 4) == 3 * batch
    assert exact_quotient(batch * 6, 4) is None


def test_a_lower_bound_takes_each_unknown_as_1():
    height = Dim()
    assert [lower_bound(size) for size in (height + 2, (height + 1) // 2, height // 2, height - 2)] == [3, 1, 0, -1]


def test_an_unknown_dimension_is_not_a_number():
    for use in (int, lambda dim: dim > 1, range):
        with pytest.raises(Unsupported, match="--shape"):
            use(Dim())


def test_broadcasting():
    a, b = Dim(), Dim()
    assert broadcast((a, 1, 3), (5, 1)) == (a, 5, 3)
    assert broadcast((a,), (4,)) == (4,)
    mixed = broadcast((a,), (b,))
    assert mixed not in ((a,), (b,))
    assert broadcast(mixed, (a,)) == mixed == broadcast((b,), (a,))
    with pytest.raises(InvalidNode, match=r"\[2, 3\] and \[4\] do not broadcast"):
        broadcast((2, 3), (4,))


def test_two_divisions_are_one():
    height = Dim()
    assert height // 2 // 2 == height // 4
    assert ((height + 1) // 2 + 1) // 2 == (height + 3) // 4
    assert ((height - 1) // 2 + 1) // 3 != height // 6


def test_a_bounded_size_broadcasts_as_the_size():
    length = Dim()
    bounded = minimum(length, 512)
    assert bounded == minimum(512, length) != length
    assert at_most(bounded, 512) and at_most(bounded, length) and not at_most(bounded, 511)
    assert broadcast((length,), (bounded,)) == (length,)
    # One row is stretched to any length, and stretches an empty one too.
    assert broadcast((length,), (minimum(length, 1),)) != (length,)
