import numpy as np
import pytest

from support import Net, noise, run
from support.quantized import snr


def normalized(sizes, **options):
    """A layer norm over rows of these sizes: the conversion, and its figure on a new row of the last size."""
    net, sizes = Net(), np.float32(sizes)[:, None]
    x = net.input(noise(1, len(sizes), 32))
    centred = net.op("Sub", x, net.op("Mean", x, [2], keep_dims=True))
    variance = net.op("Mean", net.op("Square", centred), [2], keep_dims=True)
    y = net.op("Mul", centred, net.op("Rsqrt", net.op("AddV2", variance, 1e-6)))
    result = net.convert(y, quantize="int8", calibration=noise(20, len(sizes), 32) * sizes, **options)
    unseen = noise(1, len(sizes), 32, seed=7) * sizes
    return result, snr(*(run(model.data, unseen)[0][0, -1] for model in (net.convert(y), result)))


@pytest.mark.parametrize("target", [None, "micro"])
def test_a_variance_that_int8_would_lose_stays_float(target):
    result, figure = normalized([1, 0.3, 0.05], target=target)
    assert [entry.operator for entry in result.report.quantization.float_operators] == ["MUL", "MEAN", "ADD", "RSQRT"]
    assert figure > normalized([1, 0.3, 0.05], integer_only=True)[1] + 2


def test_a_steady_variance_is_quantized():
    result, figure = normalized([1, 1, 0.7])
    assert not result.report.quantization.float_operators
    assert figure > 25


@pytest.mark.parametrize("rows", [4, 100])
def test_a_row_of_padding_does_not_drown_the_others(rows):
    """Its reciprocal root is a million, and that of any other row is below 1."""
    net, is_real = Net(), np.arange(rows)[:, None] > 0
    x = net.input(noise(1, rows, 8))
    power = net.op("Sum", net.op("Square", x), [2], keep_dims=True)
    y = net.op("Mul", net.op("Tanh", x), net.op("Rsqrt", net.op("AddV2", power, 1e-12)))
    result = net.convert(y, quantize="int8", calibration=noise(20, rows, 8) * is_real)
    unseen = noise(1, rows, 8, seed=7) * is_real
    assert snr(*(run(model.data, unseen)[0] for model in (net.convert(y), result))) > 25
