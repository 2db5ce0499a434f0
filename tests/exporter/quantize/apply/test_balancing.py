import numpy as np
import pytest

from support import noise
from tflite_exporter.quantize.apply.balancing import balanced
from tflite_exporter.quantize.apply.weights_only import _nearest_half
from tflite_exporter.schema.ir.dtypes import FLOAT16


def in_half(rows, taps=1):
    return balanced(rows, taps, _nearest_half, FLOAT16).astype(np.float64)


@pytest.mark.parametrize(("taps", "channels"), [(1, 64), (1, 4096), (9, 1), (9, 64)])
@pytest.mark.parametrize("zeros", [0, 0.8])
def test_errors_cancel_and_hardly_grow(taps, channels, zeros):
    rows = noise(100, taps * channels) * (np.random.default_rng(0).random((100, taps * channels)) >= zeros)
    errors, plain = in_half(rows, taps) - rows, rows.astype(np.float16).astype(np.float64) - rows
    assert np.square(errors.sum(1)).sum() < np.square(plain.sum(1)).sum() * (0.15 if channels == 4096 else 0.9)
    assert np.square(errors).sum() < np.square(plain).sum() * 1.25
    assert not errors[rows == 0].any()


def test_every_float16_number_stays_as_it_is():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert _nearest_half(halves.astype(np.float32)).astype(np.float16).tobytes() == halves.tobytes()
