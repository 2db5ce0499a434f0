"""Quantization through the command line and `lite`."""

import json
import types

import numpy as np
import pytest

from support import Net, noise
from support.quantized import classifier, operators, pictures
from tflite_exporter import ConverterError, lite
from tflite_exporter.cli import main

INT16 = lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.pb").write_bytes(classifier()[0].graph_def.SerializeToString())
    np.save("data.npy", pictures(10))
    return tmp_path


def convert(*flags):
    return main(["convert", "m.pb", "--quantize", "int8", "--calibration", "data.npy", *flags])


def test_the_summary_and_the_json_say_what_it_cost(folder, capsys):
    assert convert("--json") == 0
    report = json.loads(capsys.readouterr().out)["quantization"]
    assert convert() == 0
    text = capsys.readouterr().out
    assert f"scores: {report['outputs'][0]['snr']:.1f} dB, top-1 agreement" in text
    assert min(report["layers"], key=lambda layer: layer["own_snr"])["name"] in text.partition("worst layers")[2]


def test_min_snr_fails_the_build_and_leaves_only_the_report(folder, capsys):
    assert convert("--min-snr", "90", "--report", "r.html") == 1
    assert "below --min-snr 90" in capsys.readouterr().err
    assert sorted(path.name for path in folder.iterdir()) == ["data.npy", "m.pb", "r.html"]
    assert convert("--min-snr", "15") == 0


@pytest.mark.parametrize(
    "flags",
    [
        ["--calibration", "data.npy"],
        ["--quantize", "dynamic", "--io-type", "int8"],
        ["--quantize=int8", "--keep-float=("],
    ],
)
def test_contradictions_are_wrong_usage(folder, flags):
    with pytest.raises(SystemExit, match="2"):
        main(["convert", "m.pb", *flags])


def test_a_collapse_is_a_warning_that_names_its_layer(tmp_path):
    net = Net()
    x = net.op("Mul", net.op("Tanh", net.input(noise(1, 8))), [1e4] + [1.0] * 7, name="<b>wide</b>")
    y = net.op("MatMul", x, np.eye(8, dtype=np.float32)[:, 1:], name="narrow")
    report = net.convert(y, quantize="int8", calibration=noise(20, 8), min_snr=-9, report=tmp_path / "r.html").report
    (warning,) = report.warnings
    assert "poor result" in warning
    assert report.quantization.worst_layers()[0].name == "narrow"
    page = (tmp_path / "r.html").read_text()
    assert ("Signal to noise by layer" in page, "poor result" in page, "&lt;b&gt;wide" in page) == (True, True, True)
    assert not any(text in page for text in ("<b>", "<script", "http"))


@pytest.mark.parametrize(
    ("data", "ops", "supported_types", "expected"),
    [
        (False, [], [], ["float32", "int8"]),
        (False, [], [np.float16], ["float32", "float32"]),
        (True, [], [types.SimpleNamespace(name="float16")], ["float32", "float32"]),
        (True, [], [], ["int8", "int8"]),
        (True, [lite.OpsSet.TFLITE_BUILTINS_INT8], [], ["int8", "int8"]),
        (True, [INT16], [], ["int16", "int8"]),
    ],
)
def test_lite_chooses_the_mode_as_tensorflow_does(folder, data, ops, supported_types, expected):
    converter = lite.TFLiteConverter.from_frozen_graph("m.pb", ["image"], ["scores"])
    converter.optimizations = [lite.Optimize.DEFAULT]
    converter.representative_dataset = (lambda: ([x[None]] for x in pictures(3))) if data else None
    converter.target_spec = lite.TargetSpec(ops, supported_types)
    result = converter.convert()
    assert [tensor.type for tensor in operators(result, "FULLY_CONNECTED")[0][1][:2]] == expected
    assert any(inputs[0].type == "float16" for _, inputs, _ in operators(result)) == bool(supported_types)


def test_lite_sets_each_end_by_itself(folder):
    converter = lite.TFLiteConverter.from_frozen_graph("m.pb", ["image"], ["scores"])
    converter.inference_input_type = np.uint8
    with pytest.raises(ConverterError, match="uint8 inputs"):
        converter.convert()
    converter.optimizations = {lite.Optimize.DEFAULT}
    converter.representative_dataset = lite.RepresentativeDataset(lambda: [{"image": pictures(3)}])
    found = operators(converter.convert())
    assert (found[0][1][0].type, found[-1][2][0].type) == ("uint8", "float32")
