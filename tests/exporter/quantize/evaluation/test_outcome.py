"""The verdict is on the file that is written."""

import numpy as np
import pytest

from support import Net, noise
from tflite_exporter import ConverterError, lite
from tflite_exporter.quantize.evaluation.measure import tally
from tflite_exporter.quantize.evaluation.outcome import estimate
from tflite_exporter.quantize.report import OutputError

PIXELS = np.random.default_rng(0).uniform(0, 255, (20, 4, 4, 3)).astype(np.float32)
MISFIT = {"quantize": "int8", "calibration": PIXELS, "io_type": "uint8", "mean": 127.5, "std": 127.5}


@pytest.fixture
def net():
    net = Net()
    net.op("Conv2D", net.input(PIXELS[:1]), noise(1, 1, 3, 4), strides=(1, 1, 1, 1), padding="SAME", name="y")
    return net


def test_the_figures_are_those_of_the_quantized_file(net):
    report = net.convert(quantize="int8", calibration=PIXELS).report
    assert report.verification.status == "passed"
    assert report.verification.snr == report.quantization.outputs[0].snr
    assert 1e-3 < report.verification.max_error < 0.05


def test_noise_fails_and_the_flags_are_blamed(net):
    with pytest.raises(ConverterError, match=r"gives noise.*--mean and --std describe 'x0' from -1 to 1.*--min-snr"):
        net.convert(**MISFIT)


def test_noise_that_min_snr_allows_is_written_but_has_not_passed(net):
    report = net.convert(**MISFIT, min_snr=-10).report
    assert report.verification.status == "not checked"
    assert "--mean and --std" in report.warnings[0]


def test_the_quantized_file_is_run_on_the_sample_too(net):
    with pytest.raises(ConverterError, match=r"noise: on the sample.*the calibration data has 'x0' from"):
        net.convert(quantize="int8", calibration=PIXELS / 255, sample={"x0": PIXELS[:1]})


def test_lite_has_the_limit_and_the_report(net):
    converter = lite.TFLiteConverter.from_frozen_graph(net.graph_def, None, None)
    converter.optimizations, converter.representative_dataset = [lite.Optimize.DEFAULT], lambda: [[PIXELS[:1]]]
    assert len(converter.convert()) == converter.report.size
    converter.min_snr = 90
    with pytest.raises(ConverterError, match="below --min-snr 90"):
        converter.convert()
    assert converter.report is None


@pytest.mark.parametrize(("seen", "folds", "expected"), [(15, 5, 15), (30, 1, 20), (30, 5, 20.86), (150, 5, 20.97)])
def test_the_files_own_figure_adds_under_a_decibel_to_that_of_the_folds(seen, folds, expected):
    assert estimate(OutputError("y", 20.0), OutputError("y", seen), folds).snr == expected


@pytest.mark.filterwarnings("error")
def test_infinite_outputs_are_left_out_without_a_warning_from_numpy():
    found = tally(np.float32([3, np.inf]), np.float32([2, np.inf]))
    assert (found.signal, found.noise, found.max_error) == (9, 1, 1)
