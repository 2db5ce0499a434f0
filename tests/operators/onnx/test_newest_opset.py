"""Operators that onnxruntime lacks so far, against the formulas of their specification."""

import numpy as np
import pytest

from support import assert_same, noise, run
from support.onnx_files import model, node, weight
from tflite_exporter import convert

X, W = noise(2, 3), noise(4, 3, 5)
GROUPS = np.int64([[3, 0], [1, 3]])


def scatter_mean():
    scatter = node("ScatterND", "x a b", "y")
    scatter.attribute.add(name="reduction", type=3, s=b"mean")
    return scatter


@pytest.mark.parametrize(
    ("operator", "x", "operands", "expected"),
    [
        (node("Gemm", "x a", "y", transA=1), W, [X.T], W.swapaxes(1, 2) @ X.T),
        (node("GroupedMatMul", "x a b", "y"), X, [W, GROUPS], np.einsum("mk,mskn->msn", X, W[GROUPS])),
        (scatter_mean(), X, [np.int64([[1], [1]]), 2 * X], [X[0], (2 * X[0] + 3 * X[1]) / 3]),
    ],
    ids=["Gemm", "GroupedMatMul", "ScatterND"],
)
def test_formulas(operator, x, operands, expected):
    proto = model([operator], {"x": x.shape}, weights=map(weight, "ab", operands))
    proto.opset_import[0].version = 29
    assert_same(run(convert(proto, verify=False).data, x)[0], expected)
