"""Without data, a large model is measured in one pass and verified meanwhile. Here every model counts as large."""

import numpy as np
import pytest

import tflite_exporter
from support import Net, noise
from support.quantized import classifier
from tflite_exporter import ConverterError, pipeline
from tflite_exporter.quantize import job
from tflite_exporter.quantize.evaluation import shortcut
from tflite_exporter.verifier import head_start


@pytest.fixture(autouse=True)
def taken(monkeypatch):
    """Whether each shortcut has led to a result."""
    results, measure = [], shortcut.measure_in_one_pass

    def spy(*arguments):
        measured = measure(*arguments)
        results.append(measured is not None)
        return measured

    monkeypatch.setattr(job, "measure_in_one_pass", spy)
    monkeypatch.setattr(shortcut, "PARALLEL_FROM_BYTES", 0)
    monkeypatch.setattr(head_start, "has_large_weights", lambda model: True)
    return results


def figures(report):
    layers = [figure for layer in report.quantization.layers for figure in (layer.name, layer.snr, layer.own_snr)]
    return [report.verification.status, *(output.snr for output in report.quantization.outputs), *layers]


def assert_as_the_general_way(monkeypatch, convert):
    quick = convert()
    monkeypatch.setattr(job, "suits_shortcut", lambda *_: False)
    general = convert()
    assert quick.data == general.data
    assert quick.report.quantization.layers
    assert figures(quick.report) == pytest.approx(figures(general.report), abs=0.05)


def dense(net, x, width=64):
    return net.op("MatMul", x, noise(width, 300))


@pytest.mark.parametrize("mode", ["float16", "dynamic"])
def test_the_figures_are_those_of_the_general_way(monkeypatch, taken, mode):
    net, _ = classifier()
    assert_as_the_general_way(monkeypatch, lambda: net.convert(quantize=mode))
    assert taken == [True]


def test_outputs_may_repeat_be_integers_or_be_inputs(monkeypatch, taken):
    net = Net()
    x = net.input(noise(2, 64), shape=(None, 64))
    y = dense(net, x)
    outputs = net.op("ArgMax", y, 1), net.op("Identity", y), net.op("Identity", x), y
    assert_as_the_general_way(monkeypatch, lambda: net.convert(*outputs, quantize="dynamic"))
    assert taken == [True]


def test_a_quantized_output_is_compared_in_real_numbers(monkeypatch, taken):
    net = Net()
    net.op("MatMul", net.input(noise(1, 64)), noise(64, 300), name="kept")
    source = net.convert(quantize="int8", calibration=noise(4, 64), keep_float="kept", io_type="int8").data
    assert_as_the_general_way(monkeypatch, lambda: tflite_exporter.convert(source, quantize="dynamic"))
    assert taken == [True]


@pytest.mark.parametrize("trouble", ["NaN", "failure"])
def test_other_inputs_are_searched_for_if_the_first_do_not_suit_the_model(monkeypatch, taken, trouble):
    net = Net()
    if trouble == "NaN":
        x = net.op("Sqrt", net.input(noise(1, 64) ** 2))
    else:
        x = net.op("GatherV2", noise(3, 64), net.op("Mul", net.input(np.int32([0, 1, 0, 1, 1, 0])), 2), 0)
    y = dense(net, x)
    assert_as_the_general_way(monkeypatch, lambda: net.convert(y, quantize="dynamic"))
    assert taken == [False]


@pytest.mark.parametrize("min_snr", [None, 200])
def test_a_wrong_float_model_fails_before_anything_else(monkeypatch, min_snr):
    net, lower = Net(), pipeline.lower_model
    y = dense(net, net.input(noise(1, 64)))

    def lower_wrongly(*arguments):
        model = lower(*arguments)
        (layer,) = model.nodes()
        layer.attrs["fused_activation_function"] = "RELU"
        return model

    monkeypatch.setattr(pipeline, "lower_model", lower_wrongly)
    with pytest.raises(ConverterError, match="verification failed"):
        net.convert(y, quantize="float16", min_snr=min_snr)
