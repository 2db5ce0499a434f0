import numpy as np
import pytest

from support import noise
from tflite_exporter.quantize.apply.half import rounded_to_half


@pytest.mark.parametrize(("taps", "channels"), [(1, 64), (1, 4096), (9, 1), (9, 64)])
@pytest.mark.parametrize("zeros", [0, 0.8])
def test_errors_cancel_and_hardly_grow(taps, channels, zeros):
    rows = noise(100, taps * channels) * (np.random.default_rng(0).random((100, taps * channels)) >= zeros)
    errors, plain = (x.astype(np.float64) - rows for x in (rounded_to_half(rows, taps), rows.astype(np.float16)))
    assert np.square(errors.sum(1)).sum() < np.square(plain.sum(1)).sum() * (0.15 if channels == 4096 else 0.9)
    assert np.square(errors).sum() < np.square(plain).sum() * 1.25
    assert not errors[rows == 0].any()
