import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Net, assert_same, noise, run
from tflite_exporter import ConverterError

SIZES = {"a": 2, "b": 3, "c": 1, "d": 4, "e": 2}


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.text(list(SIZES), max_size=4), min_size=2, max_size=2), st.booleans(), st.randoms())
def test_any_equation(terms, constant, random):
    labels = sorted(set("".join(terms)))
    equation = f"{','.join(terms)}->{''.join(random.sample(labels, random.randint(0, len(labels))))}"
    x, y = (noise(*map(SIZES.get, term), seed=seed) for seed, term in enumerate(terms))
    net = Net()
    output = net.op("Einsum", net.input(x), y if constant else net.input(y), equation=equation)
    (result,) = run(net.convert(output, verify=False).data, *net.feeds.values())
    assert_same(result, np.einsum(equation, x, y))


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ab,bc", "must have an arrow"),
        ("ab,bc->ad", "a label that no input has"),
        ("abd,bc->ac", "does not fit inputs of rank"),
        ("ab,cb->ac", "label b, 3 and 4 must be equal"),
    ],
)
def test_invalid_equation(equation, message):
    net = Net()
    with pytest.raises(ConverterError, match=message):
        net.convert(net.op("Einsum", net.input(noise(2, 3)), noise(3, 4), equation=equation))


def test_a_named_axis_of_size_one_does_not_broadcast():
    net = Net()
    x, y = net.input(noise(2, 1), shape=(2, None)), net.input(noise(3, 4), shape=(None, 4))
    with pytest.raises(ConverterError, match="label b, 1 and 3 must be equal"):
        net.check(net.op("Einsum", x, y, equation="ab,bc->ac"))
