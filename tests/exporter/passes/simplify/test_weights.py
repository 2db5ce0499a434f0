import numpy as np
import pytest

from support import Net, noise, run

IMAGE = noise(1, 8, 8, 3)


@pytest.fixture
def net():
    return Net()


def conv(net, x, weights=None, padding="SAME", stride=1, **attrs):
    weights = noise(3, 3, 3, 4) if weights is None else weights
    return net.op("Conv2D", x, weights, strides=(1, stride, stride, 1), padding=padding, **attrs)


def test_bias_batch_norm_and_activation_fold_into_a_convolution(net):
    y = net.op("BiasAdd", conv(net, net.input(IMAGE, (None, None, None, 3))), noise(4))
    statistics = [noise(4, seed=1), noise(4, seed=2), noise(4, seed=3), np.exp(noise(4))]
    y = net.op("Relu6", net.op("FusedBatchNormV3", y, *statistics, is_training=False))
    assert net.check(y) == {"CONV_2D": 1}


def test_nothing_folds_across_an_activation_or_into_an_output(net):
    y = conv(net, net.input(IMAGE))
    assert net.check(net.op("Mul", net.op("Relu", y), -2.0)) == {"CONV_2D": 1, "MUL": 1}
    assert net.check(y, net.op("Mul", y, 2.0)) == {"CONV_2D": 1, "MUL": 1}


def test_shared_weights_are_scaled_for_one_use_only(net):
    weights = net.const(np.ones((1, 1, 3, 1), np.float32))
    scaled, plain = net.op("Mul", conv(net, net.input(IMAGE), weights), 3.0), conv(net, net.input(-IMAGE), weights)
    total = IMAGE.sum(-1, keepdims=True)
    assert net.check(scaled, plain, expected=[3 * total, -total]) == {"CONV_2D": 2}


@pytest.mark.parametrize(("padding", "counts"), [("VALID", {"CONV_2D": 1}), ("SAME", {"ADD": 1, "CONV_2D": 1})])
def test_a_shift_folds_only_into_an_unpadded_convolution(net, padding, counts):
    assert net.check(conv(net, net.op("Sub", net.input(IMAGE), 0.5), padding=padding)) == counts


@pytest.mark.parametrize(
    ("pads", "stride", "shape", "merged"),
    [
        ([1, 1], 1, (None, None, None, 3), True),
        ([0, 1], 2, (1, 8, 8, 3), True),
        ([1, 0], 2, (1, 8, 8, 3), False),
        ([0, 1], 2, (1, None, None, 3), False),
    ],
)
def test_zero_padding_becomes_same_only_where_it_is(net, pads, stride, shape, merged):
    padded = net.op("Pad", net.input(IMAGE, shape), [[0, 0], pads, pads, [0, 0]])
    assert ("PAD" not in net.check(conv(net, padded, padding="VALID", stride=stride))) == merged


def test_zero_padding_stays_before_a_pool(net):
    padded = net.op("Pad", net.input(-np.abs(IMAGE)), [[0, 0], [1, 1], [1, 1], [0, 0]])
    y = net.op("MaxPool", padded, ksize=(1, 3, 3, 1), strides=(1, 1, 1, 1), padding="VALID")
    assert net.check(y) == {"PAD": 1, "MAX_POOL_2D": 1}


@pytest.mark.parametrize("batch", [1, None])
def test_space_to_batch_around_a_convolution_is_dilation(net, batch):
    x = net.input(noise(1, 7, 8, 3), (batch, 7, 8, 3))
    spread = net.op("SpaceToBatchND", x, [2, 2], [[2, 3], [2, 2]])
    y = net.op("BiasAdd", conv(net, spread, padding="VALID"), noise(4))
    assert net.check(net.op("BatchToSpaceND", y, [2, 2], [[0, 1], [0, 0]])) == {"CONV_2D": 1}


def test_one_dimensional_layers_fuse_across_their_reshapes(net):
    x = net.input(noise(2, 9, 3), (None, None, 3))
    for width in (3, 4):
        y = net.op("Squeeze", conv(net, net.op("ExpandDims", x, 1), noise(1, 3, width, 4)), squeeze_dims=(1,))
        x = net.op("Relu", net.op("BiasAdd", y, noise(4)))
    counts = net.check(x)
    assert counts["CONV_2D"] == 2
    assert sum(counts.values()) == 4


def test_tensordot_is_one_dense_layer(net):
    x = net.input(noise(2, 5, 3), (None, None, 3))
    product = net.op("MatMul", net.op("Reshape", x, [-1, 3]), noise(3, 4))
    shape = net.op("ConcatV2", net.op("GatherV2", net.op("Shape", x), [0, 1], 0), [4], 0)
    y = net.op("BiasAdd", net.op("Reshape", product, shape), noise(4))
    assert net.check(y, expected=noise(2, 5, 3) @ noise(3, 4) + noise(4)) == {"FULLY_CONNECTED": 1}


def test_a_dense_layer_does_not_flatten_more_axes_than_xnnpack_takes(net):
    x = noise(2, 1, 2, 2, 1, 2, 3)
    y = net.op("MatMul", net.op("Reshape", net.input(x), [-1, 3]), noise(3, 4))
    assert net.check(y, expected=x.reshape(-1, 3) @ noise(3, 4)) == {"RESHAPE": 1, "FULLY_CONNECTED": 1}


def test_channels_first_needs_one_transpose_at_each_end(net):
    x = conv(net, net.input(noise(1, 3, 8, 8)), data_format="NCHW")
    for seed in range(3):
        y = net.op(
            "BiasAdd", conv(net, x, noise(3, 3, 4, 4, seed=seed), data_format="NCHW"), noise(4), data_format="NCHW"
        )
        x = net.op("Relu", net.op("AddV2", y, x))
    assert net.check(x) == {"TRANSPOSE": 2, "CONV_2D": 4, "ADD": 3}


def test_a_division_before_floor_stays_exact(net):
    numbers = np.arange(1, 200, dtype=np.float32) * 41
    y = net.op("Floor", net.op("RealDiv", net.input(numbers), 41.0))
    assert run(net.convert(y).data, numbers)[0].tolist() == list(range(1, 200))


def test_a_large_offset_is_not_folded(net):
    times = np.float32(1e6) + np.arange(4, dtype=np.float32)[:, None] / 8
    y = net.op("MatMul", net.op("Sub", net.input(times), 1e6), np.array([[0.3]], np.float32))
    net.check(y, expected=np.arange(4)[:, None] / 8 * 0.3)
