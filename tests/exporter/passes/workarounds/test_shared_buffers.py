import numpy as np
import pytest

from support import Net

X, W = [[1, 2, 3], [4, 5, 6]], [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize(("dtype", "copy"), [(np.float32, "SLICE"), (np.int32, "CAST")])
@pytest.mark.parametrize("is_shared", [True, False])
def test_a_product_does_not_overwrite_the_sum_behind_its_reshaped_operand(dtype, copy, is_shared):
    net = Net()
    x = net.input(dtype(X))
    total = net.op("AddV2", net.op("Cumsum", x, 0), x)
    product = net.op("Mul", net.op("Reshape", total, [3, 2]), net.input(dtype(W)))
    y = net.op("ConcatV2", net.op("Transpose", product, [1, 0]), total if is_shared else x, 0)
    sums = np.cumsum(X, 0) + X
    expected = np.concatenate([(sums.reshape(3, 2) * W).T, sums if is_shared else X])
    assert (copy in net.check(y, expected=expected)) == is_shared
