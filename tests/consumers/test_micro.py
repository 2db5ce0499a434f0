"""Results for `--target micro` in TFLite Micro."""

import numpy as np
import pytest

from support import TESTDATA, Net, assert_same, noise, run
from support.audio import mfcc, mfcc_net, tones
from support.detectors import ANCHORS, DETECTION, OPTIONS
from support.devices import (
    AWKWARD,
    PUBLIC,
    QUANTIZABLE,
    awkward,
    branches,
    digits,
    mobile_net,
    public_model,
    quantized,
    snr,
    softmax,
)
from support.quantized import classifier, mix_at_random, pictures
from support.recurrent import FUSING, LOOPING, converted, least_snr
from tflite_exporter import convert

micro = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")

MLPERF_TINY = ["anomaly_detection", "keyword_spotting", "resnet", "streaming_wakeword", "visual_wake_words"]


def run_micro(result, example, share=1.0):
    """In this share of the estimated arena."""
    arena = int(result.report.target.arena_bytes * share)
    interpreter = micro.Interpreter.from_bytes(result.data, arena_size=arena)
    interpreter.set_input(example, 0)
    interpreter.invoke()
    return interpreter.get_output(0)


def test_digits():
    data = np.load(TESTDATA / "digits.npz")
    assert_same(run_micro(digits(target="micro"), data["image"][:1]), data["digit"][:1])


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
def test_a_mobile_net(mode):
    result, image = mobile_net(target="micro", quantize=mode)
    assert snr(run_micro(result, image), run(mobile_net()[0].data, image)[0]) > 20


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_of_precisions(seed, monkeypatch):
    mix_at_random(monkeypatch, seed)
    net, scores = classifier()
    options = {"quantize": "int8", "calibration": pictures(20), "mixed": True, "min_snr": 0}
    result, image = net.convert(scores, target="micro", **options), pictures(1, seed=5)
    assert result.report.quantization.mix.layers
    assert snr(run_micro(result, image), run(net.convert(scores).data, image)[0]) > 25


def test_an_embedding_that_counts_negative_indices_from_the_end():
    net, table, ids = Net(), noise(3, 4), np.int32([[0, -2], [-1, 2]])
    x = net.input(ids)
    rows = net.op("SelectV2", net.op("Less", x, 0), net.op("AddV2", x, 3), x)
    assert_same(run_micro(net.convert(net.op("GatherV2", table, rows, 0), target="micro"), ids), table[ids])


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_operators(name):
    result, example, expected = awkward(name, target="micro")
    assert_same(run_micro(result, example), expected)


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
@pytest.mark.parametrize("name", QUANTIZABLE)
def test_integer_kernels_agree_with_litert(name, mode):
    result, example = quantized(name, mode, target="micro")
    assert snr(run_micro(result, example), run(result.data, example)[0]) > 30


@pytest.mark.parametrize("name", MLPERF_TINY)
def test_mlperf_tiny_runs_in_little_less_than_the_estimated_arena(name):
    result, (inputs,), _ = public_model(f"mlperf_{name}", target="micro", quantize="int8", integer_only=True)
    # Micro has the reference kernels. XNNPACK rounds otherwise, which can move a result as far as quantization does.
    assert snr(run_micro(result, inputs[:1]), run(result.data, inputs[:1], reference=True)[0]) > 25
    with pytest.raises(RuntimeError, match="allocate"):
        run_micro(result, inputs[:1], share=0.9)


@pytest.mark.parametrize(("classes", "spread"), [(511, 4), (512, 4), (4095, 4), (4096, 4), (10, 1e-9), (600, 1e-9)])
def test_softmax_survives_tied_classes_and_tiny_logits(classes, spread):
    result, logits = softmax(classes, spread)
    for row in (0 * logits[:1], logits[:1]):
        np.testing.assert_allclose(run_micro(result, row), np.exp(row) / np.exp(row).sum(), atol=0.02)


def test_reordered_branches_run_in_the_estimated_arena():
    result, example = branches(target="micro")
    assert_same(run_micro(result, example), run(branches()[0].data, example)[0])


@pytest.mark.parametrize("mode", [None, "int8", "int16x8"])
def test_the_estimate_holds_where_records_outweigh_tensors(mode):
    net = Net()
    y = net.input(noise(1, 2, 2))
    for _ in range(12):
        y = net.op("Elu", net.op("BatchMatMulV2", y, net.op("Mean", y, [0]), adj_x=True))
        y = net.op("Softmax", y)
    y = net.op("MatMul", net.op("Reshape", y, [1, 4]), noise(4, 1500))
    result = net.convert(y, target="micro", quantize=mode, calibration=mode and noise(4, 2, 2))
    assert snr(run_micro(result, noise(1, 2, 2)), run(result.data, noise(1, 2, 2))[0]) > 25


def test_the_estimate_holds_the_scratch_space_of_detection():
    net = Net()
    anchors = np.tile(ANCHORS, (20, 1))
    boxes = net.input(noise(1, len(anchors), 4))
    net.op(DETECTION, boxes, net.op("Sigmoid", boxes), anchors, name="detect", **OPTIONS)
    result = net.convert(*(f"detect:{port}" for port in range(4)), target="micro")
    assert_same(run_micro(result, net.feeds[boxes]), run(result.data, net.feeds[boxes])[0])
    with pytest.raises(RuntimeError, match="allocate"):
        run_micro(result, net.feeds[boxes], share=0.95)


@pytest.mark.parametrize(("mode", "least"), [(None, 80), ("int8", 25)])
def test_mfccs(mode, least):
    net, y = mfcc_net(480, 512)
    result = net.convert(y, target="micro", quantize=mode, calibration=mode and tones(4))
    assert snr(run_micro(result, tones(4)[:1]), mfcc(tones(4)[:1], 480, 512)) > least


def test_the_trained_classifier_of_tones():
    folder = PUBLIC.parent / "trained/tones"
    if not folder.is_dir():
        pytest.skip("the trained models are not at hand")
    exact = convert(folder / "saved_model").data
    result = convert(folder / "saved_model", target="micro", quantize="int8", calibration=folder / "calibration.npz")
    waves = np.load(folder / "evaluation.npz")["x"][:10, None]
    assert result.report.target.arena_bytes < 120_000
    assert snr(np.array([run_micro(result, x) for x in waves]), np.array([run(exact, x)[0] for x in waves])) > 35


@pytest.mark.parametrize(("mode", "least"), [(None, 100), ("int8", 20)])
@pytest.mark.parametrize("name", [*FUSING, "mask", "stateful gru"])
def test_recurrent_layers_are_right_on_every_call(name, mode, least):
    make = LOOPING.get(name) or FUSING[name][0]
    result, calls = converted(make(), target="micro", quantize=mode, verify=False)
    interpreter = micro.Interpreter.from_bytes(result.data, arena_size=result.report.target.arena_bytes)

    def call(inputs):
        for index, x in enumerate(inputs):
            interpreter.set_input(x, index)
        interpreter.invoke()
        return [interpreter.get_output(index) for index in range(len(result.report.outputs))]

    assert least_snr(call, calls) > least
