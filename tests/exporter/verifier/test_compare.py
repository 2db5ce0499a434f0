import numpy as np
import pytest

from support import noise
from tflite_exporter.verifier.compare import RoundingNoise, explained_by_rounding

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


def test_noise_does_not_overflow_and_so_excuse_any_error_after_the_largest_float():
    x = np.float32([np.finfo(np.float32).max, np.finfo(np.float32).min, *range(1, 9)])
    roots, *noisy = (np.sqrt(abs(y)) for y in (x, *(RoundingNoise(1e-3, n).disturb(x) for n in range(6))))
    for position in (0, 1):
        wrong = roots.copy()
        wrong[position] *= 1.5
        assert not explained_by_rounding(wrong, roots, noisy, 1e-2)
