import numpy as np

from tflite_exporter.quantize.affine import covering
from tflite_exporter.schema.ir.dtypes import INT8


def test_a_scale_is_finite_in_float32_even_if_a_kernel_asks_for_more():
    assert covering((0.0, 1.0), INT8, least_scale=1e60).scales == (float(np.finfo(np.float32).max),)
