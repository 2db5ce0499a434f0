"""Large results are written over operands that nothing else needs."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Net, assert_same, noise
from support.graphs import evaluate
from tflite_exporter.base.selection import Selection
from tflite_exporter.graph.evaluate import Evaluator
from tflite_exporter.readers.tensorflow.frozen import read_frozen

SIDE = 256
X, ROW = noise(SIDE, SIDE), noise(SIDE, seed=1)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


# How to build each step from two earlier tensors, and what it computes. The first four give views.
STEPS = {
    "Identity": (lambda net, x, y: net.op("Identity", x), lambda x, y: x),
    "Reshape": (lambda net, x, y: net.op("Reshape", x, [SIDE, -1]), lambda x, y: x),
    "Transpose": (lambda net, x, y: net.op("Transpose", x, [1, 0]), lambda x, y: x.T),
    "BroadcastTo": (
        lambda net, x, y: net.op("BroadcastTo", net.op("Slice", x, [0, 0], [1, -1]), [SIDE, SIDE]),
        lambda x, y: np.broadcast_to(x[:1], x.shape),
    ),
    "Neg": (lambda net, x, y: net.op("Neg", x), lambda x, y: -x),
    "Relu": (lambda net, x, y: net.op("Relu", x), lambda x, y: np.maximum(x, 0)),
    "Relu6": (lambda net, x, y: net.op("Relu6", x), lambda x, y: np.clip(x, 0, 6)),
    "Sigmoid": (lambda net, x, y: net.op("Sigmoid", x), lambda x, y: 1 / (1 + np.exp(-x))),
    "Erfc": (lambda net, x, y: net.op("Erfc", x), lambda x, y: np.vectorize(math.erfc, "f")(x)),
    "Softmax": (lambda net, x, y: net.op("Softmax", x), lambda x, y: softmax(x)),
    "BiasAdd": (lambda net, x, y: net.op("BiasAdd", x, ROW), lambda x, y: x + ROW),
    "Sub": (lambda net, x, y: net.op("Sub", x, y), lambda x, y: x - y),
    "Sub from a row": (lambda net, x, y: net.op("Sub", net.op("Slice", y, [0, 0], [1, -1]), x), lambda x, y: y[:1] - x),
}
DISTANCES = st.integers(1, 3)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(list(STEPS)), DISTANCES, DISTANCES), min_size=2, max_size=8), DISTANCES)
def test_no_tensor_is_overwritten_while_it_is_needed(steps, distance):
    net, fed = Net(), X.copy()
    x = net.input(X, name="x")
    tensors, expected = [x] * 3, [X] * 3
    for name, first, second in steps:
        build, compute = STEPS[name]
        tensors.append(build(net, tensors[-first], tensors[-second]))
        expected.append(compute(expected[-first], expected[-second]))
    outputs = net.op("Identity", tensors[-1]), net.op("Identity", tensors[-distance])
    assert_same(evaluate(net.graph_def, {"x": fed}, *outputs), [expected[-1], expected[-distance]])
    assert np.array_equal(fed, X)


def chain():
    net = Net()
    y = net.op("Softmax", net.op("Relu", net.op("Reshape", net.op("Neg", net.input(X, name="x")), [SIDE // 2, -1])))
    return read_frozen(net.graph_def, Selection(["x"], [y])).signatures[0].graph


def observed(see):
    evaluator, seen = Evaluator(), []
    evaluator.observer = lambda node, results: seen.append(see(results[0])) or results
    evaluator.run(chain(), [X])
    return seen


def test_a_chain_works_in_one_piece_of_memory():
    assert len(set(observed(lambda result: result.ctypes.data))) == 1


@pytest.mark.parametrize("keep", [lambda result: result, lambda result: result[:1]], ids=["itself", "a view"])
def test_what_an_observer_keeps_stays_as_it_was(keep):
    assert all(map(np.array_equal, observed(keep), observed(lambda result: keep(result).copy())))
