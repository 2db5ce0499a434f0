"""Spectrograms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    choice,
    expect_one_of,
    expect_rank,
    is_channels_first,
    move_axis,
    per_axis,
    project,
    reshape,
    transpose,
)
from tflite_exporter.readers.keras.kinds import Options, layer
from tflite_exporter.readers.keras.layers.convolution import KernelGeometry
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import product
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

_EPSILON = 1e-7
_MAX_FFT_LENGTH, _MAX_MEL_BINS = 2**16, 2**10


def _window(name: Any, length: int) -> Array:
    """As in `tf.signal`, a window of odd length is symmetric even where it is called periodic."""
    constant = choice("window", name, {"hann": 0.5, "hamming": 0.54})
    period = length - length % 2
    return constant - (1 - constant) * np.cos(2 * np.pi * np.arange(length) / period) if period else np.ones(1)


def _mel_matrix(count: int, bins: int, sampling_rate: float, lowest: float, highest: float) -> Array:
    def mel(hertz: Any) -> Any:
        return 1127 * np.log1p(hertz / 700)

    frequencies = mel(np.linspace(0, sampling_rate / 2, bins))[1:, None]
    edges = np.linspace(mel(lowest), mel(highest), count + 2)
    rising, falling = (frequencies - edges[:-2]) / np.diff(edges)[:-1], (edges[2:] - frequencies) / np.diff(edges)[1:]
    return np.pad(np.maximum(np.minimum(rising, falling), 0), [(1, 0), (0, 0)])


@layer("MelSpectrogram")
def _mel_spectrogram(
    call: LayerCall,
    inputs: Value,
    *,
    fft_length: int,
    sequence_stride: int,
    sequence_length: int,
    window: Any,
    sampling_rate: float,
    num_mel_bins: int,
    min_freq: float,
    max_freq: float,
    power_to_db: bool,
    top_db: float,
    mag_exp: float,
    min_power: float,
    ref_power: float,
) -> Value:
    tf = call.tf
    expect_rank(inputs, 1, 2)
    if not (0 < sequence_length <= fft_length <= _MAX_FFT_LENGTH and 0 < num_mel_bins <= _MAX_MEL_BINS):
        raise not_understood(f"an fft_length above {_MAX_FFT_LENGTH} or more than {_MAX_MEL_BINS} bins")
    padded = tf.MirrorPad(inputs, [[0, 0]] * (inputs.rank - 1) + [[fft_length // 2] * 2], mode="REFLECT")
    count = (padded.dims[-1] - fft_length) // per_axis(sequence_stride, 1)[0] + 1
    starts = tf.ExpandDims(tf.Mul(tf.Range(0, count, 1), sequence_stride), 1)
    frames = tf.GatherV2(padded, tf.AddV2(starts, tf.Range(0, fft_length, 1)), inputs.rank - 1)
    if window is not None:
        spare = fft_length - sequence_length
        taper = np.pad(_window(window, sequence_length), (spare // 2, spare - spare // 2))
        frames = tf.Mul(frames, call.derived("window", taper))
    magnitudes = tf.ComplexAbs(tf.RFFT(frames, [fft_length], Tcomplex=dtypes.COMPLEX64), Tout=dtypes.FLOAT32)
    with np.errstate(all="ignore"):
        matrix = _mel_matrix(num_mel_bins, fft_length // 2 + 1, sampling_rate, min_freq, max_freq)
    y = project(call, tf.Pow(magnitudes, float(mag_exp)), call.derived("mel_matrix", matrix))
    if power_to_db:
        y = tf.Mul(tf.Log(tf.Maximum(y, float(min_power))), 10 / math.log(10))
        y = tf.Sub(y, 10 * math.log10(max(abs(ref_power), min_power)))
        y = _limit_dynamic_range(call, y, float(top_db))
    return move_axis(call, y, -1, -2)


def _limit_dynamic_range(call: LayerCall, decibels: Value, top_db: float) -> Value:
    """Keras measures from the maximum of the whole batch. TimeDistributed gives it one time step's batch at a time."""
    tf, steps = call.tf, call.merged_steps
    if steps is None:
        return tf.Maximum(decibels, tf.Sub(tf.Max(decibels, list(range(decibels.rank))), top_db))
    by_step = tf.Reshape(decibels, [-1, steps, product(decibels.dims[1:])])
    limited = tf.Maximum(by_step, tf.Sub(tf.Max(by_step, [0, 2], keep_dims=True), top_db))
    return reshape(call, limited, decibels.dims)


def _stft_weights(options: Options) -> list[str]:
    return [f"{part}_kernel" for part, other in (("real", "imag"), ("imag", "real")) if options.get("mode") != other]


def _from_parts(call: LayerCall, mode: str, parts: list[Value]) -> Value:
    """The spectrogram of this `mode`, from its real and imaginary parts. The frequencies are on the last axis."""
    tf = call.tf
    expect_one_of("mode", mode, "angle", "imag", "log", "magnitude", "psd", "real", "stft")
    if mode in ("imag", "real", "stft"):
        return tf.ConcatV2(*parts, -1) if len(parts) > 1 else parts[0]
    if mode == "angle":
        return tf.Atan2(parts[1], parts[0])
    power = tf.AddV2(*map(tf.Square, parts))
    if mode == "psd":
        return tf.Mul(power, np.pad(np.full(int(power.dims[-1]) - 2, 2, np.float32), 1, constant_values=1))
    magnitudes = tf.Sqrt(tf.Maximum(power, _EPSILON))
    return tf.Log(magnitudes) if mode == "log" else magnitudes


@layer("STFTSpectrogram", weights=_stft_weights, ignores=["fft_length", "periodic", "scaling", "window"])
def _stft_spectrogram(
    call: LayerCall,
    inputs: Value,
    *,
    mode: str,
    frame_length: int,
    frame_step: int | None,
    padding: str,
    data_format: str | None,
    expand_dims: bool,
) -> Value:
    """Its kernels are weights, which hold the window and the scaling."""
    expect_rank(inputs, 3)
    is_first = is_channels_first(data_format)
    signals = inputs if is_first else move_axis(call, inputs, -1, 1)
    batch, channels, length = signals.dims
    window = KernelGeometry.of(call, 1, frame_length, frame_step or frame_length // 2, 1, padding)
    x = window.to_operator_input(call, reshape(call, signals, [batch * channels, length, 1]))
    parts = [window.convolve(call, x, window.kernel(call, name, 1, None)) for name in call.layer.weight_names]
    y = _from_parts(call, mode, parts)
    steps, bins = y.dims[2:]
    y = reshape(call, y, [batch, channels, steps, bins])
    if expand_dims:
        return y if is_first else move_axis(call, y, 1, -1)
    if is_first:
        return reshape(call, transpose(call, y, [0, 1, 3, 2]), [batch, channels * bins, steps])
    return reshape(call, transpose(call, y, [0, 2, 1, 3]), [batch, steps, channels * bins])
