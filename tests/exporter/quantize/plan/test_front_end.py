import pytest

from support import Net, noise, run
from support.audio import BANDS, convolution_net, log_mel, mfcc, mfcc_net, tones
from support.devices import snr

REASON = "it is part of an audio front end"


def kept(result):
    return [entry.operator for entry in result.report.quantization.float_operators if entry.reason == REASON]


@pytest.mark.parametrize("target", [None, "micro"])
def test_everything_up_to_the_logarithm_stays_float(target):
    net, y = mfcc_net(256, 256)
    result = net.convert(y, quantize="int8", calibration=tones(4), target=target, verify=False)
    assert kept(result)[-1] == "LOG"
    quiet = min(tones(4), key=lambda wave: wave.max())[None]
    assert snr(run(result.data, quiet)[0], mfcc(quiet, 256, 256)) > 25


def test_a_transform_by_convolution_is_found_and_the_network_is_quantized():
    net, y = convolution_net(64)
    weights = noise(BANDS, 3)
    result = net.convert(net.op("BatchMatMulV2", y, weights), quantize="int8", calibration=tones(4), verify=False)
    assert (kept(result).count("CONV_2D"), kept(result).count("FULLY_CONNECTED")) == (2, 1)
    assert snr(run(result.data, tones(4)[:1])[0], log_mel(tones(4)[:1], 64, 64) @ weights) > 25


@pytest.mark.parametrize("target", [None, "micro"])
def test_a_product_with_the_conjugate_is_a_power_spectrum(target):
    net = Net()
    z = net.op("RFFT", net.input(tones(1)[:, :256]), [256])
    y = net.op("Log", net.op("Real", net.op("Mul", z, net.op("Conj", z))))
    result = net.convert(y, quantize="int8", calibration=tones(4)[:, :256], target=target, verify=False)
    assert kept(result)[-2:] == ["SUB", "LOG"]


def test_a_distance_is_no_spectrum():
    net = Net()
    x = net.input(noise(1, 8))
    y = net.op("AddV2", *(net.op("Square", net.op("MatMul", x, noise(8, 3, seed=seed))) for seed in (0, 1)))
    assert not net.convert(y, quantize="int8", calibration=noise(4, 8)).report.quantization.float_operators
