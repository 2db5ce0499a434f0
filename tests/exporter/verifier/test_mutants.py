"""`verify`, on its own inputs, fails every spoiled file that real inputs expose."""

import numpy as np
import pytest

from support import TESTDATA, Net, noise
from support.mutants import hunt


def picture_network(layout):
    """It takes pixels from 0 to 255, of any size. On numbers near zero, its first ReLU is dead."""
    net, first = Net(), layout == "NCHW"
    pixels = np.random.default_rng(0).uniform(0, 255, (2, 3, 9, 12) if first else (2, 9, 12, 3)).astype(np.float32)
    x = net.input(pixels, (None, 3, None, None) if first else (None, None, None, 3))
    window = {"strides": (1, 1, 1, 1), "padding": "SAME", "data_format": layout}

    def layer(x, kernel, bias):
        return net.op("Relu", net.op("BiasAdd", net.op("Conv2D", x, kernel, **window), bias, data_format=layout))

    a = layer(x, noise(3, 3, 3, 4) / 300, -0.5 - np.abs(noise(4)) / 4)
    b = layer(a, noise(1, 3, 4, 4), noise(4, seed=1))
    pooled = net.op("MaxPool", net.op("Sub", a, b), ksize=(1, 1, 2, 2) if first else (1, 2, 2, 1), **window)
    features = net.op("Mean", pooled, [2, 3] if first else [1, 2])
    net.op("Softmax", net.op("BiasAdd", net.op("MatMul", features, noise(4, 5)), noise(5)))
    return net


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_a_network_for_pictures(layout):
    net = picture_network(layout)
    exposed, missed = hunt(net.graph_def, [net.feeds])
    assert missed == []
    assert exposed["weights"] >= 7 and exposed["options"] >= 5 and exposed["operands"] >= 2


def test_a_trained_classifier():
    exposed, missed = hunt(TESTDATA / "digits.pb", [[np.load(TESTDATA / "digits.npz")["image"][:20]]], limit=2)
    assert missed == []
    assert exposed.total() >= 4
