import numpy as np
import pytest

from support import Net, assert_same, noise, run
from tflite_exporter import ConverterError, register_lowering


def network(op):
    net = Net()
    return net, net.op(op, net.input(noise(2, 3), shape=(None, 3)), name="y", beta=2.0)


def swish(x, *, beta=1.0):
    return x / (1 + np.exp(-beta * x))


def test_a_registered_operator_converts_and_is_verified():
    @register_lowering("ScaledSwish", kernel=swish)
    def lower(b, x, *, beta=1.0):
        return b.tf.Mul(x, b.tf.Sigmoid(b.tf.Mul(x, beta)))

    net, y = network("ScaledSwish")
    assert net.check(y, expected=swish(noise(2, 3), beta=2.0)) == {"MUL": 2, "LOGISTIC": 1}


def test_without_a_kernel_it_is_reported_as_not_checked():
    register_lowering("Doubled")(lambda b, x: b.tf.AddV2(x, x))
    net, y = network("Doubled")
    result = net.convert(y)
    assert_same(run(result.data, noise(2, 3))[0], 2 * noise(2, 3))
    assert result.report.verification.status == "not checked"
    assert "no NumPy kernel" in result.report.verification.not_checked["y"]


def test_a_wrong_lowering_is_caught_and_named():
    register_lowering("BrokenSwish", kernel=swish)(lambda b, x: b.tf.Mul(x, b.tf.Sigmoid(x)))
    net, y = network("BrokenSwish")
    with pytest.raises(ConverterError, match=r"first that differs is node 'y' \(BrokenSwish\)"):
        net.convert(net.op("Tanh", net.op("Abs", y)))
