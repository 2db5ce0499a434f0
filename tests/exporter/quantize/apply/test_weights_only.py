import numpy as np
import pytest

from support import Net, noise
from support.quantized import WINDOW, classifier, measured_snr, operators, pictures


def test_float16_halves_the_weights():
    net, y = classifier()
    exact, result = net.convert(y).data, net.convert(y, quantize="float16")
    assert {inputs[0].type for _, inputs, _ in operators(result.data, "DEQUANTIZE")} == {"float16"}
    assert len(result.data) < 0.65 * len(exact)
    assert measured_snr(exact, result.data, pictures(20)) > 60
    assert result.report.quantization.measured_on == "seeded inputs"


@pytest.mark.parametrize("size", [1e6, 1e-9])
def test_weights_beyond_float16_stay_float32(size):
    net = Net()
    y = net.op("MatMul", net.input(noise(1, 16)), noise(16, 16) * np.float32(size))
    assert net.convert(y, quantize="float16").data == net.convert(y).data


def test_dynamic_leaves_small_weights_in_float():
    net, y = classifier()
    data = net.convert(y, quantize="dynamic").data
    assert [operators(data, name)[0][1][1].type for name in ("CONV_2D", "FULLY_CONNECTED")] == ["float32", "int8"]
    assert measured_snr(net.convert(y).data, data, pictures(20)) > 33


@pytest.mark.parametrize("calibration", [None, noise(10, 1, 4, 4, 128)], ids=["no data", "data"])
@pytest.mark.parametrize(
    ("op", "shape"),
    [
        ("Conv2D", (3, 3, 128, 4)),
        ("Conv2D", (3, 3, 128, 1)),
        ("Conv2D", (3, 3, 64, 4)),
        ("DepthwiseConv2dNative", (3, 3, 128, 2)),
        ("Conv2DBackpropInput", (3, 3, 2, 128)),
        ("BatchMatMulV2", (4, 128, 4)),
    ],
)
def test_dynamic_layers(op, shape, calibration):
    net = Net()
    x = net.input(noise(1, 4, 4, 128))
    inputs = ([1, 4, 4, 2], noise(*shape), x) if op == "Conv2DBackpropInput" else (x, noise(*shape))
    y = net.op(op, *inputs, **({} if op == "BatchMatMulV2" else WINDOW))
    exact, data = net.convert(y).data, net.convert(y, quantize="dynamic", calibration=calibration).data
    assert len(data) < 0.7 * len(exact)
    assert measured_snr(exact, data, noise(1, 4, 4, 128)) > 33


def test_an_embedding_is_looked_up_before_it_becomes_float():
    net = Net()
    y = net.op("GatherV2", noise(100, 16), net.input([3, 99]), 0)
    data = net.convert(y, quantize="dynamic").data
    assert [name for name, _, _ in operators(data)] == ["GATHER", "DEQUANTIZE"]
    assert measured_snr(net.convert(y).data, data, [3, 99]) > 35
