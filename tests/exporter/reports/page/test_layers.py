"""The expected figures are worked out from the models' definitions."""

import pytest

from support import TESTDATA, Net, noise
from support.pages import looping_net
from tflite_exporter import convert
from tflite_exporter.readers.tflite.description import describe_file, parse_file
from tflite_exporter.readers.tflite.wiring import read_wiring
from tflite_exporter.reports.page.layers import find_layers
from tflite_exporter.reports.page.sizes import concrete_sizes


@pytest.fixture
def layers_of(tmp_path):
    def layers_and_notes(conversion):
        path = str(tmp_path / "m.tflite")
        conversion.save(path)
        subgraphs = parse_file(path, read_wiring)
        sizes = concrete_sizes(path, subgraphs, describe_file(path).signatures)
        return find_layers(subgraphs, [0], sizes.shapes, {}), sizes.notes

    return layers_and_notes


def test_the_costs_of_the_digit_classifier(layers_of):
    layers, notes = layers_of(convert(TESTDATA / "digits.pb", verify=False))
    assert notes == ["Counted with image as [1, 8, 8, 1]."]
    assert [layer.title for layer in layers[:3]] == ["CONV_2D + RELU6", "DEPTHWISE_CONV_2D", "CONV_2D + RELU"]
    assert [layer.macs for layer in layers] == [64 * 8 * 9, 64 * 8 * 9, 64 * 16 * 8, 0, 256 * 10, 0]
    assert [layer.weight_bytes / 4 for layer in layers] == [72 + 8, 72 + 8, 128 + 16, 0, 2560 + 10, 0]
    assert [layer.live_bytes / 4 for layer in layers] == [64 + 512, 512 + 512, 512 + 1024, 1024 + 256, 256 + 10, 20]


def test_shared_float16_weights_count_once_and_a_skipped_tensor_stays_live(layers_of):
    net = Net()
    x, weights = net.input(noise(1, 10)), net.const(noise(10, 10))
    y = net.op("Sub", x, net.op("MatMul", net.op("Tanh", net.op("MatMul", x, weights)), weights))
    layers, _ = layers_of(net.convert(y, quantize="float16", verify=False))
    assert [(layer.precision, layer.weight_bytes, layer.live_bytes) for layer in layers] == [
        ("hybrid", 200, 80),
        ("float", 0, 120),
        ("hybrid", 0, 120),
        ("float", 0, 120),
    ]


def test_a_loops_body_has_the_sizes_of_a_run_and_holds_its_callers_tensors(layers_of):
    net, y = looping_net()
    layers, notes = layers_of(net.convert(y, verify=False))
    by_name = {layer.operator.name: layer for layer in layers}
    assert notes == ["Counted with x as [1, 32, 4]."] and by_name["FULLY_CONNECTED"].macs == 32 * 4 * 4
    assert by_name["FULLY_CONNECTED"].live_bytes >= by_name["WHILE"].live_bytes + 2 * 32 * 4 * 4


def test_sizes_that_cannot_be_found_are_noted(layers_of):
    net = Net()
    _, (note,) = layers_of(net.convert(net.op("Cholesky", net.input(noise(3, 3))), allow_flex_ops=True, verify=False))
    assert note.startswith("Unknown sizes count as 1") and "custom or Flex operators" in note
