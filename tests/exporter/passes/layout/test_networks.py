"""Counts the operators of whole channels-first networks. One transpose at each end is the least possible."""

import numpy as np
import pytest

from support import Net, noise
from support.random_graphs import RandomLayoutGraph
from tflite_exporter.base.selection import Selection
from tflite_exporter.passes.control_flow.loop_parameters import specialise
from tflite_exporter.passes.layout.apply import choose_layouts
from tflite_exporter.readers.formats import open_source, read_model

CHANNELS, BLOCKS = 8, 4


def conv(net, x, channels=CHANNELS, size=3):
    weights = noise(size, size, channels, channels, seed=len(net.graph_def.node)) / (size * channels**0.5)
    y = net.op("Conv2D", x, weights, strides=(1, 1, 1, 1), padding="SAME", data_format="NCHW")
    return net.op("BiasAdd", y, noise(channels), data_format="NCHW")


def silu(net, x):
    y = conv(net, x)
    return net.op("Mul", y, net.op("Sigmoid", y))


def residual(net, x):
    return net.op("Relu", net.op("AddV2", conv(net, net.op("Relu", conv(net, x))), x))


def squeeze_excite(net, x):
    y = conv(net, x)
    gate = net.op("Sigmoid", net.op("MatMul", net.op("Mean", y, [2, 3]), noise(CHANNELS, CHANNELS)))
    return net.op("Mul", y, net.op("Reshape", gate, [-1, CHANNELS, 1, 1]))


def normalised(net, x, axes):
    centred = net.op("Sub", x, net.op("Mean", x, axes, keep_dims=True))
    variance = net.op("Mean", net.op("Square", centred), axes, keep_dims=True)
    return net.op("Mul", centred, net.op("Rsqrt", net.op("AddV2", variance, 1e-3)))


def layer_norm(net, x):
    return net.op("Mul", normalised(net, conv(net, x), [1]), noise(CHANNELS, 1, 1))


def instance_norm(net, x):
    return normalised(net, conv(net, x), [2, 3])


def group_norm(net, x):
    y = conv(net, x)
    batch = net.op("StridedSlice", net.op("Shape", y), [0], [1], [1])
    groups = net.op("Reshape", y, net.op("ConcatV2", batch, [2, -1], 0))
    return net.op("Reshape", normalised(net, groups, [2]), net.op("Shape", y))


def split_and_join(net, x):
    halves = net.op("Split", 1, conv(net, x), num_split=2)
    return net.op("ConcatV2", conv(net, f"{halves}:1", CHANNELS // 2), halves, 1)


def pad_and_slice(net, x):
    padded = net.op("MirrorPad", conv(net, x), [[0, 0], [0, 0], [1, 1], [2, 0]], mode="REFLECT")
    return net.op("StridedSlice", padded, [0, 2, 1], [0, 0, -1], [1, 1, 1], ellipsis_mask=1, end_mask=2)


def quantized(net, x):
    return net.op("FakeQuantWithMinMaxArgs", conv(net, x), min=-4.0, max=4.0, num_bits=16)


def shuffle(net, x):
    groups = net.op("Reshape", split_and_join(net, x), [-1, 2, CHANNELS // 2, 5, 6])
    return net.op("Reshape", net.op("Transpose", groups, [0, 2, 1, 3, 4]), [-1, CHANNELS, 5, 6])


def network(block, shape):
    net = Net()
    x = net.input(noise(shape[0] or 2, CHANNELS, 5, 6), shape)
    for _ in range(BLOCKS):
        x = block(net, x)
    return net, conv(net, x)


@pytest.mark.parametrize("shape", [(1, CHANNELS, 5, 6), (None, CHANNELS, 5, 6), (None, CHANNELS, None, None)], ids=str)
@pytest.mark.parametrize(
    "block",
    [silu, residual, squeeze_excite, layer_norm, instance_norm, group_norm, split_and_join, pad_and_slice, quantized],
)
def test_a_network_runs_channels_last_from_end_to_end(block, shape):
    net, y = network(block, shape)
    assert net.check(y)["TRANSPOSE"] == 2


@pytest.mark.parametrize("batch", [1, None])
def test_a_channel_shuffle_is_one_transpose(batch):
    net, y = network(shuffle, (batch, CHANNELS, 5, 6))
    assert net.check(y)["TRANSPOSE"] == 2 + BLOCKS


def test_flattening_for_a_dense_layer_reorders_its_weights():
    net, y = network(silu, (None, CHANNELS, 5, 6))
    flat = net.op("Reshape", net.op("Relu", y), [-1, CHANNELS * 30])
    assert net.check(net.op("MatMul", flat, noise(CHANNELS * 30, 3)))["TRANSPOSE"] == 1


def test_a_transpose_stays_before_readers_that_would_each_need_one():
    net = Net()
    x = net.op("Transpose", net.input(noise(2, 3, 4)), [2, 0, 1])
    assert net.check(*(net.op(name, x) for name in ("Tanh", "Abs", "Exp")))["TRANSPOSE"] == 1


def test_the_pass_never_adds_transposes():
    counts = []
    for seed in range(100):
        graph = RandomLayoutGraph(seed)
        model = specialise(read_model(open_source(graph.net.graph_def), Selection(outputs=graph.outputs)))
        before = sum(node.op == "tf.Transpose" for node in model.nodes())
        choose_layouts(model)
        counts.append((before, sum(node.op == "tf.Transpose" for node in model.nodes())))
    before, after = np.array(counts).T
    assert (after <= before).all()
    assert after.sum() < 0.8 * before.sum()
