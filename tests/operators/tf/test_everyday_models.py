"""Operators with state, and those that TensorFlow runs only inside a model, against a series of recorded calls."""

import pytest

import tflite_exporter
from support import Net, noise
from support.saved_models import check_calls, everyday, recorded_calls
from tflite_exporter import ConverterError
from tflite_exporter.schema.ir.dtypes import INT32


@pytest.mark.parametrize("name", ["optimizer_steps", "training", "cudnn", "miopen", "augmented", "generator"])
def test_the_file_repeats_tensorflow_call_by_call(name, tmp_path):
    path = everyday(name, tmp_path)
    calls = recorded_calls(path)
    result = tflite_exporter.convert(path, signatures=[call["signature"] for call in calls])
    assert result.report.verification.status == "passed"
    for xnnpack in (True, False):
        check_calls(result.data, calls, xnnpack)


def test_stacked_cudnn_layers_are_refused():
    net = Net()
    state = net.const(noise(2, 1, 2))
    y = net.op("CudnnRNNV3", net.input(noise(3, 1, 2)), state, state, noise(96), [3])
    with pytest.raises(ConverterError, match="without a GPU"):
        net.convert(y)


def test_the_number_of_a_class_becomes_text_by_a_table():
    net = Net()
    best = net.op("ArgMax", net.input([[0.0] * 11 + [1.0], [1.0] + [0.0] * 11]), 1, output_type=INT32)
    text = net.op("AsString", net.op("ExpandDims", best, 1))
    assert "GATHER" in net.check(text, expected=[[b"11"], [b"0"]])
