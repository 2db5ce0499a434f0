"""Discrete Fourier transforms. The runtime has one: real, forward, and for lengths that are powers of two."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import NO_OUTPUTS, Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import declare_signature, decomposition, kernel, lowering, shape_rule
from tflite_exporter.operators.support.shapes import same_shape, unknown_shape
from tflite_exporter.operators.tf.math.complex_parts import Parts, join, minus, plus, split
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import Shape
from tflite_exporter.schema.ir.dtypes import COMPLEX64, FLOAT32, Array
from tflite_exporter.schema.ir.graph import Value

# A length that is not a power of two is computed as a product with a matrix, which is stored in the file.
_MAX_MATRIX_ELEMENTS = 2**24

declare(Builtin("RFFT2D", "Rfft2dOptions", (FLOAT32,), data_outputs=NO_OUTPUTS))


def _is_fast(*lengths: int) -> bool:
    return lengths[-1] > 1 and all(length & (length - 1) == 0 for length in lengths)


def _halved(lengths: Sequence[int]) -> list[int]:
    """The sizes of a real signal's spectrum."""
    return [*lengths[:-1], lengths[-1] // 2 + 1]


def _check_fits(shape: Shape, sizes: Sequence[int], axes: int) -> None:
    if len(sizes) != axes or len(shape) < axes:
        raise InvalidNode(f"it needs {axes} lengths, and an input with at least as many dimensions")
    if min(sizes) < 1:
        raise Unsupported("it has an empty transform")
    if any(isinstance(have, int) and 0 < have < need for have, need in zip(shape[-axes:], sizes, strict=True)):
        raise InvalidNode(f"the last dimensions of its input must be at least {list(sizes)}")


def _check_precision(x: Value) -> None:
    if x.dtype not in (FLOAT32, COMPLEX64):
        raise Unsupported(f"no builtin transforms {x.dtype}")


def _cropped(b: Builder, x: Value, sizes: Sequence[int]) -> Value:
    count = len(sizes)
    if x.dims[-count:] == tuple(sizes):
        return x
    return b.tf.Slice(x, [0] * x.rank, [-1] * (x.rank - count) + list(sizes))


def dft_matrices(samples: int, length: int, bins: int) -> tuple[Array, Array]:
    """The products of a signal with these are the real and imaginary parts of its transform."""
    angles = np.outer(np.arange(samples), np.arange(bins)) % length * (2 * np.pi / length)
    return np.cos(angles), -np.sin(angles)


# The DFT of a real signal as matrix products. It stays one node until lowering, so that a target can factor it.
declare_signature("composite.RealDft", "x:T | real:T imag:T | T length:int bins:int")
shape_rule("composite.RealDft")(lambda x, *, bins: [(*x.dims[:-1], bins)] * 2)


@kernel("composite.RealDft")
def _real_dft(x: Array, *, length: int, bins: int) -> tuple[Array, Array]:
    spectrum = np.fft.fft(x.astype(np.float64), length)[..., :bins]
    return spectrum.real, spectrum.imag


@lowering("composite.RealDft")
def _lower_real_dft(b: Lowerer, x: Value, *, length: int, bins: int) -> list[Value]:
    samples = int(x.dims[-1])
    rows = b.tf.Reshape(x, [-1, samples])
    products = (b.tf.MatMul(rows, b.constant(wave, FLOAT32)) for wave in dft_matrices(samples, length, bins))
    return [b.tf.Reshape(product, [*x.dims[:-1], bins]) for product in products]


def _spectrum(b: Builder, x: Value | None, length: int, bins: int) -> Parts:
    """The first bins of the transform of a real signal along its last axis, which is padded to `length`."""
    if x is None:
        return Parts(None, None)
    given = int(x.dims[-1])
    if not _is_fast(length):
        if given * bins > _MAX_MATRIX_ELEMENTS:
            raise Unsupported(f"a transform of length {length} is too long, as it is not a power of two")
        return Parts(*b.op("composite.RealDft", x, length=length, bins=bins))
    if given < length:
        x = b.tf.Pad(x, [[0, 0]] * (x.rank - 1) + [[0, length - given]])
    half = b.tf.RFFT(x, [length])
    if bins == length // 2 + 1:
        return Parts(b.tf.Real(half), b.tf.Imag(half))
    # The upper bins are the conjugates of the lower ones.
    index = np.arange(bins)
    real, imag = (b.tf.GatherV2(part, np.minimum(index, length - index), -1) for part in split(b, half))
    return Parts(real, b.tf.Mul(imag, b.constant(np.where(2 * index > length, -1, 1), FLOAT32)))


def _transform(b: Builder, z: Parts, axis: int, length: int) -> Parts:
    """The forward transform along one axis, counted from the end."""

    def swapped(part: Value | None) -> Value | None:
        if part is None or axis == -1:
            return part
        order = list(range(part.rank))
        order[axis], order[-1] = order[-1], order[axis]
        return b.tf.Transpose(part, order)

    if length == 1:
        return z
    first, second = (_spectrum(b, swapped(part), length, length) for part in z)
    return Parts(swapped(minus(b, first.real, second.imag)), swapped(plus(b, first.imag, second.real)))


def _transform_axes(b: Builder, z: Parts, lengths: Sequence[int], last: int, inverse: bool) -> Parts:
    """Transform neighbouring axes, up to axis `last`. The inverse is left unscaled."""
    # Exchanging the parts before and after turns the transform into its inverse.
    z = Parts(z.imag, z.real) if inverse else z
    for offset, length in enumerate(reversed(lengths)):
        z = _transform(b, z, last - offset, length)
    return Parts(z.imag, z.real) if inverse else z


def real_transform_by_matrices(b: Builder, x: Value, lengths: Sequence[int]) -> Value:
    """The transform over the last axes. The very last axis uses matrix products, not the runtime's FFT."""
    halves = b.op("composite.RealDft", _cropped(b, x, lengths), length=lengths[-1], bins=_halved(lengths)[-1])
    return join(b, _transform_axes(b, Parts(*halves), lengths[:-1], -2, inverse=False))


def _complex_transform(name: str, axes: int, inverse: bool) -> None:
    shape_rule(name)(same_shape)
    kernel(name)(lambda z: (np.fft.ifftn if inverse else np.fft.fftn)(z, axes=tuple(range(-axes, 0))))

    @decomposition(name)
    def decompose(b: Builder, z: Value) -> Value:
        lengths = [int(size) for size in z.dims[-axes:]]
        _check_fits(z.dims, lengths, axes)
        _check_precision(z)
        parts = _transform_axes(b, split(b, z), lengths, -1, inverse)
        if inverse:
            parts = Parts(*(part and b.tf.Mul(part, 1 / np.prod(lengths).item()) for part in parts))
        return join(b, parts)


def _real_transform(name: str, axes: int) -> None:
    @shape_rule(name)
    def shape(x: Value, lengths: Value) -> Shape:
        sizes = unknown_shape(axes) if lengths.constant is None else _halved(lengths.ints())
        return (*x.dims[:-axes], *sizes)

    @kernel(name)
    def compute(x: Array, lengths: Array) -> Array:
        _check_fits(x.shape, lengths.tolist(), axes)
        return np.fft.rfftn(x.astype(np.float64), lengths.tolist(), tuple(range(-axes, 0)))

    @decomposition(name)
    def decompose(b: Builder, x: Value, fft_length: Value) -> Value | None:
        lengths = fft_length.ints()
        _check_fits(tuple(lengths) if x.shape is None else x.shape, lengths, axes)
        _check_precision(x)
        if axes == 2 and _is_fast(*lengths):
            return None
        if axes == 1 and _is_fast(*lengths):
            return b.tf.Squeeze(b.tf.RFFT2D(b.tf.ExpandDims(x, -2), [1, *lengths]), squeeze_dims=[-2])
        parts = _spectrum(b, _cropped(b, x, lengths), lengths[-1], _halved(lengths)[-1])
        return join(b, _transform_axes(b, parts, lengths[:-1], -2, inverse=False))


def _inverse_real_transform(name: str, axes: int) -> None:
    @shape_rule(name)
    def shape(z: Value, lengths: Value) -> Shape:
        sizes = unknown_shape(axes) if lengths.constant is None else lengths.ints()
        return (*z.dims[:-axes], *sizes)

    @kernel(name)
    def compute(z: Array, lengths: Array) -> Array:
        _check_fits(z.shape, _halved(lengths.tolist()), axes)
        return np.fft.irfftn(z.astype(np.complex128), lengths.tolist(), tuple(range(-axes, 0)))

    @decomposition(name)
    def decompose(b: Builder, z: Value, fft_length: Value) -> Value | None:
        lengths = fft_length.ints()
        sizes, length = _halved(lengths), lengths[-1]
        _check_fits(z.dims, sizes, axes)
        _check_precision(z)
        parts = Parts(*(part and _cropped(b, part, sizes) for part in split(b, z)))
        parts = _transform_axes(b, parts, lengths[:-1], -2, inverse=True)
        # Each bin but the first and the middle one also stands for its conjugate.
        counts = np.where(2 * np.arange(sizes[-1]) % length == 0, 1, 2)
        weights = b.constant(counts / np.prod(lengths), FLOAT32)
        first, second = (_spectrum(b, part and b.tf.Mul(part, weights), length, length) for part in parts)
        return plus(b, first.real, second.imag)


for _axes, _suffix in enumerate(("", "2D", "3D"), 1):
    _complex_transform(f"FFT{_suffix}", _axes, inverse=False)
    _complex_transform(f"IFFT{_suffix}", _axes, inverse=True)
    _real_transform(f"RFFT{_suffix}", _axes)
    _inverse_real_transform(f"IRFFT{_suffix}", _axes)

lowering("RFFT2D")(lambda b, x, lengths: b.builtin("RFFT2D", x, lengths))
