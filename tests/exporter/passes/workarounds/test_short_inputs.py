import numpy as np
import pytest

from support import Net, assert_same, noise, operator_counts, run


def pool(net, x, op="MaxPool", size=3, stride=2, padding="VALID"):
    return net.op(op, x, ksize=(1, size, size, 1), strides=(1, stride, stride, 1), padding=padding)


def convolve(net, x, op="Conv2D", stride=1, **attrs):
    return net.op(op, x, noise(3, 3, 2, 2), strides=(1, stride, stride, 1), **{"padding": "VALID", **attrs})


# Each with a height at which TensorFlow's result has no rows.
WINDOWS = {
    "max pool": (pool, 2),
    "average pool": (lambda net, x: pool(net, x, "AvgPool", 2), 1),
    "convolution": (convolve, 2),
    "strided convolution": (lambda net, x: convolve(net, x, stride=2), 1),
    "dilated convolution": (lambda net, x: convolve(net, x, dilations=(1, 2, 2, 1)), 4),
    "depthwise convolution": (lambda net, x: convolve(net, x, "DepthwiseConv2dNative"), 2),
    "pools around a SAME pool": (
        lambda net, x: pool(net, pool(net, pool(net, x, size=2), padding="SAME"), size=2),
        1,
    ),
    "two pools": (lambda net, x: pool(net, pool(net, x, size=2), size=2), 1),
}


def pictures(net):
    return net.input(noise(2, 9, 8, 2), (None, None, None, 2))


@pytest.mark.parametrize("xnnpack", [True, False])
@pytest.mark.parametrize("name", WINDOWS)
def test_an_input_shorter_than_the_window_gives_no_rows(name, xnnpack):
    (window, height), net = WINDOWS[name], Net()
    y = net.op("Relu", window(net, pictures(net)))
    sums = net.op("Sum", y, [1, 2])
    assert net.check(y, sums)["PAD"] == 1
    got, got_sums = run(net.convert(y, sums).data, noise(2, height, 8, 2), xnnpack=xnnpack)
    assert got.shape[:2] == (2, 0)
    assert_same(got_sums, np.zeros((2, got.shape[3])))


def test_a_window_before_another_is_guarded_if_it_is_an_output_too():
    net = Net()
    first = pool(net, pictures(net), size=2)
    results = run(net.convert(first, pool(net, first, size=2)).data, noise(1, 1, 8, 2))
    assert [result.shape for result in results] == [(1, 0, 4, 2), (1, 0, 2, 2)]


def test_a_window_that_always_fits_costs_nothing():
    net = Net()
    padded = net.op("Pad", pictures(net), [[0, 0], [2, 0], [0, 2], [0, 0]])
    assert operator_counts(net.convert(pool(net, padded))) == {"PAD": 1, "MAX_POOL_2D": 1}


def test_a_pool_that_is_joined_to_its_input_costs_nothing():
    net = Net()
    x = pictures(net)
    small = pool(net, x, size=2)
    doubled = net.op("DepthToSpace", net.op("ConcatV2", small, small, 3), block_size=2)
    assert "PAD" not in operator_counts(net.convert(net.op("ConcatV2", x, doubled, 3)))


def test_a_convolution_after_padding_costs_nothing():
    net = Net()
    padded = net.op("Pad", pictures(net), [[0, 0], [0, 1], [0, 1], [0, 0]])
    assert operator_counts(net.convert(convolve(net, padded, stride=2))) == {"PAD": 1, "CONV_2D": 1}


def test_the_spare_window_is_quantized_too():
    net = Net()
    result = net.convert(convolve(net, pictures(net)), quantize="int8", calibration=noise(20, 9, 8, 2))
    assert result.report.quantization.float_operators == ()
    assert result.report.quantization.outputs[0].snr > 30
    assert run(result.data, noise(1, 2, 8, 2))[0].shape == (1, 0, 6, 2)


def test_gathered_windows_are_empty_too():
    net = Net()
    attrs = {"strides": (1, 2, 2, 1), "rates": (1, 2, 2, 1), "padding": "VALID"}
    y = net.op("Dilation2D", pictures(net), noise(3, 3, 2), **attrs)
    net.check(y)
    assert run(net.convert(y).data, noise(1, 2, 8, 2))[0].shape == (1, 0, 2, 2)
