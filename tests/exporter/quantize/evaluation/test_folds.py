"""The figure is an estimate for inputs that calibration has not seen."""

import numpy as np
import pytest

from support import Net, noise
from support.quantized import measured_snr
from tflite_exporter.quantize.calibration import statistics
from tflite_exporter.quantize.evaluation.float_outputs import FloatOutputs


@pytest.fixture
def net():
    net = Net()
    net.op("MatMul", net.input(noise(1, 48)), noise(48, 8), name="y")
    return net


@pytest.mark.cross_validates
def test_a_sample_beyond_the_range_of_the_others_lowers_the_figure(net):
    rows = noise(20, 48)
    rows[7] *= 3
    result = net.convert(quantize="int8", calibration=rows)
    (output,) = result.report.quantization.outputs
    exact = net.convert().data
    on_itself = min(measured_snr(exact, result.data, row[None]) for row in rows)
    assert output.snr_interval[0] < output.snr < on_itself - 6
    assert output.snr_interval[1] > on_itself - 6
    assert result.report.quantization.measured_on == "the 20 calibration samples, cross-validated"


@pytest.mark.parametrize("is_small", [False, pytest.param(True, marks=pytest.mark.cross_validates)])
def test_every_sample_counts_towards_the_range_in_any_order(net, is_small):
    rows = np.linspace(0, 2.55, 5, dtype=np.float32)[:, None] * np.linspace(-1, 1, 48, dtype=np.float32)
    first, second = (net.convert(quantize="int8", calibration=x, io_type="int8") for x in (rows, rows[::-1]))
    assert first.report.inputs[0].scale == pytest.approx(0.02)
    assert (first.data, first.report.quantization) == (second.data, second.report.quantization)
    assert first.report.quantization.measured_on.startswith("the 5" if is_small else "1 of the 5")


def test_too_few_samples_are_called_optimistic(net):
    report = net.convert(quantize="int8", calibration=noise(4, 48)).report.quantization
    assert "optimistic" in report.measured_on
    assert report.outputs[0].snr_interval is None


def test_calibration_gives_the_float_outputs_of_the_samples_that_are_set_aside(net, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(statistics, "gives_outputs", lambda _: False)
        expected = net.convert(quantize="int8", calibration=noise(30, 48)).report.quantization
    monkeypatch.delattr(FloatOutputs, "_run")
    assert net.convert(quantize="int8", calibration=noise(30, 48)).report.quantization == expected
