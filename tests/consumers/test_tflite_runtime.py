"""Results for `--runtime 2.14` in tflite-runtime 2.14."""

import numpy as np
import pytest

from support import TESTDATA, Net, assert_same, noise, operator_counts
from support.detectors import ANCHORS, DETECTION, OPTIONS
from support.devices import (
    AWKWARD,
    PUBLIC_NAMES,
    QUANTIZABLE,
    awkward,
    digits,
    mobile_net,
    public_model,
    quantized,
    snr,
)
from support.frames import loop
from support.pruned import LAYERS, convert_pruned
from support.recurrent import FUSED, FUSING, converted, least_snr
from tflite_exporter import ConverterError
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.tflite.releases import release_order

pytest.importorskip("tflite_runtime")

MODES = ["float16", "dynamic", "int8", "int16x8"]


@pytest.fixture
def run(tmp_path):
    """In a child, because one process cannot load both tflite-runtime and LiteRT."""

    def run(result, *inputs, package="tflite_runtime", xnnpack=True):
        result.save(tmp_path / "model.tflite")
        with Isolated(Runner, str(tmp_path / "model.tflite"), xnnpack, False, package) as runner:
            return runner.call(Runner.run, result.report.signatures[0], inputs)

    return run


def test_digits(run):
    data, result = np.load(TESTDATA / "digits.npz"), digits(runtime="2.14")
    assert result.report.target.checked_in == "tflite-runtime 2.14.0"
    assert_same(run(result, data["image"])[0], data["digit"])


@pytest.mark.parametrize("mode", [None, "float16", "dynamic", "int8"])
@pytest.mark.parametrize("layer", LAYERS)
def test_sparse_weights(layer, mode, run):
    result, batch = convert_pruned(layer, mode, sparse=True, runtime="2.14", verify=False)
    (expected,) = run(result, batch, package="ai_edge_litert", xnnpack=False)
    for package in ("tflite_runtime", "ai_edge_litert"):
        assert snr(run(result, batch, package=package)[0], expected) > 30


def claims_to_run(result):
    return release_order(result.report.min_runtime) <= (2, 14, 0)


def recurrent(**options):
    net = Net()
    x = net.input(noise(1, 4), shape=(None, 4))
    return net.convert(loop(net, 3, x, lambda i, x, enter: net.op("Tanh", net.op("Mul", x, x))), **options)


def run_resized(result, folder):
    result.save(folder / "model.tflite")
    with Isolated(Runner, str(folder / "model.tflite"), True, False, "tflite_runtime") as runner:
        for x in (noise(1, 4), noise(3, 4)):
            (got,) = runner.call(Runner.run, result.report.signatures[0], [x])
            assert_same(got, np.tanh(np.tanh(np.tanh(x**2) ** 2) ** 2))


def test_a_loop_is_resized_after_a_run(tmp_path):
    run_resized(recurrent(runtime="2.14"), tmp_path)


def test_without_the_flag_xnnpack_fails_on_that_loop_and_the_file_says_so(tmp_path):
    result = recurrent()
    assert result.report.min_runtime == "2.17.0"
    with pytest.raises((InterpreterError, AssertionError)):
        run_resized(result, tmp_path)


@pytest.mark.parametrize("shapes", [((2, 2, 3, 2, 2), (2,)), ((2, 2, 3, 2, 2), (2, 1, 1, 2, 2)), ((2,) * 6, (2, 1, 2))])
@pytest.mark.parametrize("op", ["AddV2", "Sub", "Mul", "RealDiv", "FloorMod", "FloorDiv", "Maximum", "Less", "Pow"])
def test_a_deep_broadcast_runs_or_states_a_later_release(run, op, shapes):
    net = Net()
    y = net.op(op, *(net.input(abs(noise(*shape)) + 0.5) for shape in shapes))
    plain, suited = net.convert(y), net.convert(y, runtime="2.14")
    (expected,) = run(plain, *net.feeds.values(), package="ai_edge_litert")
    assert claims_to_run(suited)
    for result in (suited, plain):
        for xnnpack in (True, False) if claims_to_run(result) else ():
            assert_same(run(result, *net.feeds.values(), xnnpack=xnnpack)[0], expected)


