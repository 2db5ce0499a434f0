import numpy as np

from tflite_exporter.quantize.apply.half import rounded_to_half


def in_half(numbers):
    """A row of one weight has nothing to balance."""
    return rounded_to_half(numbers.reshape(-1, 1), taps=1).reshape(-1)


def test_every_float16_number_stays_as_it_is():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert in_half(halves.astype(np.float32)).tobytes() == halves.tobytes()


def test_every_number_with_the_digits_of_float16_is_stored_as_numpy_casts_it():
    numbers = (np.arange(2**19, dtype=np.uint32) << 13).view(np.float32)
    numbers = numbers[np.abs(numbers) <= np.finfo(np.float16).max]
    assert in_half(numbers).tobytes() == numbers.astype(np.float16).tobytes()


def test_other_numbers_go_to_a_nearest_neighbour():
    rng = np.random.default_rng(0)
    numbers = (rng.choice([-1, 1], 10**5) * 2 ** rng.uniform(-14, 15, 10**5)).astype(np.float32)
    assert np.array_equal(np.abs(in_half(numbers) - numbers), np.abs(numbers.astype(np.float16) - numbers))
