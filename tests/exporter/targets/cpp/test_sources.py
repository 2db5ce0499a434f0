import json
import re

import pytest

from support import TESTDATA, Net, noise
from support.devices import awkward, digits
from support.recurrent import keras_rnn
from tflite_exporter import convert
from tflite_exporter.cli import main

DIGITS = str(TESTDATA / "digits.pb")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_resolver_has_exactly_the_models_operators(folder):
    result = digits(target="micro", c_array="net")
    text = (folder / "net_resolver.h").read_text()
    methods = ["Conv2D", "DepthwiseConv2D", "FullyConnected", "MaxPool2D", "Softmax"]
    assert re.findall(r"resolver\.Add(\w+)", text) == methods
    assert "MicroMutableOpResolver<5>" in text
    assert bytes.fromhex("".join(re.findall(r"0x(\w\w),", (folder / "net.cc").read_text()))) == result.data


@pytest.mark.parametrize(("kind", "count", "method"), [("GRU", 2, "VarHandle"), ("LSTM", 0, "UnidirectionalSequence")])
def test_the_header_counts_the_resource_variables(folder, kind, count, method):
    convert(keras_rnn(kind, units=(4, 4), stateful=True), target="micro", c_array="net", verify=False)
    assert f"constexpr int net_variable_count = {count};" in (folder / "net.h").read_text()
    assert f"resolver.Add{method}" in (folder / "net_resolver.h").read_text()


def test_a_resolver_that_cannot_work_says_so(folder):
    (warning,) = awkward("gelu", c_array="net")[0].report.warnings
    assert "TFLite Micro has no GELU" in warning
    assert "#error" in (folder / "net_resolver.h").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--c-array", "missing/net"], "cannot write"),
        (["--c-array", "taken"], "not a plain file"),
        (["--c-array", 'a"b'], "cannot name C++ files"),
        (["--c-array", "net", "-o", "net.h"], "two outputs"),
        (["--c-array", "net", "--quantize", "dynamic", "--min-snr", "149"], "--min-snr"),
    ],
)
def test_all_files_are_written_or_none(folder, capsys, words, message):
    (folder / "taken_resolver.h").mkdir()
    (folder / "net.cc").write_text("old")
    net = Net()
    net.op("MatMul", net.input(noise(1, 64)), noise(64, 64))
    (folder / "m.pb").write_bytes(net.graph_def.SerializeToString())
    assert main(["convert", "m.pb", *words]) == 1
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in folder.iterdir()) == ["m.pb", "net.cc", "taken_resolver.h"]
    assert (folder / "net.cc").read_text() == "old"


def test_ops_prints_the_union(capsys):
    digits().save("float.tflite")
    digits(quantize="int8").save("int8.tflite")
    net = Net()
    y = net.op("My_Op", net.op("Cholesky", net.input(noise(2, 2))))
    net.convert(y, allow_flex_ops=True, allow_custom_ops=True).save("foreign.tflite")
    words = ["ops", "float.tflite", "int8.tflite", "foreign.tflite"]
    assert main([*words, "--json"]) == 0
    used = json.loads(capsys.readouterr().out)
    assert {"name": "CONV_2D", "min_version": 1, "max_version": 3} in used["builtin"]
    assert ([entry["name"] for entry in used["custom"]], used["flex"]) == (["My_Op"], ["Cholesky"])
    assert main(words) == 0
    assert "CONV_2D 1-3" in capsys.readouterr().out
    assert main([*words, "--cpp"]) == 0
    assert "Register_CONV_2D(), 1, 3);" in capsys.readouterr().out


def test_ops_refuses_other_files(capsys):
    assert main(["ops", DIGITS]) == 1
    assert "not a .tflite file" in capsys.readouterr().err


def test_ops_tells_to_convert_a_saved_model_first(tmp_path, capsys):
    (tmp_path / "saved_model.pb").touch()
    assert main(["ops", str(tmp_path)]) == 1
    assert "not a .tflite file; convert it first" in capsys.readouterr().err
