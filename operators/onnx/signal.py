"""Fourier transforms, windows and mel filters. A complex tensor has a last axis for its two parts."""

from __future__ import annotations

import math

import numpy as np

from tflite_exporter.operators.onnx.indices import as_indices
from tflite_exporter.operators.onnx.table import operator
from tflite_exporter.operators.onnx.tensor import Tensor, arange, stack, tensor, tf
from tflite_exporter.schema.errors import InvalidNode
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.onnx.tensors import element_type
from tflite_exporter.schema.tensorflow.tensors import checked_byte_count


def _parts(x: Tensor) -> list[Tensor]:
    """The real part and, if `x` has one, the imaginary part."""
    if int(x.shape[-1]) not in (1, 2):
        raise InvalidNode("the last dimension of its input must be 1 or 2")
    return [part.squeeze(-1) for part in x.cast(FLOAT32).split(int(x.shape[-1]))]


def _transform(parts: list[Tensor], length: int, onesided: int, inverse: int = 0) -> list[Tensor]:
    """The Fourier transform along the last axis, which is first cut or padded to fit `length`."""
    size = length // 2 + 1 if onesided and inverse else length
    parts = [part.pad([(0, tf.Maximum(size - tensor(part.shape[-1]), 0).lengths()[0])])[..., :size] for part in parts]
    if onesided and not inverse and len(parts) == 1:
        spectrum = tf.RFFT(parts[0], [length])
        return [tf.Real(spectrum), tf.Imag(spectrum)]
    z = tf.Complex(parts[0], parts[1] if len(parts) == 2 else tensor(0.0))
    if onesided and inverse:
        return [tf.IRFFT(z, [length])]
    z = (tf.IFFT if inverse else tf.FFT)(z)
    return [part[..., : length // 2 + 1] if onesided else part for part in (tf.Real(z), tf.Imag(z))]


@operator("DFT")
def _dft(
    x: Tensor, dft_length: Tensor | None, axis: Tensor | None, *, inverse: int = 0, onesided: int = 0, opset: int
) -> Tensor:
    along = x.axis(int(axis.item()) if axis else 1 if opset < 20 else -2)
    length = int(
        dft_length.item() if dft_length else 2 * (x.shape[along] - 1) if inverse and onesided else x.shape[along]
    )
    parts = _transform([part.move_axis(along, -1) for part in _parts(x)], length, onesided, inverse)
    return stack([part.move_axis(-1, along) for part in parts], -1).cast(x.dtype)


@operator("STFT")
def _stft(signal: Tensor, step: Tensor, window: Tensor | None, length: Tensor | None, *, onesided: int = 1) -> Tensor:
    if not (length or window):
        raise InvalidNode("it needs a window or a frame_length")
    size, (hop,) = int(length.item() if length else window.size if window else 0), step.lengths()
    count = ((tensor(signal.shape[1]) - size) // hop + 1).lengths()[0]
    positions = arange(count)[:, None] * hop + arange(size)
    frames = [part.take(positions, 1) for part in (_parts(signal) if signal.rank == 3 else [signal])]
    return stack(_transform([part * window if window else part for part in frames], size, onesided), -1)


def _cosine_window(size: Tensor, factors: tuple[float, ...], periodic: int, output_datatype: int) -> Tensor:
    count = as_indices(size).reshape()
    angles = arange(count, FLOAT32) * (2 * math.pi / (count if periodic else count - 1).cast(FLOAT32))
    waves = [factor * tf.Cos(angles * order) for order, factor in enumerate(factors)]
    return sum(waves[1:], waves[0]).cast(element_type(output_datatype))


@operator("HannWindow")
def _hann(size: Tensor, *, periodic: int = 1, output_datatype: int = 1) -> Tensor:
    return _cosine_window(size, (0.5, -0.5), periodic, output_datatype)


@operator("HammingWindow")
def _hamming(
    size: Tensor,
    *,
    periodic: int = 1,
    output_datatype: int = 1,
    alpha: float | None = None,
    beta: float | None = None,
    opset: int,
) -> Tensor:
    level = 25 / 46 if opset < 29 else 0.54
    factors = level if alpha is None else alpha, level - 1 if beta is None else -beta
    return _cosine_window(size, factors, periodic, output_datatype)


@operator("BlackmanWindow")
def _blackman(size: Tensor, *, periodic: int = 1, output_datatype: int = 1) -> Tensor:
    return _cosine_window(size, (0.42, -0.5, 0.08), periodic, output_datatype)


@operator("MelWeightMatrix")
def _mel_weight_matrix(
    bands: Tensor, dft_length: Tensor, rate: Tensor, low: Tensor, high: Tensor, *, output_datatype: int = 1
) -> Tensor:
    """Triangles whose corners are rounded down to whole bins."""
    count, length = int(bands.item()), int(dft_length.item())
    checked_byte_count(FLOAT32, (length // 2 + 1, count))
    first, last = (2595 * math.log10(1 + edge.item() / 700) for edge in (low, high))
    hertz = 700 * (10 ** (np.linspace(first, last, count + 2, endpoint=False) / 2595) - 1)
    corners, bins = (length + 1) * hertz // rate.item(), np.arange(length // 2 + 1)[:, None]
    start, peak, end = corners[:-2], corners[1:-1], corners[2:]
    rising, falling = (bins - start) / np.maximum(peak - start, 1), (end - bins) / np.maximum(end - peak, 1)
    weights = np.where(bins == peak, 1, np.where(bins < peak, rising, falling).clip(min=0))
    return tensor(weights, element_type(output_datatype))
