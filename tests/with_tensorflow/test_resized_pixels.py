import numpy as np
import pytest

import tflite_exporter
from support import run

tf = pytest.importorskip("tensorflow")


@pytest.mark.parametrize("shape", [(1, 60, 90, 3), (None, None, None, 3)])
@pytest.mark.parametrize("rounds", [False, True])
def test_resized_pixels_are_tensorflows_to_the_last_one(rounds, shape):
    @tf.function(autograph=False)
    def resize(pictures):
        resized = tf.image.resize(pictures, [45, 70])
        return tf.cast(tf.round(resized) if rounds else resized, tf.uint8)

    pictures = np.random.default_rng(0).integers(0, 256, (1, 60, 90, 3), np.uint8)
    data = tflite_exporter.convert(resize.get_concrete_function(tf.TensorSpec(shape, tf.uint8))).data
    for xnnpack in (True, False):
        np.testing.assert_array_equal(run(data, pictures, xnnpack=xnnpack)[0], resize(pictures))
