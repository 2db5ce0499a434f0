"""The audio front end of speech models. The runtime has it as custom operators."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import kernel, lowering, shape_rule
from tflite_exporter.operators.support.attributes import read_attributes
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Dim, Shape, Size, fresh_shape
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

SMALLEST_ENERGY = 1e-12


@shape_rule("DecodeWav")
def _decode_wav_shapes(contents: Value, *, desired_channels: int = -1, desired_samples: int = -1) -> list[Shape | None]:
    return [fresh_shape([desired_samples, desired_channels]), ()]


def _fft_length(window_size: int) -> int:
    return 1 << (window_size - 1).bit_length()


def hann_window(size: int) -> Array:
    return np.asarray(np.sin(np.pi * np.arange(size) / size) ** 2)


@shape_rule("AudioSpectrogram")
def _spectrogram_shape(audio: Value, *, window_size: int, stride: int) -> Shape:
    if window_size < 2 or stride < 1:
        raise InvalidNode("its window needs at least 2 samples, and its stride at least 1")
    samples, channels = audio.shape or (Dim(), Dim())
    frames: Size = Dim() if isinstance(samples, Dim) else max((samples - window_size) // stride + 1, 0)
    return channels, frames, _fft_length(window_size) // 2 + 1


@kernel("AudioSpectrogram")
def _spectrogram(audio: Array, *, window_size: int, stride: int, magnitude_squared: bool = False) -> Array:
    offsets = np.arange(window_size)
    frames = audio.T[:, np.arange(0, len(audio) - window_size + 1, stride)[:, None] + offsets]
    magnitudes = np.abs(np.fft.rfft(frames * hann_window(window_size), _fft_length(window_size)))
    return np.asarray(magnitudes ** (2 if magnitude_squared else 1))


@lowering("AudioSpectrogram")
def _lower_spectrogram(
    b: Lowerer, audio: Value, *, window_size: int, stride: int, magnitude_squared: bool = False
) -> list[Value]:
    return b.custom(
        "AudioSpectrogram", audio, window_size=window_size, stride=stride, magnitude_squared=magnitude_squared
    )


class _Mfcc(NamedTuple):
    """The attributes of Mfcc, which are also the options of the runtime's operator."""

    upper_frequency_limit: float = 4000.0
    lower_frequency_limit: float = 20.0
    filterbank_channel_count: int = 40
    dct_coefficient_count: int = 13


@shape_rule("Mfcc")
def _mfcc_shape(spectrogram: Value, rate: Value, **attrs: Any) -> Shape:
    channels, frames, _ = spectrogram.shape or (Dim(), Dim(), Dim())
    return channels, frames, read_attributes(_Mfcc, attrs).dct_coefficient_count


def _mel(hertz: Array | float) -> Array:
    return np.asarray(1127 * np.log1p(hertz / 700))


def _mel_filters(bins: int, rate: int, bands: int, lowest: float, highest: float) -> Array:
    """Overlapping triangles, evenly spaced in pitch, as a [bins, bands] matrix."""
    step = rate / 2 / (bins - 1)
    first, last = int(1.5 + lowest / step), int(highest / step)
    if last >= bins:
        raise InvalidNode(f"its upper frequency limit of {highest:g} Hz is above half the sample rate of {rate} Hz")
    position = (_mel(np.arange(bins) * step) - _mel(lowest)) / (_mel(highest) - _mel(lowest)) * (bands + 1)
    filters = np.maximum(1 - np.abs(position[:, None] - np.arange(1, bands + 1)), 0)
    filters[:first] = filters[last + 1 :] = 0
    return np.asarray(filters)


def mfcc_matrices(bins: int, rate: int, attrs: dict[str, Any]) -> tuple[Array, Array]:
    """The mel filters, and the cosine transform that follows the logarithm."""
    highest, lowest, bands, coefficients = read_attributes(_Mfcc, attrs)
    if rate <= 0 or coefficients > bands:
        raise InvalidNode("it needs a positive sample rate, and no more coefficients than filterbank channels")
    cosines = np.cos(np.outer(np.arange(bands) + 0.5, np.arange(coefficients)) * np.pi / bands)
    return _mel_filters(bins, rate, bands, lowest, highest), cosines * np.sqrt(2 / bands)


@kernel("Mfcc")
def _mfcc(spectrogram: Array, rate: Array, **attrs: Any) -> Array:
    filters, cosines = mfcc_matrices(spectrogram.shape[-1], rate.item(), attrs)
    energies = np.maximum(np.sqrt(spectrogram.astype(np.float64)) @ filters, SMALLEST_ENERGY)
    return np.asarray(np.log(energies) @ cosines)


@lowering("Mfcc")
def _lower_mfcc(b: Lowerer, spectrogram: Value, rate: Value, **attrs: Any) -> list[Value]:
    highest, lowest, *counts = read_attributes(_Mfcc, attrs)
    if highest % 1 or lowest % 1:
        raise Unsupported("the runtime's Mfcc takes only whole numbers as frequency limits")
    return b.custom("Mfcc", spectrogram, rate, **_Mfcc(float(highest), float(lowest), *counts)._asdict())
