import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Net, assert_same, noise, operator_counts, run
from support.audio import mfcc, mfcc_net, speech_commands_net, tones
from tflite_exporter.schema.ir.dtypes import COMPLEX64


def for_micro(net, *outputs):
    result = net.convert(*outputs, target="micro", verify=False)
    return result, run(result.data, *net.feeds.values())


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.sampled_from([2, 7, 64, 131, 135, 256, 400, 512, 1024]), st.integers(0, 40))
def test_a_real_transform_of_any_length(length, padding):
    net, x = Net(), noise(3, max(length - padding, 1))
    spectrum = net.op("RFFT", net.op("Pad", net.input(x), [[0, 0], [0, length - x.shape[1]]]), [length])
    _, (real, imaginary) = for_micro(net, net.op("Real", spectrum), net.op("Imag", spectrum))
    assert_same(real + 1j * imaginary, np.fft.rfft(x, length))


@pytest.mark.parametrize("length", [150, 256])
def test_complex_and_inverse_transforms(length):
    net, x = Net(), noise(2, length)
    z = net.op("FFT", net.op("Cast", net.input(x), DstT=COMPLEX64))
    lower = net.op("Split", 1, net.op("ConcatV2", z, net.op("ReverseV2", z, [1]), 1), num_split=4) + ":2"
    signal = net.op("IRFFT", net.op("Pad", lower, [[0, 0], [0, 1]]), [length])
    _, (got,) = for_micro(net, signal)
    assert_same(got, np.fft.irfft(np.fft.fft(x)[:, ::-1][:, : length // 2], length))


def test_a_transform_over_two_axes():
    net, x = Net(), noise(2, 5, 9)
    _, (got,) = for_micro(net, net.op("ComplexAbs", net.op("RFFT2D", net.input(x), [4, 8])))
    assert_same(got, np.abs(np.fft.rfft2(x, (4, 8))))


@pytest.mark.parametrize(("size", "length"), [(480, 512), (400, 400)])
def test_mfccs_take_few_weights(size, length):
    result, (got,) = for_micro(*mfcc_net(size, length))
    assert_same(got, mfcc(tones(1), size, length))
    # One matrix for the first transform alone would take 640 kB. The mel filters and the cosines take one each.
    assert len(result.data) < 85_000 and operator_counts(result)["FULLY_CONNECTED"] == 3


def test_a_slice_of_rows_is_not_taken_for_one_of_columns():
    net, x = Net(), noise(4, 6)
    _, (got,) = for_micro(net, net.op("Slice", net.op("Real", net.op("RFFT", net.input(x), [6])), [0, 0], [2, 2]))
    assert_same(got, np.fft.rfft(x).real[:2, :2])


@pytest.mark.parametrize("squared", [True, False])
def test_the_speech_operators_agree_with_the_runtime(squared):
    net, *outputs = speech_commands_net(squared)
    expected = run(net.convert(*outputs, allow_custom_ops=True, verify=False).data, *net.feeds.values())
    for got, wanted in zip(for_micro(net, *outputs)[1], expected, strict=True):
        assert_same(got, wanted)


@pytest.mark.parametrize("length", [7, 256, 1024])
def test_a_signal_without_a_batch(length):
    net, x = Net(), noise(length)
    spectrum = net.op("RFFT", net.input(x), [length])
    _, (sizes, signal) = for_micro(net, net.op("ComplexAbs", spectrum), net.op("IRFFT", spectrum, [length]))
    assert_same(sizes, np.abs(np.fft.rfft(x)))
    assert_same(signal, x)
