import numpy as np
import pytest

from support import Net, noise

X = noise(2, 5, 8)
# The second row attends to nothing.
MASK = np.tril(np.ones((5, 5), bool)) & (np.arange(5) != 1)[:, None]


def heads(net, x, order, seed):
    dense = net.op("AddV2", net.op("BatchMatMulV2", x, noise(8, 8, seed=seed)), noise(8, seed=seed))
    return net.op("Transpose", net.op("Reshape", dense, [-1, 5, 2, 4]), order)


@pytest.mark.parametrize("place", ["scores", "operands"])
def test_the_scale_folds_into_the_projections(place):
    net = Net()
    x = net.input(X, (None, 5, 8))
    operands = [heads(net, x, [0, 2, 1, 3], 1), heads(net, x, [0, 2, 3, 1], 2)]
    if place == "scores":
        scores = net.op("RealDiv", net.op("BatchMatMulV2", *operands), 3.0)
    else:
        scores = net.op("BatchMatMulV2", *(net.op("Mul", operand, 0.7) for operand in operands))
    assert net.check(scores) == {"FULLY_CONNECTED": 2, "RESHAPE": 2, "TRANSPOSE": 2, "BATCH_MATMUL": 1}


@pytest.mark.parametrize("fill", [-np.inf, np.finfo(np.float32).min])
def test_the_guard_against_masked_rows_leaves_the_scores(fill):
    net = Net()
    x, mask = net.input(X), net.input(MASK)
    scores = net.op("BatchMatMulV2", x, x, adj_y=True)
    weights = net.op("Softmax", net.op("AddV2", scores, net.op("SelectV2", mask, 0.0, np.float32(fill))))
    powers = np.exp(X @ X.swapaxes(1, 2), dtype=np.float64) * MASK
    expected = powers / np.maximum(powers.sum(-1, keepdims=True), 1e-30)
    expected[:, 1] = 0.2 if np.isfinite(fill) else 0
    counts = net.check(net.op("SelectV2", net.op("IsNan", weights), 0.0, weights), expected=expected)
    assert "NOT_EQUAL" not in counts and counts["SELECT_V2"] == 1


def test_a_norm_multiplies_by_the_inverse_root():
    net = Net()
    x = net.input(X)
    root = net.op("Sqrt", net.op("AddV2", net.op("Mean", net.op("Square", x), [2], keep_dims=True), 1e-3))
    counts = net.check(net.op("RealDiv", x, root), expected=X / np.sqrt((X**2).mean(2, keepdims=True) + 1e-3))
    assert "DIV" not in counts and counts["RSQRT"] == 1
