import numpy as np
import pytest

import tflite_exporter
from support import Net, assert_same, noise, operator_counts, run
from tflite_exporter import ConverterError
from tflite_exporter.cli import main


def conv(net, x, channels, layout="NCHW"):
    return net.op("Conv2D", x, noise(3, 3, channels, 4), strides=(1, 1, 1, 1), padding="SAME", data_format=layout)


def shapes(result):
    (signature,) = result.report.signatures
    return [tuple(info.shape) for info in (*signature.inputs, *signature.outputs)]


@pytest.mark.parametrize("channels", [1, 3, 5])
@pytest.mark.parametrize("batch", [1, None])
def test_images_move_and_no_transpose_remains(batch, channels):
    net, picture = Net(), noise(1, channels, 6, 7)
    x = net.op("Sub", net.input(picture, (batch, channels, 6, 7)), noise(channels, 1, 1))
    y = net.op("Sigmoid", conv(net, x, channels))
    scores = net.op("Mean", y, [2, 3])
    moved = net.convert(y, scores, channels_last=True)
    assert shapes(moved) == [(batch, 6, 7, channels), (batch, 6, 7, 4), (batch, 4)]
    assert "TRANSPOSE" not in operator_counts(moved)
    assert moved.report.verification.status == "passed"
    features, means = run(net.convert(y, scores).data, picture)
    for got, expected in zip(
        run(moved.data, np.moveaxis(picture, 1, -1)), (np.moveaxis(features, 1, -1), means), strict=True
    ):
        assert_same(got, expected)


@pytest.mark.parametrize("shape", [(1, 3, 7, 2), (1, 6, 7, 1)])
def test_a_channels_last_model_stays_as_it_is(shape):
    net = Net()
    result = net.convert(conv(net, net.input(noise(*shape)), shape[-1], "NHWC"), channels_last=True)
    assert shapes(result) == [shape, (*shape[:-1], 4)]
    assert any("--channels-last=A,B" in warning for warning in result.report.warnings)


def test_attention_heads_are_no_image():
    net = Net()
    x = net.input(noise(1, 4, 5, 6))
    keys = net.op("Transpose", x, [0, 2, 3, 1])
    assert shapes(net.convert(net.op("BatchMatMulV2", keys, noise(4, 2)), channels_last=True))[0] == (1, 4, 5, 6)


def test_names_pick_the_ends():
    net = Net()
    y = net.op("Tanh", net.input(noise(2, 3, 5)), name="y")
    assert shapes(net.convert(y, channels_last=["y"])) == [(2, 3, 5), (2, 5, 3)]
    assert shapes(net.convert(y, channels_last="x0")) == [(2, 5, 3), (2, 3, 5)]
    with pytest.raises(ConverterError, match=r"'x1' is none of the inputs and outputs, which are: x0, y"):
        net.convert(y, channels_last=["x1"])
    with pytest.raises(ConverterError, match=r"'flat' has the shape \[30\].*leave it out"):
        net.convert(net.op("Reshape", y, [-1], name="flat"), channels_last=["flat"])


def test_the_flag_before_the_model_and_verify(tmp_path):
    net = Net()
    conv(net, net.input(noise(1, 3, 6, 7)), 3)
    source, result = tmp_path / "model.pb", tmp_path / "model.tflite"
    source.write_bytes(net.graph_def.SerializeToString())
    assert main(["convert", "--channels-last", str(source), "-o", str(result)]) == 0
    assert main(["verify", str(source), str(result), "--channels-last"]) == 0
    with pytest.raises(ConverterError, match="add --channels-last"):
        tflite_exporter.verify(source, result)