@pytest.mark.parametrize("op", ["AddV2", "Mul", "FloorMod", "FloorDiv", "Less", "Pow"])
def test_a_scalar_against_five_dimensions(op):
    net = Net()
    y = net.op(op, net.input(abs(noise(1, 2, 2, 2, 2))), 0.7)
    assert net.convert(y, runtime="2.14").report.verification.status == "passed"


def test_a_detector():
    net = Net()
    net.op(DETECTION, net.input(noise(1, 40, 4)), net.input(noise(1, 40, 3)), ANCHORS, name="y", **OPTIONS)
    report = net.convert(*(f"y:{port}" for port in range(4)), runtime="2.14").report
    assert (report.verification.status, report.target.checked_in) == ("passed", "tflite-runtime 2.14.0")


def test_another_release_is_not_said_to_be_checked():
    assert digits(runtime="2.13").report.target.checked_in is None


@pytest.mark.parametrize("mode", MODES)
def test_a_mobile_net(run, mode):
    exact, image = mobile_net(runtime="2.14")
    (expected,) = run(exact, image, package="ai_edge_litert")
    assert_same(run(exact, image)[0], expected)
    assert snr(run(mobile_net(runtime="2.14", quantize=mode)[0], image)[0], expected) > 20


@pytest.mark.parametrize("mode", ["dynamic", "int16x8"])
def test_the_flag_is_needed(run, mode):
    with pytest.raises(InterpreterError, match="version"):
        run(*mobile_net(quantize=mode))


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_operators(run, name):
    result, example, expected = awkward(name, runtime="2.14")
    assert_same(run(result, example)[0], expected)


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
@pytest.mark.parametrize("name", QUANTIZABLE)
def test_integer_kernels_agree_with_litert(run, name, mode):
    result, example = quantized(name, mode, runtime="2.14")
    assert snr(run(result, example)[0], run(result, example, package="ai_edge_litert")[0]) > 30


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_a_published_model(run, name):
    try:
        result, inputs, outputs = public_model(name, runtime="2.14", verify=False)
    except ConverterError as error:
        if "cannot be converted to TFLite builtins" not in str(error):
            raise
        pytest.skip("it does not convert for any release")
    for got, expected in zip(run(result, *inputs), outputs, strict=True):
        assert_same(got, expected, 1e-2)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["arm_kws_lstm", "malaria_demand_transformer", "mlperf_keyword_spotting"])
def test_a_quantized_published_model(run, name, mode):
    result, inputs, _ = public_model(name, runtime="2.14", quantize=mode, verify=False)
    # An int8 loop amplifies the ways in which kernels round, so either of the new runtime's sets of kernels counts.
    new = [run(result, *inputs, package="ai_edge_litert", xnnpack=xnnpack)[0] for xnnpack in (True, False)]
    old = run(result, *inputs)[0]
    assert max(snr(old, expected) for expected in new) > 20


@pytest.mark.parametrize(("mode", "least"), [(None, 100), ("dynamic", 30), ("int8", 20)])
@pytest.mark.parametrize("name", ["stacked batch", "stateful", "both ways", "given state"])
def test_fused_lstms_are_right_on_every_call(tmp_path, name, mode, least):
    options = {"runtime": "2.14", "quantize": mode, "integer_only": mode == "int8", "verify": False}
    result, calls = converted(FUSING[name][0](), **options)
    assert FUSED in operator_counts(result)
    result.save(tmp_path / "model.tflite")
    with Isolated(Runner, str(tmp_path / "model.tflite"), True, False, "tflite_runtime") as runner:
        assert least_snr(lambda inputs: runner.call(Runner.run, result.report.signatures[0], inputs), calls) > least
