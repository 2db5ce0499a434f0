import numpy as np
import pytest

from tflite_exporter.operators.support.multiplications import multiply_accumulates

LSTM = [(2, 7, 3), *[(5, 3)] * 4, *[(5, 5)] * 4, *[None] * 3, *[(5,)] * 4, None, None, (2, 5), (2, 5)]


@pytest.mark.parametrize(
    ("name", "inputs", "output", "adjoint", "factors"),
    [
        ("CONV_2D", [(1, 9, 9, 6), (4, 3, 3, 3)], (1, 4, 4, 4), False, (16, 4, 9, 3)),
        ("CONV_3D", [(1, 4, 4, 4, 3), (2, 2, 2, 3, 5)], (1, 3, 3, 3, 5), False, (27, 5, 8, 3)),
        ("DEPTHWISE_CONV_2D", [(1, 5, 5, 3), (1, 3, 3, 6)], (1, 5, 5, 6), False, (25, 6, 9)),
        ("TRANSPOSE_CONV", [(4,), (5, 2, 2, 3), (1, 4, 4, 3)], (1, 8, 8, 5), False, (16, 3, 4, 5)),
        ("BATCH_MATMUL", [(2, 3, 5), (5, 7)], (2, 3, 7), False, (2, 3, 5, 7)),
        ("BATCH_MATMUL", [(2, 5, 3), (5, 7)], (2, 3, 7), True, (2, 3, 5, 7)),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", LSTM, (2, 7, 5), False, (2, 7, 4, 5, 3 + 5)),
        ("MUL", [(3, 3), (3, 3)], (3, 3), False, (0,)),
    ],
)
def test_multiply_accumulates(name, inputs, output, adjoint, factors):
    shapes = {place: shape for place, shape in enumerate(inputs) if shape is not None}
    assert multiply_accumulates(name, shapes, output, adjoint) == np.prod(factors)
