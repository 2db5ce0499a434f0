import numpy as np
import pytest

from tflite_exporter.quantize.evaluation.interval import snr_interval
from tflite_exporter.quantize.evaluation.measure import Tally


def test_the_interval_mostly_holds_the_true_figure_of_skewed_noise():
    noises = np.random.default_rng(0).lognormal(-(1.5**2) / 2, 1.5, (100, 50)) / 1000
    intervals = [snr_interval([Tally(1, noise) for noise in row]) for row in noises]
    assert sum(low <= 30 <= high for low, high in intervals) >= 80
    assert np.median([high - low for low, high in intervals]) < 8


@pytest.mark.parametrize(("tallies", "expected"), [([Tally(1, 0.01)] * 5, (20, 20)), ([Tally(1, 0)] * 5, None)])
def test_equal_samples(tallies, expected):
    assert snr_interval(tallies) == expected
