import tracemalloc

import numpy as np
import pytest

from support import noise
from tflite_exporter.schema.ir.dtypes import INT8
from tflite_exporter.schema.ir.graph import Quantization
from tflite_exporter.schema.ir.pieces import PIECE_ELEMENTS, map_pieces


@pytest.mark.parametrize("shape", [(0,), (3, 0), (PIECE_ELEMENTS + 1,), (1000, 7, 33), (3, PIECE_ELEMENTS + 1)])
def test_pieces_give_what_the_whole_array_does(shape):
    x, y = np.random.default_rng(0).integers(-50, 50, (2, *shape))
    np.testing.assert_array_equal(map_pieces(np.add, INT8, x, y), (x + y).astype(np.int8), strict=True)


def test_quantizing_a_table_takes_less_memory_than_the_table():
    table, quantization = noise(4000, 512), Quantization((0.05,), (3,))
    tracemalloc.start()
    stored = quantization.quantize(table, INT8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 2
    assert np.abs(quantization.dequantize(stored) - table).max() <= 0.02501


@pytest.mark.parametrize(("real", "stored"), [(np.nan, 0), (np.inf, 127), (-np.inf, -128), (1.25, 5), (1.75, 7)])
def test_quantizing_a_scalar_saturates_and_rounds_halves_to_even(real, stored):
    found = Quantization((0.5,), (3,)).quantize(np.array(real, np.float32), INT8)
    np.testing.assert_array_equal(found, np.array(stored, np.int8), strict=True)
