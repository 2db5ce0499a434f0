"""No test here depends on how long a run takes."""

import json

import numpy as np
import pytest

from support import TESTDATA, Net, noise
from support.frames import loop
from tflite_exporter import ConverterError, benchmark, convert
from tflite_exporter.cli import main
from tflite_exporter.inference.stopwatch import Stopwatch
from tflite_exporter.runtime.isolation import Isolated


@pytest.fixture
def forked(monkeypatch):
    """A new process takes long to start, and matters only for the memory."""
    monkeypatch.setattr("tflite_exporter.inference.benchmark.FreshlyIsolated", Isolated)


def split_in_two(name="x"):
    """XNNPACK leaves CUMSUM out."""
    net = Net()
    x = net.op("Tanh", net.input(noise(1, 5, 4), shape=[None, None, 4], name=name))
    return net.convert(net.op("Sigmoid", net.op("Abs", net.op("Cumsum", x, 1))), verify=False)


@pytest.fixture(scope="module")
def model():
    return split_in_two()


def test_memory_counts_the_tensors():
    net = Net()
    model = net.convert(net.op("Tanh", net.input(noise(1, 8), shape=[None, 2_000_000])), verify=False)
    (timing,) = benchmark(model, seconds=0.001).models
    assert 16e6 < timing.memory_bytes < 40e6
    assert timing.runs >= 10 and 0 < timing.median_ms <= timing.p90_ms and timing.load_ms > 0


def test_files_take_turns_and_get_ratios(model, tmp_path, monkeypatch, capsys):
    turns = []

    class Scripted(Isolated):
        """The first file's turns take 1 to 10 ms, and the second's three times that."""

        def call(self, method, *arguments):
            if method is not Stopwatch.run_for:
                return super().call(method, *arguments)
            turns.append(self)
            return [turns.count(self) * (0.001 if self is turns[0] else 0.003)]

    monkeypatch.setattr("tflite_exporter.inference.benchmark.FreshlyIsolated", Scripted)
    monkeypatch.chdir(tmp_path)
    model.save("a.tflite"), split_in_two("other").save("b.tflite")
    words = ["benchmark", "a.tflite", "--seconds", "1e-9", "b.tflite", "--shape", "2,7,4", "--threads", "2"]
    assert main([*words, "--json"]) == 0
    assert "".join("ab"[turn is not turns[0]] for turn in turns) == "abba" * 5
    shown = json.loads(capsys.readouterr().out)
    figures = [x[key] for x in shown["models"] for key in ("median_ms", "p90_ms", "runs", "ratio")]
    assert figures == pytest.approx([5.5, 9.1, 10, 1, 16.5, 27.3, 10, 3])
    assert [x["inputs"][0]["shape"] for x in shown["models"]] == [[2, 7, 4]] * 2 and not shown["warnings"]
    turns.clear()
    assert main(words) == 0
    text = capsys.readouterr().out
    assert "median 16.5 ms, 90th percentile 27.3 ms, in 10 runs on 2 threads" in text and "3.00x the latency" in text
    assert "runs 3 of 4 operators, in 2 partitions" in text and "leaves out 1 CUMSUM" in text


def test_guessed_and_unlike_sizes_are_warnings(model, forked):
    result = benchmark(model, split_in_two("other"), shapes={"other": [None, 3, None]}, seconds=0.001)
    assert [timing.inputs[0].shape for timing in result.models] == [(1, 32, 4), (1, 3, 4)]
    guessed, unlike = result.warnings
    assert "was timed as [1, 32, 4]" in guessed and "inputs of other sizes" in unlike


def test_indices_are_kept_within_a_small_table(forked):
    net = Net()
    model = net.convert(net.op("GatherV2", noise(1, 3), net.input(np.zeros(50, np.int32)), 0), verify=False)
    assert benchmark(model, seconds=0.001).models[0].delegation == (0, 0, {"GATHER": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"X": [1, 2, 4]}}, "Did you mean 'x'"),
        ({"shapes": {"x": [1, 2, 5]}}, r"is \[\?, \?, 4\], so it cannot be \[1, 2, 5\]"),
        ({"shapes": {"x": [1, 2]}}, "so it cannot be"),
        ({"shapes": {"x": "1,2,4"}}, "must be a list of sizes"),
        ({"shapes": {"x": [10**6, 10**6, 4]}}, "too large to run here"),
        ({"threads": 0}, "--threads must be"),
        ({"seconds": float("nan")}, "--seconds must be"),
    ],
)
def test_bad_requests_are_refused(model, options, message):
    with pytest.raises(ConverterError, match=message):
        benchmark(model, **options)


def test_only_whole_tflite_files_are_timed(model):
    with pytest.raises(ConverterError, match="convert it first"):
        benchmark(model, TESTDATA / "digits.pb")
    with pytest.raises(ConverterError, match="cut off or damaged"):
        benchmark(model.data[:200])


def test_float16_weights_are_inside_the_delegate(forked):
    model = convert(TESTDATA / "digits.pb", quantize="float16", verify=False)
    assert benchmark(model, seconds=0.001).models[0].delegation == (10, 1, {})


def test_the_delegate_is_followed_into_a_loop(forked):
    net = Net()
    count, x = net.input(np.int32(3)), net.input(noise(2, 4))
    y = loop(net, count, x, lambda i, x, enter: net.op("Sin", net.op("Cumsum", net.op("Tanh", x), enter(1))))
    delegation = benchmark(net.convert(y, verify=False), seconds=0.001).models[0].delegation
    assert {"WHILE", "CUMSUM"} <= delegation.left_out.keys() and "TANH" not in delegation.left_out


def test_a_loop_is_asked_with_the_sizes_that_it_runs_on(forked):
    """Its body does not take the single row that the file has in place of the unknown size."""
    net = Net()
    count, x = net.input(np.int32(3)), net.input(noise(2, 4), shape=[None, 4])

    def step(i, x, enter):
        return net.op("Reshape", net.op("Softmax", net.op("Reshape", x, enter([-1, 8]))), enter([-1, 4]))

    result = benchmark(net.convert(loop(net, count, x, step), verify=False), shapes={x: [2, 4]}, seconds=0.001)
    assert not result.warnings and "WHILE" in result.models[0].delegation.left_out
