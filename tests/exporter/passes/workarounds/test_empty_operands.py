import numpy as np
import pytest

from support import Net, assert_same, noise, operator_counts, run
from tflite_exporter.schema.ir import dtypes

SAME = {"strides": (1, 1, 1, 1), "padding": "SAME"}


def rows(net, x):
    return net.op("Reshape", x, [-1, 16])


def columns(net, x):
    """The pictures are the last axis."""
    return net.op("Transpose", x, [3, 1, 2, 0])


def lengths(net, x):
    return net.op("Cast", net.op("Any", net.op("Greater", x, 0.0), [1, 2, 3]), DstT=dtypes.INT32)


def six_axes(net, x):
    return net.op("Reshape", columns(net, x), [2, 1, 2, 2, 2, -1])


# Each with the shape of its result when no picture is chosen.
STEPS = {
    "convolution": (lambda net, x: net.op("Conv2D", x, noise(3, 3, 4, 2), **SAME), (0, 2, 2, 2)),
    "depthwise": (lambda net, x: net.op("DepthwiseConv2dNative", x, noise(3, 3, 4, 1), **SAME), (0, 2, 2, 4)),
    "average pool": (lambda net, x: net.op("AvgPool", x, ksize=(1, 2, 2, 1), **SAME), (0, 2, 2, 4)),
    "max pool": (lambda net, x: net.op("MaxPool", x, ksize=(1, 2, 2, 1), **SAME), (0, 2, 2, 4)),
    "pooled channels": (lambda net, x: net.op("MaxPool", columns(net, x), ksize=(1, 2, 2, 1), **SAME), (4, 2, 2, 0)),
    "softmax": (lambda net, x: net.op("Softmax", columns(net, x)), (4, 2, 2, 0)),
    "log softmax": (lambda net, x: net.op("LogSoftmax", columns(net, x)), (4, 2, 2, 0)),
    "reversed": (lambda net, x: net.op("ReverseV2", columns(net, x), [1]), (4, 2, 2, 0)),
    "depth to space": (lambda net, x: net.op("DepthToSpace", x, block_size=2), (0, 4, 4, 1)),
    "space to depth": (lambda net, x: net.op("SpaceToDepth", x, block_size=2), (0, 1, 1, 16)),
    "unpack": (lambda net, x: net.op("Unpack", x, num=4, axis=3), (0, 2, 2)),
    "unpack, six axes": (lambda net, x: net.op("Unpack", six_axes(net, x), num=2, axis=3), (2, 1, 2, 2, 0)),
    "reversed, six axes": (lambda net, x: net.op("ReverseV2", six_axes(net, x), [2]), (2, 1, 2, 2, 2, 0)),
    "softmax, six axes": (lambda net, x: net.op("Softmax", six_axes(net, x)), (2, 1, 2, 2, 2, 0)),
    "slices": (lambda net, x: net.op("GatherNd", net.op("Transpose", x, [3, 0, 1, 2]), [[1], [3]]), (2, 0, 2, 2)),
    "mirror": (lambda net, x: net.op("MirrorPad", x, [[0, 0], [1, 1], [0, 0], [0, 0]], mode="REFLECT"), (0, 4, 2, 4)),
    "reversed sequences": (lambda net, x: net.op("ReverseSequence", x, lengths(net, x), seq_dim=1), (0, 2, 2, 4)),
    "rows and columns": (lambda net, x: net.op("MatMul", rows(net, x), rows(net, x), transpose_b=True), (0, 0)),
    "summed axis": (lambda net, x: net.op("MatMul", rows(net, x), rows(net, x), transpose_a=True), (16, 16)),
    "batch of products": (lambda net, x: net.op("BatchMatMulV2", x, x, adj_y=True), (0, 2, 2, 2)),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_search_that_finds_nothing_gives_an_empty_result(name):
    (step, shape), net, pictures = STEPS[name], Net(), noise(3, 2, 2, 4)
    x, is_chosen = net.input(pictures), net.input(np.array([True, False, True]))
    y = step(net, net.op("GatherV2", x, net.op("Reshape", net.op("Where", is_chosen), [-1]), 0))
    net.check(y)
    for xnnpack in (True, False):
        (got,) = run(net.convert(y).data, pictures, np.zeros(3, bool), xnnpack=xnnpack)
        np.testing.assert_array_equal(got, np.zeros(shape, np.float32), strict=True)


def test_an_unknown_batch_of_the_input_costs_nothing():
    net = Net()
    y = STEPS["convolution"][0](net, net.input(noise(3, 2, 2, 4), (None, 2, 2, 4)))
    assert operator_counts(net.convert(y)) == {"CONV_2D": 1}


@pytest.mark.parametrize(("start", "stop"), [(None, 4), (-4, None)])
def test_the_first_or_last_few_of_an_unknown_size_cost_nothing(start, stop):
    net, masks = Net(), {"begin_mask": int(start is None), "end_mask": int(stop is None)}
    some = net.op("StridedSlice", net.input(noise(6), (None,)), [start or 0], [stop or 0], [1], **masks)
    result = net.convert(net.op("Softmax", net.op("Reshape", some, [1, -1])))
    assert "PAD" not in operator_counts(result)
    for length in (3, 6):
        powers = np.exp(noise(length)[start:stop])
        assert_same(run(result.data, noise(length))[0], [powers / powers.sum()])
