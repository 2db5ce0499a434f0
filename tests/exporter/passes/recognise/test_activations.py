import math

import numpy as np
import pytest

from support import Net, noise

X = 3 * noise(2, 3, 4)
ALPHA = np.array([0.1, -0.5, 2, 0], np.float32)


@pytest.fixture
def net():
    return Net()


@pytest.mark.parametrize("order", ["gate first", "product first", "input first"])
def test_hard_swish(net, order):
    x = net.input(X)
    gate = net.op("Relu6", net.op("AddV2", x, 3.0))
    y = {
        "gate first": lambda: net.op("Mul", net.op("Mul", gate, 1 / 6), x),
        "product first": lambda: net.op("RealDiv", net.op("Mul", x, gate), 6.0),
        "input first": lambda: net.op("Mul", net.op("Mul", x, 1 / 6), gate),
    }[order]()
    assert net.check(y, expected=X * np.clip(X + 3, 0, 6) / 6) == {"HARD_SWISH": 1}


def test_another_shift_is_not_hard_swish(net):
    x = net.input(X)
    y = net.op("Mul", x, net.op("Relu6", net.op("AddV2", x, 2.9)))
    assert "HARD_SWISH" not in net.check(y, expected=X * np.clip(X + 2.9, 0, 6))


@pytest.mark.parametrize("curve", ["Erf", "Erfc"])
def test_gelu(net, curve):
    x = net.input(X)
    if curve == "Erf":
        gate = net.op("AddV2", 1.0, net.op("Erf", net.op("RealDiv", x, math.sqrt(2))))
    else:
        gate = net.op("Erfc", net.op("Mul", net.op("Neg", x), math.sqrt(0.5)))
    expected = X * (1 + np.vectorize(math.erf)(X / math.sqrt(2))) / 2
    assert net.check(net.op("Mul", net.op("Mul", 0.5, x), gate), expected=expected) == {"GELU": 1}


def test_gelu_by_tanh(net):
    x = net.input(X)
    inner = net.op("Mul", 0.7978846, net.op("AddV2", x, net.op("Mul", 0.044715, net.op("Pow", x, 3.0))))
    y = net.op("Mul", x, net.op("Mul", 0.5, net.op("AddV2", 1.0, net.op("Tanh", inner))))
    assert net.check(y, expected=X * (1 + np.tanh(0.7978846 * (X + 0.044715 * X**3))) / 2) == {"GELU": 1}


@pytest.mark.parametrize("negative_part", ["relu", "abs", "minimum"])
def test_prelu(net, negative_part):
    x = net.input(X)
    part = {
        "relu": lambda: net.op("Mul", -ALPHA, net.op("Relu", net.op("Neg", x))),
        "abs": lambda: net.op("Mul", net.op("Mul", ALPHA, net.op("Sub", x, net.op("Abs", x))), 0.5),
        "minimum": lambda: net.op("Mul", net.op("Minimum", x, 0.0), ALPHA),
    }[negative_part]()
    y = net.op("AddV2", net.op("Relu", x), part)
    assert net.check(y, expected=np.where(X > 0, X, ALPHA * X)) == {"PRELU": 1}


@pytest.mark.parametrize(("alpha", "fused"), [(0.2, True), (1.5, False)])
def test_leaky_relu(net, alpha, fused):
    x = net.input(X)
    counts = net.check(net.op("Maximum", net.op("Mul", alpha, x), x), expected=np.maximum(X, alpha * X))
    assert (counts == {"LEAKY_RELU": 1}) == fused


@pytest.mark.parametrize(
    ("axes", "epsilon", "fused"), [((-1,), 1e-12, True), ((1,), 1e-12, False), ((2,), 50.0, False)]
)
def test_l2_norm_keeps_its_axes_and_epsilon(net, axes, epsilon, fused):
    x = net.input(X)
    total = net.op("Sum", net.op("Square", x), list(axes), keep_dims=True)
    y = net.op("Mul", x, net.op("Rsqrt", net.op("Maximum", total, epsilon)))
    expected = X / np.sqrt(np.maximum((X**2).sum(axes, keepdims=True), epsilon))
    assert (net.check(y, expected=expected) == {"L2_NORMALIZATION": 1}) == fused


def test_normalization_centres_once(net):
    x, mean, scale = net.input(X), net.input(noise(2, 3, 1)), net.input(noise(2, 3, 4, seed=1))
    y = net.op("AddV2", net.op("Mul", x, scale), net.op("Sub", ALPHA, net.op("Mul", mean, scale)))
    expected = (X - noise(2, 3, 1)) * noise(2, 3, 4, seed=1) + ALPHA
    assert net.check(y, expected=expected) == {"SUB": 1, "MUL": 1, "ADD": 1}


@pytest.mark.parametrize(("low", "high", "builtin"), [(0, 6, "RELU6"), (-1, 1, "RELU_N1_TO_1"), (0, 1, "RELU_0_TO_1")])
def test_bounds_become_one_activation(net, low, high, builtin):
    y = net.op("Minimum", net.op("Maximum", net.input(X), float(low)), float(high))
    assert net.check(y, expected=np.clip(X, low, high)) == {builtin: 1}


@pytest.mark.parametrize(
    ("slope", "shift", "top"), [(1 / 6, 0.5, 1.0), (1.0, 3.0, 6.0), (0.2, 0.5, 1.0), (1 / 6, 0.5, 2.0)]
)
def test_hard_swish_by_a_clip(net, slope, shift, top):
    x = net.input(X)
    gate = net.op("ClipByValue", net.op("AddV2", net.op("Mul", x, slope), shift), 0.0, top)
    counts = net.check(net.op("Mul", x, gate), expected=X * np.clip(X * slope + shift, 0, top))
    assert ("HARD_SWISH" in counts) == (top == 6 * slope == 2 * shift)
