"""`--mixed`."""

import json

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from support import Net, noise
from support.quantized import classifier, measured_snr, mix_at_random, operators, pictures, recorded_control_flow, snr
from support.recurrent import calls_of, in_one_interpreter, keras_rnn, least_snr
from tflite_exporter import ConverterError, convert
from tflite_exporter.cli import main

pytestmark = pytest.mark.slow

MIXED = {"quantize": "int8", "mixed": True}


def one_weak_layer():
    """Two large layers that int8 suits, and then a small one, whose bias a subtraction takes away again."""
    net = Net()
    x = net.input(noise(1, 64), name="x")
    x = net.op("Relu", net.op("MatMul", x, noise(64, 64, seed=1) / 8, name="large_1"))
    x = net.op("Tanh", net.op("MatMul", x, noise(64, 16, seed=2) / 8, name="large_2"))
    offsets = np.array([30, -30, 20, -20], np.float32)
    x = net.op("BiasAdd", net.op("MatMul", x, noise(16, 4, seed=3) / 4, name="small"), offsets, name="shifted")
    return net, net.op("Sub", net.op("Abs", x, name="size"), np.abs(offsets), name="y")


def mixed(**options):
    net, y = one_weak_layer()
    return net.convert(y, **{**MIXED, "calibration": noise(100, 64, seed=4), **options}), net.convert(y)


def dense_types(result):
    return [inputs[0].type for _, inputs, _ in operators(result.data, "FULLY_CONNECTED")]


def unseen_snr(result, exact):
    return np.median([measured_snr(exact.data, result.data, noise(1, 64, seed=seed)) for seed in range(20, 25)])


@pytest.mark.parametrize(
    ("options", "raised"), [({}, "float32"), ({"integer_only": True}, "int16"), ({"target": "micro"}, "int16")]
)
def test_only_the_sensitive_layers_leave_int8(options, raised):
    with pytest.raises(ConverterError, match=r"below --min-snr 25.*--mixed"):
        mixed(min_snr=25, mixed=False, **options)
    result, exact = mixed(min_snr=25, **options)
    assert dense_types(result) == ["int8", "int8", raised]
    assert unseen_snr(result, exact) > 24
    mix = result.report.quantization.mix
    assert mix.int8_share == pytest.approx((64 * 64 + 64 * 16) / (64 * 64 + 64 * 16 + 16 * 4))
    assert all(layer.snr_alone < 25 for layer in mix.layers)


def test_an_old_runtime_gets_only_what_it_has():
    result, _ = mixed(min_snr=25, runtime="1.14")
    assert {layer.precision for layer in result.report.quantization.mix.layers} == {"float32"}
    with pytest.raises(ConverterError, match="the int16 kernels that the runtime has"):
        mixed(min_snr=25, runtime="2.5", integer_only=True)


def test_a_figure_that_int8_reaches_changes_nothing():
    result, _ = mixed(min_snr=3)
    assert not result.report.quantization.mix.layers
    assert dense_types(result) == ["int8"] * 3


@pytest.mark.parametrize(("figure", "weights"), [(55, "float16"), (100, "float32")])
def test_float_layers_get_float16_weights_where_the_figure_allows(figure, weights):
    result, exact = mixed(min_snr=figure)
    assert result.report.quantization.mix.layers[0].precision == weights
    assert (len(result.data) < 0.7 * len(exact.data)) == (weights == "float16")
    assert unseen_snr(result, exact) > figure - 2


def test_the_figure_holds_on_evaluation_data_that_is_harder():
    """Its inputs are larger, so they leave the ranges of the first layers."""
    result, _ = mixed(min_snr=28, evaluate=3 * noise(20, 64, seed=9))
    assert result.report.quantization.outputs[0].snr >= 28
    assert dense_types(result)[0] == "float32"


@pytest.mark.parametrize("limit", [{"io_type": "int8"}, {"integer_only": True}])
def test_a_figure_out_of_reach_names_what_holds_it_back(limit):
    with pytest.raises(ConverterError, match=r"below --min-snr 80.*Leave out --io-type or --integer-only"):
        mixed(min_snr=80, **limit)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs --quantize int8, --calibration, and --min-snr"),
        ({"min_snr": 20, "quantize": "dynamic"}, "needs --quantize int8"),
        ({"min_snr": 20, "calibration": noise(4, 64)}, "at least 5 calibration samples"),
    ],
)
def test_what_it_needs(options, message):
    with pytest.raises(ConverterError, match=message):
        mixed(**options)


def test_the_summary_the_json_and_the_page_say_what_it_chose(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.pb").write_bytes(one_weak_layer()[0].graph_def.SerializeToString())
    np.save("data.npy", noise(30, 64))
    command = ["convert", "m.pb", "--quantize=int8", "--calibration=data.npy", "--mixed", "--min-snr=25"]
    assert main([*command, "--json", "--report=r.html"]) == 0
    layer = json.loads(capsys.readouterr().out)["quantization"]["mix"]["layers"][-1]
    assert f'<td class="name">{layer["name"]}<td>ADD<td>float32' in (tmp_path / "r.html").read_text()
    assert main(command) == 0
    text = capsys.readouterr().out
    assert "98.8% of the multiply-accumulates are in int8" in text
    assert f"{layer['name']} (ADD): float32" in text


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("io_type", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("integer_only", [False, True])
def test_any_mix_is_no_worse_than_int8(seed, io_type, integer_only, monkeypatch):
    """The classifier's channels are equalized, which must be undone wherever a pair of layers is split."""
    mix_at_random(monkeypatch, seed)
    net, scores = classifier()
    options = {"calibration": pictures(20), "io_type": io_type, "integer_only": integer_only, "min_snr": 0}
    report = net.convert(scores, **MIXED, **options).report.quantization
    assert report.mix.layers
    assert report.outputs[0].snr > 27


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("integer_only", [False, True])
@pytest.mark.parametrize("name", ["recurrent-v1", "cond_with_weights-v2"])
def test_any_mix_in_loops_and_branches(name, integer_only, seed, monkeypatch):
    mix_at_random(monkeypatch, seed)
    graph_def, names, runs = recorded_control_flow(name)
    data = [inputs for inputs, _ in runs] * 5
    result = convert(graph_def, **names, **MIXED, min_snr=0, calibration=data, integer_only=integer_only)
    assert result.report.quantization.mix.layers
    runner = Interpreter(model_content=result.data).get_signature_runner()
    got = np.concatenate([runner(**inputs)["y0"].ravel() for inputs, _ in runs])
    assert snr(np.concatenate([outputs["y0"].ravel() for _, outputs in runs]), got) > 28


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("target", [None, "micro"])
def test_any_mix_of_lstms(target, seed, monkeypatch):
    mix_at_random(monkeypatch, seed)
    source = keras_rnn(units=(4, 4))
    calls = calls_of(source)
    result = convert(source, **MIXED, min_snr=0, calibration=[inputs for inputs, _ in calls] * 2, target=target)
    assert least_snr(in_one_interpreter(result), calls) > 20
