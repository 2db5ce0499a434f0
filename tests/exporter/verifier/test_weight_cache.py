"""A very large model is verified with XNNPACK's packed weights in a file."""

from pathlib import Path

import pytest

from support import Net, noise
from tflite_exporter import ConverterError, pipeline
from tflite_exporter.verifier import verify


@pytest.fixture(autouse=True)
def tried(monkeypatch):
    """Every model counts as very large. For each verification, this lists the size of its cache, or None."""
    sizes, run = [], verify._verify

    def record(*arguments):
        cache = arguments[-1].weight_cache
        try:
            return run(*arguments)
        finally:
            sizes.append(None if cache is None else sum(file.stat().st_size for file in Path(cache).parent.iterdir()))

    monkeypatch.setattr(verify, "WEIGHT_CACHE_FROM_BYTES", 0)
    monkeypatch.setattr(verify, "_verify", record)
    return sizes


def dense(weights):
    net = Net()
    return net, net.op("MatMul", net.input(noise(1, 64), shape=(None, 64)), weights)


def test_the_packed_weights_go_to_the_cache_and_the_verdict_is_the_same(tried, monkeypatch):
    net, y = dense(weights := noise(64, 200))
    verification = net.convert(y).report.verification
    assert (verification.status, verification.runs) == ("passed", 2)
    assert len(tried) == 1 and tried[0] >= weights.nbytes
    monkeypatch.setattr(verify, "WEIGHT_CACHE_FROM_BYTES", 2**40)
    assert net.convert(y).report.verification == verification


def test_inputs_and_outputs_keep_their_places(tried):
    net = Net()
    second, first = net.input(noise(2, 8)), net.input(noise(8))
    outputs = net.op("Sub", second, first), net.op("Mul", net.op("Tanh", first), net.input(2.0))
    assert net.convert(*outputs[::-1]).report.verification.status == "passed"
    assert len(tried) == 1


def test_an_output_may_get_its_size_during_the_run(tried):
    net, y = dense(noise(64, 20))
    assert net.convert(net.op("Tile", y, net.op("Shape", y))).report.verification.status == "passed"
    assert len(tried) == 1


def test_a_wrong_file_fails_in_the_interpreter_too(tried, monkeypatch):
    net, y = dense(noise(64, 20))
    other, reversed_y = dense(noise(64, 20)[::-1])
    wrong = other.convert(reversed_y).data
    monkeypatch.setattr(pipeline, "write_model", lambda model, path: pipeline.write_file(path, wrong))
    with pytest.raises(ConverterError, match="verification failed"):
        net.convert(y)
    assert tried[-2] and tried[-1] is None


@pytest.mark.parametrize(
    "build",
    [
        lambda net: net.op("Identity", net.input(noise(2, 3))),
        lambda net: net.op("Complex", net.input(noise(4)), noise(4)),
    ],
    ids=["an input as the output", "another type"],
)
def test_what_the_cache_cannot_run_is_no_false_alarm(build):
    net = Net()
    assert net.convert(build(net)).report.verification.status == "passed"
