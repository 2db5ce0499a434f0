import numpy as np
import pytest

from support import noise
from tflite_exporter.verifier.compare import explained_by_rounding

EXPECTED = noise(10_000)


def jumped(count, size, seed):
    result = EXPECTED.copy()
    result[np.random.default_rng(seed).choice(result.size, count, replace=False)] += size
    return result


@pytest.mark.parametrize(
    ("got", "noisy", "explained"),
    [
        (jumped(1, 0.1, 0), [jumped(1, 0.1, 0), EXPECTED], True),
        (jumped(1, 0.1, 1), [jumped(1, 0.1, 0), jumped(2, 0.1, 2)], False),
        (jumped(1, 5.0, 0), [jumped(1, 0.1, 0), EXPECTED], False),
        (jumped(50, 0.1, 0), [jumped(60, 0.1, 1), jumped(70, 0.1, 2)], True),
        (jumped(500, 0.1, 0), [jumped(60, 0.1, 1), jumped(70, 0.1, 2)], False),
        (jumped(50, 5.0, 0), [jumped(60, 0.1, 1), jumped(70, 0.1, 2)], False),
        (jumped(1, np.nan, 0), [jumped(1, 0.1, 0), EXPECTED], False),
        (EXPECTED[1:], [EXPECTED, EXPECTED], False),
        (EXPECTED[1:], [EXPECTED, EXPECTED[2:]], True),
    ],
)
def test_only_what_noise_does_too_is_put_down_to_rounding(got, noisy, explained):
    assert explained_by_rounding(got, EXPECTED, noisy, 1e-3) == explained
