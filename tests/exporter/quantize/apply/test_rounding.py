import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Net, noise, run
from tflite_exporter.quantize.apply.rounding import round_weights
from tflite_exporter.quantize.patches import PatchShape


def output_error(rows, rounded, inputs):
    return np.square(inputs @ (rounded.integers * rounded.scales[:, None] - rows).T + rounded.shift).mean()


def nearest_error(rows, inputs):
    scales = np.abs(rows).max(1, keepdims=True) / 127
    return np.square(inputs @ (np.rint(rows / scales) * scales - rows).T).mean()


def test_compensation_uses_what_inputs_have_in_common():
    rows, mixing = noise(20, 70), noise(10, 70)
    seen, unseen = (noise(500, 10, seed=seed) @ mixing + 5 for seed in (1, 2))
    rounded = round_weights(rows, True, seen[None], True, 1, 0.0)
    assert output_error(rows, rounded, unseen) < nearest_error(rows, unseen) / 10


def test_without_data_errors_cancel_on_positive_inputs():
    rows, inputs = noise(50, 9 * 16), np.abs(noise(500, 9 * 16))
    assert output_error(rows, round_weights(rows, True, None, True, 9, 0.0), inputs) < nearest_error(rows, inputs) * 0.6


def test_a_learnt_grid_is_found_again_after_each_channel_is_scaled():
    integers = np.random.default_rng(0).integers(-90, 91, (5, 30))
    scales = np.float32([0.3, 0.011, 7.0, 1e-4, 0.5])
    rounded = round_weights((integers * scales[:, None]).astype(np.float32), True, noise(1, 99, 30), True, 1, 0.0)
    np.testing.assert_array_equal(rounded.integers, integers)
    np.testing.assert_allclose(rounded.scales, scales, rtol=1e-6)


@pytest.mark.parametrize("is_on_grid", [False, True])
def test_weights_that_start_with_many_zeros_are_searched_to_their_end(is_on_grid):
    rows = np.zeros((1, 20_000), np.float32)
    rows[0, -3:] = 10, -7, 3 if is_on_grid else np.pi
    assert round_weights(rows, True, None, True, 1, 0.0).scales[0] == pytest.approx(1 if is_on_grid else 10 / 127)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.tuples(st.integers(1, 3), st.integers(1, 3)), st.integers(1, 3), st.booleans(), st.booleans())
def test_patches_times_weights_are_the_convolution(size, step, dilated, padded):
    x, weights = noise(2, 8, 9, 2), noise(*size, 2, 3)
    strides, dilations = ((1, 1), (step, 1)) if dilated else ((step, 2), (1, 1))
    net = Net()
    options = {"strides": (1, *strides, 1), "dilations": (1, *dilations, 1), "padding": "SAME" if padded else "VALID"}
    (wanted,) = run(net.convert(net.op("Conv2D", net.input(x), weights, **options)).data, x)
    window = PatchShape(2, size, strides, dilations, padded)
    got = window.patches(x, np.arange(window.count(x))) @ weights.reshape(-1, 3)
    assert got == pytest.approx(wanted.reshape(-1, 3), abs=1e-4)
