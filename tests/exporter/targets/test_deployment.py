import json

import numpy as np
import pytest

from support import TESTDATA, Net, assert_same, noise, operator_counts, run
from support.devices import awkward, digits, mobile_net, snr
from tflite_exporter import ConverterError
from tflite_exporter.cli import main
from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.expansions import expand

DIGITS = str(TESTDATA / "digits.pb")


def versions(result):
    return {key.name: key.version for key in result.report.operators}


@pytest.mark.parametrize(("name", "runtime"), [("gelu", "2.8"), ("clamp", "2.9.1"), ("broadcast", "2.4")])
def test_an_old_release_gets_older_operators(name, runtime):
    newest = versions(awkward(name)[0])
    result, example, expected = awkward(name, runtime=runtime)
    assert not versions(result).keys() & newest.keys()
    assert_same(run(result.data, example)[0], expected)


def test_a_grouped_convolution_is_split_for_an_old_release():
    net = Net()
    y = net.op("Conv2D", net.input(noise(1, 5, 5, 4)), noise(3, 3, 2, 6), strides=(1, 1, 1, 1), padding="SAME")
    assert net.check(y) == {"CONV_2D": 1}
    assert net.check(y, runtime="2.8") == {"SPLIT": 1, "CONV_2D": 2, "CONCATENATION": 1}


def test_dense_weights_get_one_scale_for_an_old_release():
    assert versions(mobile_net(quantize="dynamic")[0])["FULLY_CONNECTED"] == 12
    assert versions(mobile_net(quantize="dynamic", runtime="2.16")[0])["FULLY_CONNECTED"] == 9


def test_int16_layers_get_the_versions_of_their_time():
    result, image = mobile_net(quantize="int16x8", runtime="2.14")
    assert (versions(result)["CONV_2D"], versions(result)["FULLY_CONNECTED"]) == (4, 7)
    assert snr(run(result.data, image)[0], run(mobile_net()[0].data, image)[0]) > 25


@pytest.mark.parametrize("where", [{"runtime": "2.14"}, {"target": "micro"}])
def test_an_operator_without_an_integer_kernel_there_stays_float(where):
    net = Net()
    y = net.op("Log", net.input(noise(1, 8) ** 2 + 1))
    result = net.convert(y, quantize="int8", calibration=noise(4, 8) ** 2 + 1, **where)
    assert versions(result)["LOG"] == 1
    assert [entry.operator for entry in result.report.quantization.float_operators] == ["LOG"]


def test_what_cannot_run_is_named_with_the_release_it_needs():
    net = Net()
    y = net.op("Atan2", net.input(noise(3)), net.input(noise(3, seed=1)), name="angle")
    with pytest.raises(ConverterError, match=r"ATAN2 \(node 'angle'\): version 1 needs release 2.10.0"):
        net.convert(y, runtime="2.9")
    with pytest.raises(ConverterError, match=r"ATAN2 \(node 'angle'\): in TFLite Micro, it has no such kernel"):
        net.convert(y, target="micro")
    assert operator_counts(net.convert(y, runtime="2.10")) == {"ATAN2": 1}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(({"runtime": text}, "not a TFLite release") for text in ("2", "2.99", "1.4", "two", "", 2.1)),
        ({"target": "tpu"}, "the targets are micro and gpu"),
        ({"target": "micro", "quantize": "dynamic"}, "use --quantize int8"),
        ({"target": "gpu", "shapes": {"image": [1, None, 8, 1]}}, "give its shape with --shape"),
    ],
)
def test_bad_requests(options, words):
    with pytest.raises(ConverterError, match=words):
        digits(**options)


def test_a_wrong_expansion_does_not_pass_verification(monkeypatch):
    wrong = Rules(Lowerer)
    wrong.on("tfl.GELU")(lambda b, node: b.tf.Relu(node.inputs[0]))
    monkeypatch.setattr(expand, "_EXPANSIONS", wrong)
    with pytest.raises(ConverterError, match="differ"):
        awkward("gelu", target="micro")


def test_an_unknown_batch_becomes_one_and_shape_arithmetic_goes():
    net = Net()
    x = net.input(noise(1, 4), (None, 4))
    y = net.op("ConcatV2", x, net.op("Fill", net.op("Shape", x), 2.0), 1)
    assert net.check(y, target="gpu", expected=np.hstack([noise(1, 4), np.full((1, 4), 2)])) == {"CONCATENATION": 1}


def test_the_summary_lists_what_falls_back(tmp_path, capsys):
    net = Net()
    net.op("ArgMax", net.input(noise(1, 4)), 1, name="best")
    (tmp_path / "m.pb").write_bytes(net.graph_def.SerializeToString())
    words = ["convert", str(tmp_path / "m.pb"), "-o", str(tmp_path / "m.tflite"), "--target", "gpu"]
    assert main(words) == 0
    assert "1 ARG_MAX: the delegate has no such operator" in capsys.readouterr().out
    assert main([*words, "--json"]) == 0
    assert [entry["name"] for entry in json.loads(capsys.readouterr().out)["target"]["cpu_fallbacks"]] == ["best"]


def test_the_arena_holds_the_two_largest_neighbours(tmp_path, capsys):
    net = Net()
    y = net.op("Sin", net.op("Cos", net.op("Exp", net.input(noise(1, 25_000)))))
    assert 200_000 < net.convert(y, target="micro").report.target.arena_bytes < 203_000
    assert main(["convert", DIGITS, "-o", str(tmp_path / "m.tflite"), "--target", "micro"]) == 0
    assert "arena" in capsys.readouterr().out
