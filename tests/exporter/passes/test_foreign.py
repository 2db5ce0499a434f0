import pytest

from support import Net, noise
from tflite_exporter import ConverterError


@pytest.fixture
def net():
    net = Net()
    x = net.input(noise(2, 2))
    net.op("Relu", net.op("MyOp", net.op("Cholesky", net.op("Cholesky", x, name="a"), name="b"), name="c"), name="y")
    net.op("UnusedOp", x)
    return net


def test_one_error_lists_every_operator_with_its_nodes_and_flag(net):
    with pytest.raises(ConverterError) as caught:
        net.convert("y")
    _, flex, custom = str(caught.value).splitlines()
    assert all(words in flex for words in ("Cholesky", "'a', 'b'", "--allow-flex-ops"))
    assert all(words in custom for words in ("MyOp", "'c'", "--allow-custom-ops"))


def test_flex_alone_does_not_let_a_custom_operator_through(net):
    with pytest.raises(ConverterError, match="MyOp") as caught:
        net.convert("y", allow_flex_ops=True)
    assert "Cholesky" not in str(caught.value)


@pytest.mark.parametrize(("flex", "codes"), [(True, ["FlexCholesky", "MyOp"]), (False, ["Cholesky", "MyOp"])])
def test_with_the_flags_they_are_kept_and_reported_as_not_checked(net, flex, codes):
    report = net.convert("y", allow_custom_ops=True, allow_flex_ops=flex).report
    assert [key.name for key in report.operators] == ["RELU", *codes]
    assert report.verification.status == "not checked"
    assert "'c' (MyOp)" in report.verification.not_checked["y"]
