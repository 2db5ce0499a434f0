"""References that do not pass through our readers: a sample's outputs, and a format's own framework."""

from functools import partial

import numpy as np
import pytest

from support import Net, noise
from tflite_exporter import ConverterError, pipeline
from tflite_exporter.cli import main
from tflite_exporter.readers.keras import oracle as keras_oracle
from tflite_exporter.readers.oracle import Oracle

X = noise(2, 3)


@pytest.fixture
def net():
    net = Net()
    x = net.input(X)
    net.op("Tanh", x, name="y")
    net.op("Neg", x, name="z")
    return net


def test_expected_outputs_vouch_for_the_reader(net):
    verification = net.convert(sample={"x0": X, "y": np.tanh(X.astype(np.float64)), "z": -X}).report.verification
    assert (verification.references, verification.reader_unchecked) == (("NumPy", "the sample's outputs"), "")


def test_an_output_that_the_sample_lacks_is_not_vouched_for(net):
    report = net.convert(sample={"x0": X, "y": np.tanh(X), "Z": -X}).report
    assert "no expected 'z'" in report.verification.reader_unchecked
    assert "'Z' is not used" in report.warnings[0]


@pytest.mark.parametrize("wrong", [X, np.tanh(X).T, np.array(["a"])], ids=["values", "shape", "type"])
def test_other_expected_outputs_fail(net, wrong):
    with pytest.raises(ConverterError, match=r"against the sample's outputs failed for output 'y'.*misread"):
        net.convert(sample={"x0": X, "y": wrong})


class Framework:
    def __init__(self, function):
        if function is None:
            raise ValueError("unknown layer")
        self.function = function

    def run(self, signature, inputs, outputs):
        return [self.function(inputs["x0"]), -inputs["x0"]]


def convert_against(function, net, monkeypatch):
    monkeypatch.setattr(pipeline, "oracle_of", lambda *_: Oracle("Framework", partial(Framework, function)))
    return net.convert(against_framework=True).report


def test_a_framework_that_agrees_is_named(net, monkeypatch):
    report = convert_against(np.tanh, net, monkeypatch)
    assert "and Framework" in report.verification.compared
    assert (report.verification.reader_unchecked, report.warnings) == ("", ())


def test_a_framework_that_differs_fails(net, monkeypatch):
    with pytest.raises(ConverterError, match="against Framework failed for output 'y'"):
        convert_against(np.sin, net, monkeypatch)


@pytest.mark.parametrize("function", [None, np.linalg.inv], ids=["load", "run"])
def test_a_framework_that_fails_is_no_reference(net, monkeypatch, function):
    report = convert_against(function, net, monkeypatch)
    assert "Framework" not in report.verification.compared
    assert "Framework cannot load or run" in report.verification.reader_unchecked
    assert "not compared with the source's framework" in report.warnings[0]


def test_the_summary_says_when_the_reader_went_unchecked(net, tmp_path, capsys):
    (tmp_path / "m.pb").write_bytes(net.graph_def.SerializeToString())
    assert main(["convert", str(tmp_path / "m.pb"), "-o", str(tmp_path / "m.tflite")]) == 0
    assert "the translation of the source was not checked: add --against-framework" in capsys.readouterr().out


@pytest.mark.parametrize(
    "entry",
    [
        {"class_name": "Lambda"},
        {"class_name": "Dense", "config": {"activation": {"class_name": "__lambda__"}}},
        {"class_name": "Mine", "config": {"function_type": "lambda"}},
        {"class_name": "function", "module": "mine"},
    ],
)
def test_code_is_found_anywhere_in_a_keras_configuration(entry):
    assert keras_oracle.code_in({"config": {"layers": [{"class_name": "Dense"}, entry]}})
    assert not keras_oracle.code_in({"config": {"layers": [{"class_name": "Dense", "module": "keras.layers"}]}})
