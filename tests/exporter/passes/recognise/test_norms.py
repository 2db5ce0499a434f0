import numpy as np
import pytest

from support import Net, noise

X, GAMMA, BETA = noise(2, 5, 8) + 3, noise(8), noise(8, seed=1)


def layer_norm(net, spelling, drift_axes=(-1,)):
    x = net.input(X, shape=(None, 5, 8))
    mean = net.op("Mean", x, [-1], keep_dims=True)
    deviations = net.op("Sub", x, mean)
    squares = net.op("SquaredDifference", x, mean) if spelling == "difference" else net.op("Square", deviations)
    variance = net.op("Mean", squares, [-1], keep_dims=True)
    if spelling == "corrected":
        drift = net.op("Square", net.op("Mean", deviations, drift_axes, keep_dims=True))
        variance = net.op("Maximum", net.op("Sub", variance, drift), 0.0)
    factor = net.op("Mul", net.op("Rsqrt", net.op("AddV2", variance, 1e-3)), GAMMA)
    return net.op("AddV2", net.op("Mul", x, factor), net.op("Sub", BETA, net.op("Mul", mean, factor)))


@pytest.mark.parametrize("spelling", ["difference", "square", "corrected"])
def test_a_layer_norm_is_two_means_however_it_is_spelt(spelling):
    net = Net()
    expected = (X - X.mean(-1, keepdims=True)) / np.sqrt(X.var(-1, keepdims=True) + 1e-3) * GAMMA + BETA
    counts = net.check(layer_norm(net, spelling), expected=expected.astype(np.float32))
    assert (counts["MEAN"], counts["MUL"], sum(counts.values())) == (2, 2, 9)


def test_a_mean_along_another_axis_is_not_zero():
    net = Net()
    assert net.check(layer_norm(net, "corrected", drift_axes=(1,)))["MEAN"] == 3
