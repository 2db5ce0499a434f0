"""Formulas that stand in for a missing builtin, against Python's own functions over all of float32."""

import math

import numpy as np
import pytest

from support import Net, run
from tflite_exporter.operators.core import registry

# XNNPACK's own square root and logarithm fail above 8e37, and its cosine is too coarse at the poles of Tan.
SIZES = np.concatenate([np.geomspace(1e-30, 8e37, 3000), np.linspace(0.001, 12, 3000), 1 - np.geomspace(1e-7, 1, 200)])
EVERYWHERE = np.concatenate([SIZES, -SIZES, 1 + SIZES, [0, 88.9, -88.9]]).astype(np.float32)

FUNCTIONS = {
    "Erf": (math.erf, -np.inf, np.inf),
    "Erfc": (math.erfc, -np.inf, np.inf),
    "Expm1": (math.expm1, -np.inf, 88),
    "Log1p": (math.log1p, -1, np.inf),
    "Softplus": (lambda x: max(x, 0) + math.log1p(math.exp(-abs(x))), -np.inf, np.inf),
    "Softsign": (lambda x: x / (1 + abs(x)), -np.inf, np.inf),
    "Tan": (math.tan, -1.57, 1.57),
    "Asin": (math.asin, -1.001, 1.001),
    "Acos": (math.acos, -1.001, 1.001),
    "Atan": (math.atan, -np.inf, np.inf),
    "Sinh": (math.sinh, -89, 89),
    "Cosh": (math.cosh, -89, 89),
    "Asinh": (math.asinh, -np.inf, np.inf),
    "Acosh": (math.acosh, 1, np.inf),
    "Atanh": (math.atanh, -1, 1),
}


def points(op):
    function, low, high = FUNCTIONS[op]
    x = EVERYWHERE[(low < EVERYWHERE) & (high > EVERYWHERE)]
    x = np.clip(x, -1, 1) if op in ("Asin", "Acos") else x
    return x, [function(item) for item in x.tolist()]


@pytest.mark.parametrize("op", FUNCTIONS)
def test_relative_error_is_small_everywhere(op):
    x, expected = points(op)
    net = Net()
    data = net.convert(net.op(op, net.input(x)), sample=net.feeds).data
    for xnnpack in (True, False):
        np.testing.assert_allclose(run(data, x, xnnpack=xnnpack)[0], expected, rtol=5e-4, atol=1e-37)


@pytest.mark.parametrize("op", ["Erf", "Erfc"])
def test_kernel_of_error_function_on_long_arrays(op):
    x, expected = points(op)
    got = registry.find(f"tf.{op}").kernel({}, np.append(np.tile(x, 20), np.float32("nan")))
    assert got.dtype == np.float32, "only a short array is computed exactly, in float64"
    np.testing.assert_allclose(got, [*expected * 20, np.nan], rtol=2e-6, atol=1e-37)


@pytest.mark.parametrize(("op", "exact"), [("Log1p", math.log1p), ("Asinh", math.asinh), ("Acosh", math.acosh)])
def test_logarithms_of_the_largest_float(op, exact):
    net, x = Net(), np.full(4, np.finfo(np.float32).max)
    np.testing.assert_allclose(run(net.convert(net.op(op, net.input(x))).data, x)[0], exact(x[0]), rtol=1e-5)


@pytest.mark.parametrize("exponent", [3, 4, [[7]], 3.5, -3, 1e20, np.inf])
def test_kernel_of_powers_keeps_signs_and_extremes(exponent):
    x, y = np.float32([-np.inf, -3, -1, -0.7, -0.0, 0, 0.3, 2, 1e30, np.inf, np.nan]), np.array(exponent, np.float32)
    with np.errstate(all="ignore"):
        got, expected = registry.find("tf.Pow").kernel({}, x, y), np.power(np.float64(x), y).astype(np.float32)
    np.testing.assert_allclose(got, expected, rtol=3e-7)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[expected == 0]))
