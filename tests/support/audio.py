"""Audio front ends as frameworks build them, each with its result by NumPy."""

import numpy as np

from support import Net, noise
from tflite_exporter.schema.ir import dtypes

SAMPLES, HOP, BANDS, COEFFICIENTS = 1200, 160, 20, 8


def tones(count, seed=0):
    """Loud and quiet clips, whose spectra span many orders of magnitude."""
    random = np.random.default_rng(seed)
    waves = np.sin(random.uniform(0.1, 3, (count, 1)) * np.arange(SAMPLES)) + 0.01 * noise(count, SAMPLES, seed=seed)
    return (waves * 10 ** random.uniform(-2, 0, (count, 1))).astype(np.float32)


def _positions(size):
    return (np.arange(0, SAMPLES - size + 1, HOP)[:, None] + np.arange(size)).astype(np.int32)


def _mel(bins):
    return (np.abs(np.linspace(0, BANDS - 1, bins)[:, None] - np.arange(BANDS)) < 1).astype(np.float32)


def log_mel(waves, size, length):
    magnitudes = np.abs(np.fft.rfft(waves[:, _positions(size)] * np.hanning(size), length))
    return np.log(magnitudes @ _mel(length // 2 + 1) + 1e-6)


def mfcc(waves, size, length):
    return log_mel(waves, size, length) @ np.cos(np.outer(np.arange(BANDS) + 0.5, range(COEFFICIENTS)) * np.pi / BANDS)


def _rfft(net, x, size, length):
    return net.op("RFFT", net.op("Pad", x, [[0, 0], [0, 0], [0, length - size]]), [length])


def _log_of_bands(net, magnitudes, length):
    return net.op("Log", net.op("AddV2", net.op("BatchMatMulV2", magnitudes, _mel(length // 2 + 1)), 1e-6))


def mfcc_net(size, length):
    """As in `tf.signal`, where the cosine transform is a Fourier transform too. Returns the net and its output."""
    net = Net()
    frames = net.op("GatherV2", net.input(tones(1)), _positions(size), 1)
    spectrum = _rfft(net, net.op("Mul", frames, np.hanning(size).astype(np.float32)), size, length)
    logarithms = _log_of_bands(net, net.op("ComplexAbs", spectrum), length)
    half = net.op("Slice", _rfft(net, logarithms, BANDS, 2 * BANDS), [0, 0, 0], [-1, -1, BANDS])
    turns = np.exp(-0.5j * np.pi * np.arange(BANDS) / BANDS).astype(np.complex64)
    cosines = net.op("Real", net.op("Mul", half, turns))
    return net, net.op("StridedSlice", cosines, [0, 0], [0, COEFFICIENTS], [1, 1], ellipsis_mask=1)


def convolution_net(size):
    """`log_mel` by two convolutions, as Keras's STFTSpectrogram does it."""
    net = Net()
    x = net.op("Reshape", net.input(tones(1)), [1, 1, SAMPLES, 1])
    waves = np.fft.rfft(np.diag(np.hanning(size)))[None, :, None].astype(np.complex64)
    parts = [net.op("Conv2D", x, part, strides=(1, 1, HOP, 1), padding="VALID") for part in (waves.real, waves.imag)]
    magnitudes = net.op("Sqrt", net.op("AddV2", *(net.op("Square", part) for part in parts)))
    return net, _log_of_bands(net, net.op("Squeeze", magnitudes, squeeze_dims=[1]), size)


def speech_commands_net(squared=True):
    """The two operators of TensorFlow's tutorial, on two channels. Returns the net, the spectrogram and the MFCCs."""
    net = Net()
    x = net.input(tones(2).T.copy())
    spectrogram = net.op("AudioSpectrogram", x, window_size=300, stride=100, magnitude_squared=squared)
    return net, spectrogram, net.op("Mfcc", spectrogram, np.array(16000, dtypes.INT32.numpy), dct_coefficient_count=10)
