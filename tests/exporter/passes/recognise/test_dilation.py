import numpy as np
import pytest

from support import Net, noise


@pytest.mark.parametrize("axis", [1, 2])
@pytest.mark.parametrize("length", [12, 13])
def test_a_one_dimensional_dilated_convolution_is_one_builtin(axis, length):
    x, filters, rate = noise(2, length, 3), noise(3, 3, 4), 3
    net, extra = Net(), -length % rate
    spread = net.op("SpaceToBatchND", net.input(x), [rate], [[rate, rate + extra]])
    wide = net.op("ExpandDims", spread, axis)
    convolved = net.op("Conv2D", wide, np.expand_dims(filters, axis - 1), strides=(1, 1, 1, 1), padding="VALID")
    y = net.op("BatchToSpaceND", net.op("Squeeze", convolved, squeeze_dims=(axis,)), [rate], [[0, extra]])
    padded = np.pad(x, [[0, 0], [rate, rate], [0, 0]])
    expected = sum(padded[:, tap * rate : tap * rate + length] @ filters[tap] for tap in range(3))
    assert net.check(y, expected=expected) == {"CONV_2D": 1, "RESHAPE": 2}
