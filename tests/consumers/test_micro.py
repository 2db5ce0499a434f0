"""Results for `--target micro` in TFLite Micro."""

import numpy as np
import pytest

from support import TESTDATA, assert_same, run
from support.devices import AWKWARD, QUANTIZABLE, awkward, digits, mobile_net, public_model, quantized, snr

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
        run_micro(result, inputs[:1], share=0.8)
