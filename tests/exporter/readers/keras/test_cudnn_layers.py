"""A cuDNN layer computes what the plain layer does once Keras has rearranged the weights for it."""

import numpy as np
import pytest

from support import assert_same, noise
from support.keras_files import evaluate, hdf5_model, layer, read

INPUT = layer("InputLayer", "x", batch_input_shape=[None, 4, 2], dtype="float32")
UNITS = 3
# Where Keras puts the elements of one gate's kernel and recurrent kernel when it loads cuDNN's weights.
PLACES = ([[0, 2, 4], [1, 3, 5]], [[0, 3, 6], [1, 4, 7], [2, 5, 8]])


def outputs(class_name, weights, **options):
    stored = dict(zip(("rnn/kernel:0", "rnn/recurrent_kernel:0", "rnn/bias:0"), weights, strict=True))
    recurrent = layer(class_name, "rnn", units=UNITS, return_sequences=True, **options)
    return evaluate(read(hdf5_model([INPUT, recurrent], {"rnn": stored})), noise(2, 4, 2))[0]


@pytest.mark.parametrize(("name", "gates", "options"), [("LSTM", 4, {}), ("GRU", 3, {"reset_after": True})])
def test_same_as_plain_layer(name, gates, options):
    kernels, biases = [noise(2, gates * UNITS), noise(UNITS, gates * UNITS)], noise(2, gates * UNITS)
    plain = [
        np.hstack([gate.ravel()[places] for gate in np.hsplit(kernel, gates)])
        for kernel, places in zip(kernels, map(np.array, PLACES), strict=True)
    ]
    plain.append(biases if name == "GRU" else biases.sum(0))
    expected = outputs(name, plain, activation="tanh", recurrent_activation="sigmoid", **options)
    assert_same(outputs(f"CuDNN{name}", [*kernels, biases.ravel()]), expected)
