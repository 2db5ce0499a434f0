import itertools

import numpy as np
import pytest

from support import Net, noise, run
from support.quantized import measured_snr, operators, snr
from tflite_exporter import ConverterError


def network(*widths, bias=True):
    net = Net()
    x = net.input(noise(1, widths[0]), shape=(None, widths[0]))
    for seed, shape in enumerate(itertools.pairwise(widths)):
        x = net.op("MatMul", net.op("Tanh", x) if seed else x, noise(*shape, seed=seed) / shape[0] ** 0.5)
        x = net.op("BiasAdd", x, noise(shape[1]) / 4) if bias else x
    return net, x


def weights(data):
    return [(inputs[1].type, inputs[1].block_size) for _, inputs, _ in operators(data, "FULLY_CONNECTED")]


def correlated(count, width, seed):
    """Most of their power lies in eight directions, and their mean is not zero."""
    return noise(count, 8, seed=seed) @ noise(8, width, seed=9) / 3 + noise(count, width, seed=seed + 1) / 20 + 0.3


@pytest.mark.parametrize(
    ("block_size", "expected"),
    [
        (None, [("int4", 32), ("int4", 32), ("int8", None), ("int8", None), ("int8", None)]),
        (128, [("int4", 128), ("int4", 96), ("int8", None), ("int8", None), ("int8", None)]),
        (0, [("int4", None), ("int4", None), ("int4", None), ("int8", None), ("int8", None)]),
    ],
)
def test_layers_get_the_blocks_that_fit_and_the_output_layer_stays_int8(block_size, expected):
    net, y = network(256, 192, 50, 65, 64, 64)
    data = net.convert(y, quantize="int4", block_size=block_size).data
    assert weights(data) == expected
    assert len(data) < 0.75 * len(net.convert(y, quantize="dynamic").data)
    assert measured_snr(net.convert(y).data, data, noise(7, 256, seed=5)) > 14


def test_a_lone_layer_becomes_int4_and_both_kernels_compute_the_same():
    net, y = network(128, 64)
    data, x = net.convert(y, quantize="int4").data, noise(5, 128, seed=3)
    assert weights(data) == [("int4", 32)]
    assert b"2.21.0" in data
    assert measured_snr(net.convert(y).data, data, x) > 20.5
    assert snr(run(data, x, xnnpack=False)[0], run(data, x, xnnpack=True)[0]) > 38


def test_too_few_rows_for_the_builtin_kernel_stay_int8():
    net, y = network(512, 3)
    result = net.convert(y, quantize="int4")
    assert weights(result.data) == [("int8", None)]
    assert any("no weights became int4" in warning for warning in result.report.warnings)


@pytest.mark.parametrize("size", [1e-9, 3e-4, 1e4, 1e7])
def test_weights_of_any_size_keep_their_precision(size):
    net = Net()
    matrix = noise(64, 32) * np.float32(size)
    matrix[:32, :4] = 0
    y = net.op("MatMul", net.input(noise(4, 64)), matrix)
    assert measured_snr(net.convert(y).data, net.convert(y, quantize="int4").data, noise(4, 64, seed=3)) > 19


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("block_size", [32, 0])
def test_data_makes_the_rounding_better_on_other_data(block_size, bias):
    net, y = network(128, 64, bias=bias)
    exact, unseen = net.convert(y).data, correlated(50, 128, seed=4)
    plain, fitted = (
        net.convert(y, quantize="int4", block_size=block_size, calibration=data).data
        for data in (None, [[correlated(40, 128, seed=seed)] for seed in range(10, 30, 2)])
    )
    assert measured_snr(exact, fitted, unseen) > measured_snr(exact, plain, unseen) + 8


@pytest.mark.parametrize("block_size", [32, 0])
@pytest.mark.parametrize("tokens", [np.int32(3), np.array([[3, 99, 0], [5, 5, 7]], np.int64)])
def test_a_table_is_looked_up_in_int4(tokens, block_size):
    net = Net()
    y = net.op("GatherV2", noise(100, 64), net.input(tokens, shape=(None,) * tokens.ndim), 0)
    data = net.convert(y, quantize="int4", block_size=block_size).data
    assert [inputs[1].type for _, inputs, _ in operators(data, "EMBEDDING_LOOKUP")] == ["int4"]
    assert run(data, tokens)[0].shape == (*tokens.shape, 64)
    assert measured_snr(net.convert(y).data, data, tokens) > 18


def test_a_table_of_odd_width_stays_int8():
    net = Net()
    y = net.op("GatherV2", noise(100, 33), net.input([3, 99]), 0)
    data = net.convert(y, quantize="int4", block_size=0).data
    assert measured_snr(net.convert(y).data, data, [3, 99]) > 35


def test_layers_with_equal_weights_share_them():
    net, matrix = Net(), noise(64, 64) / 8
    x = net.input(noise(4, 64))
    for _ in range(3):
        x = net.op("Tanh", net.op("MatMul", x, matrix.copy()))
    data = net.convert(x, quantize="int4", calibration=noise(10, 4, 64)).data
    assert len({inputs[1].buffer for _, inputs, _ in operators(data, "FULLY_CONNECTED")}) == 1
    assert weights(data) == [("int4", 32)] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block_size": 48}, "give a multiple of 32"),
        ({"block_size": -32}, "give a multiple of 32"),
        ({"block_size": "32"}, "give a multiple of 32"),
        ({"block_size": 32, "quantize": "dynamic"}, "--block-size needs --quantize int4"),
        ({"target": "micro"}, "use --quantize int8"),
        ({"target": "gpu"}, "use --quantize dynamic"),
        ({"runtime": "2.20"}, "use --quantize dynamic"),
        ({"runtime": "2.22", "block_size": 0}, "needs release 2.23"),
    ],
)
def test_what_cannot_run_is_refused(options, message):
    net, y = network(64, 64)
    with pytest.raises(ConverterError, match=message):
        net.convert(y, **{"quantize": "int4", **options})
