import numpy as np
import pytest

from support import noise
from tflite_exporter.quantize.apply.gptq import _cholesky


@pytest.mark.parametrize("width", [1, 63, 64, 65, 128, 300])
def test_the_blocked_factor_is_numpys_even_for_nearly_dependent_inputs(width):
    inputs = np.float64(noise(2, 5, width))
    matrices = inputs.transpose(0, 2, 1) @ inputs + 1e-3 * np.eye(width)
    np.testing.assert_allclose(_cholesky(matrices), np.linalg.cholesky(matrices), atol=1e-9)
