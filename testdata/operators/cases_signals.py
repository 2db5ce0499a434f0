"""Complex numbers, Fourier transforms and audio features."""

import numpy as np

from support import noise
from support.operator_cases import case, const, fixed
from tflite_exporter.schema.ir import dtypes


def waves(*shape, seed=0):
    return noise(*shape, seed=seed) + 1j * noise(*shape, seed=seed + 1)


Z, W = waves(2, 3), waves(3, seed=2)

CASES = [
    *(
        case(op, Z)
        for op in ["Real", "Imag", "ComplexAbs", "Angle", "Conj", "Neg", "Square", "Exp", "Log", "Reciprocal"]
    ),
    *(case(op, Z, W) for op in ["AddV2", "Sub", "Mul", "RealDiv", "SquaredDifference"]),
    *(case(op, Z, const(factor, np.complex64)) for op in ("AddV2", "Sub", "RealDiv") for factor in (2, 2j, 1 - 2j)),
    *(case(op, Z, Z[0]) for op in ("Equal", "NotEqual")),
    case("Mul", Z, W, emits={"MUL": 1}),
    case("Complex", noise(2, 3), noise(3)),
    case("Complex", noise(2, 3), 0.0, emits={"CAST": 1}),
    case("Complex", 1.0, noise(3)),
    case("Angle", Z.astype(np.complex128), Tout=dtypes.FLOAT64, unknown=None),
    *(case("RFFT", noise(2, 9), [length]) for length in (1, 2, 5, 6, 8)),
    case("RFFT", noise(8), [8]),
    case("RFFT", noise(7), [7]),
    case("RFFT", noise(8), fixed([8]), converts=False),
    *(case("RFFT2D", noise(2, 5, 8), lengths) for lengths in ([4, 8], [1, 2], [3, 4], [4, 7], [2, 1])),
    case("RFFT3D", noise(3, 4, 5), [3, 4, 4]),
    *(case("IRFFT", waves(2, 5), [length]) for length in (1, 2, 6, 7, 8)),
    *(case("IRFFT2D", waves(2, 4, 5), lengths) for lengths in ([4, 8], [1, 8], [3, 5], [2, 4])),
    case("IRFFT3D", waves(2, 3, 3), [2, 3, 4]),
    *(case(op, waves(2, length), unknown="batch") for op in ("FFT", "IFFT") for length in (1, 2, 6, 16)),
    *(case(op, waves(2, 4, 3), unknown="batch") for op in ("FFT2D", "IFFT2D")),
    *(case(op, waves(2, 4, 3), unknown=None) for op in ("FFT3D", "IFFT3D")),
    # These two are custom operators, so only their kernels and shapes are held here.
    case("AudioSpectrogram", noise(40, 2), window_size=12, stride=7, converts=False),
    case("AudioSpectrogram", noise(16, 1), window_size=16, stride=3, magnitude_squared=True, converts=False),
    case("Mfcc", noise(2, 3, 129) ** 2, 16000, converts=False),
    case(
        "Mfcc",
        noise(1, 2, 65) ** 2,
        8000,
        lower_frequency_limit=300.5,
        upper_frequency_limit=3400.0,
        filterbank_channel_count=10,
        dct_coefficient_count=10,
        converts=False,
    ),
]
