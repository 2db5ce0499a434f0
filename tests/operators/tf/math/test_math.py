"""What one-operator recordings cannot show: chains of operators, unknown ranks, random numbers and custom operators."""

import numpy as np
import pytest

from support import Net, assert_same, noise, run
from tflite_exporter import ConverterError
from tflite_exporter.schema.ir import dtypes


def test_polar_form_and_inverse_transform_need_no_complex_arithmetic():
    net, size, phase = Net(), noise(2, 9), noise(2, 9, seed=1)
    size_z, phase_z = (net.op("Cast", net.input(x), DstT=dtypes.COMPLEX64) for x in (size, phase))
    spectrum = net.op("Mul", size_z, net.op("Exp", net.op("Mul", np.complex64(1j), phase_z)))
    counts = net.check(net.op("IRFFT", spectrum, [16]), expected=np.fft.irfft(size * np.exp(1j * phase)))
    assert not {"CAST", "BITCAST", "EXP", "FULLY_CONNECTED"} & set(counts)


def test_sum_of_purely_real_and_imaginary_terms_broadcasts():
    net, x = Net(), noise(2, 1)
    z = net.op("AddV2", net.op("Cast", net.input(x), DstT=dtypes.COMPLEX64), np.complex64([1j, 2j, 3j]))
    net.check(net.op("Real", z), net.op("Imag", z), expected=[np.tile(x, 3), [[1, 2, 3]] * 2])


@pytest.mark.parametrize(
    ("op", "function"), [("Sub", np.subtract), ("Atan2", np.arctan2), ("Less", np.less), ("TruncateMod", np.fmod)]
)
def test_unknown_rank(op, function):
    net, x, y = Net(), noise(2, 1, 3), noise(4, 1)
    net.check(net.op(op, net.input(x, shape=None), net.input(y, shape=None)), expected=function(x, y))


@pytest.mark.parametrize("op", ["Select", "SelectV2"])
def test_choice_of_one_element_keeps_an_unknown_rank(op):
    net = Net()
    net.check(net.op(op, *(net.input(x, shape=None) for x in ([[True]], [[1.0]], [[2.0]]))), expected=[[1.0]])


def test_arithmetic_on_sizes_folds():
    net, x = Net(), noise(5, 6, 4)
    source = net.input(x, shape=(None, 6, 4))
    sizes = net.op("Cast", net.op("Shape", source), DstT=dtypes.INT64)
    halved = net.op("FloorDiv", net.op("Maximum", sizes, np.int64([0, 0, 0])), np.int64([1, 2, 1]))
    shape = net.op("Mul", halved, np.int64([1, 1, 2]))
    assert net.check(net.op("Reshape", source, shape), expected=x.reshape(5, 3, 8)) == {"RESHAPE": 1}


def test_conjunction_with_itself_vanishes():
    net = Net()
    flag = net.op("Less", net.input([1.0, -1.0]), 0.0)
    assert net.check(net.op("LogicalAnd", flag, flag), expected=[False, True]) == {"LESS": 1}


@pytest.mark.parametrize(
    ("op", "given", "rest", "attrs", "drawn_by_tensorflow"),
    [
        ("RandomUniform", [3], [], {"dtype": dtypes.FLOAT32}, [0.02318633, 0.09948754, 0.5691265]),
        ("RandomStandardNormal", np.int64([3]), [], {"dtype": dtypes.FLOAT32}, [1.6056037, 2.2249544, -0.53603446]),
        ("Multinomial", [[0, 1, 0.5]], [8], {}, [[0, 1, 2, 1, 0, 2, 1, 0]]),
    ],
)
def test_seeds_are_kept(op, given, rest, attrs, drawn_by_tensorflow):
    net = Net()
    result = net.convert(net.op(op, net.input(given), *rest, seed=7, seed2=11, **attrs), sample=net.feeds)
    assert_same(run(result.data, given)[0], drawn_by_tensorflow)


def test_random_nodes_are_neither_folded_nor_shared():
    net = Net()
    first, second = (net.op("RandomUniform", [16], dtype=dtypes.FLOAT32) for _ in range(2))
    result = net.convert(net.op("Mul", net.op("Sub", first, second), net.input(1.0)))
    assert np.any(run(result.data, 1.0)[0] != 0)
    assert np.any(run(result.data, 1.0)[0] != run(result.data, 1.0)[0])


def test_audio_front_end_is_two_custom_operators():
    net = Net()
    audio = net.input(noise(1000, 2), shape=(None, 2))
    spectrogram = net.op("AudioSpectrogram", audio, window_size=400, stride=160, magnitude_squared=True)
    counts = net.check(net.op("Mfcc", spectrogram, 16000, dct_coefficient_count=10), allow_custom_ops=True)
    assert counts == {"AudioSpectrogram": 1, "Mfcc": 1}


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("AddV2", [noise(2)], {}, "do not broadcast"),
        ("Sum", [2], {}, "axis 2 is out of range"),
        ("RFFT", [[8]], {}, "must be at least"),
        ("Bucketize", [], {"boundaries": (2.0, 1.0)}, "must be sorted"),
        ("Bitcast", [], {"type": dtypes.INT64}, "last dimension must be 2"),
    ],
)
def test_what_tensorflow_rejects_is_named(op, inputs, attrs, message):
    net = Net()
    with pytest.raises(ConverterError, match=f"'bad'.*{message}"):
        net.convert(net.op(op, net.input(noise(2, 3)), *inputs, name="bad", **attrs))


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("form", ["given", "given without a shape", "constant", "one constant"])
def test_a_power_of_integers_wraps_around(dtype, form):
    limits = np.iinfo(dtype)
    bases = np.array([[0], [1], [-1], [2], [3], [-6], [29], [limits.min], [limits.max]], dtype)
    exponents = np.array([0, 1, 2, 7, 31, 32, 64, 101, limits.max // 2 + 1, limits.max], dtype)
    exponents = exponents[7] if form == "one constant" else exponents
    net = Net()
    y = exponents if "constant" in form else net.input(exponents, shape=... if form == "given" else None)
    (result,) = run(net.convert(net.op("Pow", net.input(bases), y)).data, *net.feeds.values())
    wrapped = [[pow(int(x), int(y), 2**limits.bits) for y in exponents.reshape(-1)] for x in bases[:, 0]]
    np.testing.assert_array_equal(result, np.array(wrapped, np.uint64).astype(dtype))


@pytest.mark.parametrize("exponent", [0, 1, [0, 0], [[1, 1]]])
def test_the_least_powers_of_integers_have_the_shape_of_both_inputs(exponent):
    net, x = Net(), np.array([[3], [-4]], np.int32)
    (result,) = run(net.convert(net.op("Pow", net.input(x), exponent)).data, x)
    np.testing.assert_array_equal(result, x ** np.array(exponent, np.int32), strict=True)
