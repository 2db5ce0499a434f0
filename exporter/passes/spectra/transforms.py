"""Fourier transforms and MFCCs as products with constant matrices."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tflite_exporter.graph.rewrite import Replacement, Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.tf.signal import audio, fourier
from tflite_exporter.passes.matching import sizes
from tflite_exporter.passes.spectra.matrices import rows_of, times
from tflite_exporter.schema.ir.dtypes import FLOAT32, Array
from tflite_exporter.schema.ir.graph import Node, Value

RULES = Rules(Builder)
# Up to this many samples one matrix is small, and the other steps of a cosine transform fold into it.
_MAX_DIRECT_SAMPLES = 128


@RULES.on("tf.RFFT2D")
def transform_axis_by_axis(b: Builder, node: Node) -> Replacement:
    x, lengths = node.inputs
    return fourier.real_transform_by_matrices(b, x, lengths.ints())


@RULES.on("composite.RealDft")
def transform_by_products(b: Builder, node: Node) -> Replacement:
    length, bins = node.attrs["length"], node.attrs["bins"]
    x = _without_padding(node.inputs[0])
    samples = sizes(x)[-1]
    factors = [_Factors(length // stride, stride) for stride in range(2, length // 2 + 1) if length % stride == 0]
    if samples <= _MAX_DIRECT_SAMPLES or not factors:
        parts = [times(b, x, matrix) for matrix in fourier.dft_matrices(samples, length, bins)]
    else:
        parts = _in_two_steps(b, x, min(factors, key=lambda pair: pair.weight_count(samples, bins)), bins)
    return [b.tf.Reshape(part, node.output.dims) for part in parts]


def _without_padding(x: Value) -> Value:
    """Zeros at the end of a signal add nothing to its transform."""
    pad = rows_of(x).made_by("tf.Pad")
    return pad.inputs[0] if pad and pad.inputs[1].constant and not any(pad.inputs[1].ints()[:-1]) else x


class _Factors(NamedTuple):
    """Splits a signal into `stride` interleaved signals, each of length `inner`."""

    inner: int
    stride: int

    @property
    def inner_bins(self) -> int:
        return self.inner // 2 + 1

    def weight_count(self, samples: int, bins: int) -> int:
        return 2 * self.inner_bins * -(-samples // self.stride) + 4 * self.stride * bins


def _in_two_steps(b: Builder, x: Value, factors: _Factors, bins: int) -> list[Value]:
    """One step of Cooley and Tukey: transform the interleaved signals, and then combine them, bin by inner bin.

    For 512 samples that takes a twentieth of the weights of one matrix, and a sixth of its products.
    """
    *batch, samples = sizes(x)
    count, stride, inner_bins = math.prod(batch), factors.stride, factors.inner_bins
    x = b.tf.Pad(x, [[0, 0]] * len(batch) + [[0, -samples % stride]])
    interleaved = b.tf.Transpose(b.tf.Reshape(x, [count, -1, stride]), [0, 2, 1])
    spectra = times(b, interleaved, np.hstack(fourier.dft_matrices(sizes(interleaved)[-1], factors.inner, inner_bins)))
    by_bin = b.tf.Transpose(b.tf.Reshape(spectra, [count, 2 * stride, inner_bins]), [2, 0, 1])
    weights, places = _combining_weights(factors, bins)
    combined = b.tf.BatchMatMulV2(by_bin, b.constant(weights, FLOAT32), adj_y=True)
    rows = b.tf.Reshape(b.tf.Transpose(combined, [1, 0, 2]), [count, -1])
    return [b.tf.GatherV2(rows, 2 * places + part, 1) for part in (0, 1)]


def _combining_weights(factors: _Factors, bins: int) -> tuple[Array, Array]:
    """A matrix for each inner bin, and each bin's place among their results. Real and imaginary parts alternate."""
    inner, stride = factors
    numbers = np.arange(bins)
    # The upper inner bins are the conjugates of the lower ones.
    sources = np.minimum(numbers % inner, -numbers % inner)
    signs = np.where(sources == numbers % inner, 1, -1)[:, None]
    turns = np.exp(-2j * np.pi * np.outer(numbers, np.arange(stride)) / (inner * stride))
    from_parts = np.stack([turns, 1j * signs * turns], -1).reshape(bins, 2 * stride)
    slots = np.zeros(bins, int)
    for source in range(factors.inner_bins):
        slots[sources == source] = np.arange(np.count_nonzero(sources == source))
    width = slots.max() + 1
    weights = np.zeros((factors.inner_bins, width, 2, 2 * stride))
    weights[sources, slots] = np.stack([from_parts.real, from_parts.imag], 1)
    return weights.reshape(factors.inner_bins, 2 * width, 2 * stride), sources * width + slots


@RULES.on("tf.AudioSpectrogram")
def spectrogram_by_transform(b: Builder, node: Node) -> Replacement:
    size, (_, count, bins) = node.attrs["window_size"], sizes(node.output)
    positions = node.attrs["stride"] * np.arange(count)[:, None] + np.arange(size)
    frames = b.tf.GatherV2(b.tf.Transpose(node.inputs[0], [1, 0]), positions, 1)
    tapered = b.tf.Mul(frames, b.constant(audio.hann_window(size), FLOAT32))
    power = b.tf.AddV2(*map(b.tf.Square, b.op("composite.RealDft", tapered, length=2 * (bins - 1), bins=bins)))
    return power if node.attrs.get("magnitude_squared") else b.tf.Sqrt(power)


@RULES.on("tf.Mfcc")
def mfcc_by_products(b: Builder, node: Node) -> Replacement:
    power, rate = node.inputs
    filters, cosines = audio.mfcc_matrices(sizes(power)[-1], rate.item(), node.attrs)
    energies = b.tf.Maximum(times(b, b.tf.Sqrt(power), filters), audio.SMALLEST_ENERGY)
    return times(b, b.tf.Log(energies), cosines)
