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


@pytest.mark.parametrize(
    ("lower", "message"),
    [
        (
            lambda b, x: b.tf.Sum(x, [1], keepdims=True),
            "'keepdims' is not an attribute of Sum. Did you mean 'keep_dims'",
        ),
        (lambda b, x: b.tf.Rellu(x), "'Rellu' is not an operator.*Did you mean 'Relu'"),
        (lambda b, x, *, betta=1.0: b.tf.Mul(x, betta), "'betta'.*Did you mean 'beta'"),
        (lambda b, x: x.missing, "its registered function failed .AttributeError"),
    ],
)
def test_a_mistake_is_named_even_where_custom_operators_are_allowed(lower, message):
    register_lowering("Mistaken")(lower)
    net, y = network("Mistaken")
    with pytest.raises(ConverterError, match=f"node 'y' .Mistaken.: .*{message}"):
        net.convert(y, allow_custom_ops=True)


def test_real_attributes_that_make_no_difference_are_accepted():
    weights = noise(3, 4)
    register_lowering("Projected")(lambda b, x: b.tf.MatMul(x, weights, grad_a=False, T=x.dtype, name="product"))
    net, y = network("Projected")
    assert_same(run(net.convert(y).data, noise(2, 3))[0], noise(2, 3) @ weights)
