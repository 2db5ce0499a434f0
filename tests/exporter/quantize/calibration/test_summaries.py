"""The extremes that the interpreter finds are those that NumPy would."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Net, noise
from tflite_exporter.quantize.calibration import summaries
from tflite_exporter.quantize.evaluation import folds


class Calibrated(BaseException):
    """It ends the conversion."""


def extremes(shape, samples, from_elements):
    """Of the logarithms of the samples, with the number of summaries."""
    net, counts = Net(), []
    net.op("Log", net.input(samples[0], shape=shape))
    append = summaries._Summarizer._append

    def stop(parts, *_, **__):
        raise Calibrated(*(found for value, found in parts[0].extremes.items() if value.producer))

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Calibrated) as calibrated:
        patch.setattr(summaries, "_FROM_ELEMENTS", from_elements)
        patch.setattr(summaries._Summarizer, "_append", lambda *given: counts.append(1) or append(*given))
        patch.setattr(folds, "merge_statistics", stop)
        net.convert(quantize="int8", calibration=[[x] for x in samples], verify=False)
    (found,) = calibrated.value.args
    return found.lows, found.highs, bool(counts)


@settings(derandomize=True, deadline=None, max_examples=12)
@given(
    st.lists(st.sampled_from([1, 2, 7, 33]), min_size=1, max_size=4),
    st.lists(st.integers(0, 3), min_size=1, max_size=3).filter(any),
    st.sampled_from([1.0, -1.0, 0.0]),
)
def test_summaries_change_no_extremes(sizes, batches, odd):
    """The logarithm of -1 is NaN, and that of 0 is infinite."""
    samples = [np.abs(noise(batch, *sizes, seed=seed)) for seed, batch in enumerate(batches)]
    max(samples, key=len).flat[0] = odd
    *by_interpreter, has_summaries = extremes((None, *sizes), samples, 1)
    *by_numpy, has_others = extremes((None, *sizes), samples, 2**40)
    assert (has_summaries, has_others) == (True, False)
    np.testing.assert_array_equal(by_interpreter, by_numpy)
