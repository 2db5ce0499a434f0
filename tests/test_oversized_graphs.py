"""Tiny graphs of huge tensors convert or are refused, without the memory that they describe."""

import tracemalloc

import numpy as np
import pytest

from support import Net, noise, operator_counts
from tflite_exporter import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.tensorflow.tensors import encode_shape

SIDE = 30_000
ONES = (1, 1, 1, 1)


@pytest.fixture(autouse=True)
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**28


def splat(net, shape, *listed):
    name = net.const(0.0)
    tensor = net.graph_def.node[-1].attr["value"].tensor
    tensor.CopyFrom(type(tensor)(dtype=dtypes.FLOAT32.tensorflow, tensor_shape=encode_shape(shape), float_val=listed))
    return name


def patches(net, side):
    x, sizes = net.input(noise(1, 4, 4, 1)), (1, side, side, 1)
    return net.op("ExtractImagePatches", x, name="y", ksizes=sizes, strides=ONES, rates=ONES, padding="SAME")


@pytest.mark.parametrize(
    "build",
    [
        lambda net: net.op("Tile", net.input(noise(2, 2)), [100_000, 100_000], name="y"),
        lambda net: patches(net, SIDE),
        lambda net: patches(net, 2**30),
    ],
)
def test_a_tensor_that_the_runtime_cannot_count_is_refused(build):
    net = Net()
    with pytest.raises(ConverterError, match=r"node 'y'.*2\^31 - 1 elements"):
        net.convert(build(net))


def dilated(net):
    x, rates = net.input(noise(1, 4, 4, 1)), (1, SIDE, SIDE, 1)
    return net.op("Dilation2D", x, noise(2, 2, 1), strides=ONES, rates=rates, padding="SAME")


@pytest.mark.parametrize(
    "build",
    [
        lambda net: net.op("AddV2", net.input(noise(1)), splat(net, (SIDE, SIDE), 1.5)),
        lambda net: net.op("AddV2", net.input(noise(1)), splat(net, (SIDE, SIDE), 1, 2, 3)),
        lambda net: net.op("Mul", net.input(noise(SIDE, 1)), noise(1, SIDE)),
        lambda net: net.op("Tile", net.input(noise(1, 1), shape=(None, None)), [SIDE, SIDE]),
        lambda net: net.op("Sum", net.op("Pad", net.input(noise(1, 1)), [[0, SIDE], [0, SIDE]]), 0),
        lambda net: patches(net, 6000),
        dilated,
    ],
)
def test_a_tensor_that_is_too_large_to_evaluate_is_not_checked(build):
    net = Net()
    result = net.convert(build(net))
    assert len(result.data) < 2**20
    assert result.report.verification.status == "not checked"
    assert "GiB" in str(result.report.verification)


@pytest.mark.parametrize("listed", [(), (1.5,), (1, 2, 3)])
def test_a_splat_stays_a_splat(listed):
    net, x = Net(), noise(1100)
    expected = np.full(1100 * 1000, listed[-1] if listed else 0, np.float32)
    expected[: len(listed)] = listed
    y = net.op("Max", net.op("AddV2", net.input(x), splat(net, (1000, 1100), *listed)), 0)
    assert "FILL" in net.check(y, expected=(x + expected.reshape(1000, 1100)).max(0))
    assert len(net.convert(y, verify=False).data) < 2000


def test_folding_does_not_double_a_constant_without_end():
    net = Net()
    doubled = net.const(noise(2**14))
    for _ in range(15):
        doubled = net.op("ConcatV2", doubled, net.op("Neg", doubled), 0)
    result = net.convert(net.op("AddV2", net.input(noise(1)), doubled), verify=False)
    assert len(result.data) < 2**26 and "CONCATENATION" in operator_counts(result)


@pytest.mark.parametrize(("pool", "reduce"), [("MaxPool", np.max), ("AvgPool", np.mean)])
def test_a_window_far_larger_than_its_input(pool, reduce):
    net, x = Net(), noise(1, 5, 4, 1)
    y = net.op(pool, net.input(x), ksize=(1, SIDE, SIDE, 1), strides=(1, 2, 3, 1), padding="SAME")
    net.check(y, expected=np.full((1, 3, 2, 1), reduce(x)))


def test_a_long_string_that_repeats_is_refused():
    net = Net()
    words = net.const(np.array(b"x" * 5000, object), name="words")
    net.graph_def.node[-1].attr["value"].tensor.tensor_shape.dim.add(size=10**6)
    with pytest.raises(ConverterError, match=r"'words'.*256 MiB"):
        net.convert(net.op("GatherV2", words, net.input([0]), 0))


def test_a_resize_whose_tables_would_be_huge_is_refused():
    net = Net()
    with pytest.raises(ConverterError, match=r"node 'y'.*GiB"):
        net.convert(net.op("ResizeArea", net.input(noise(1, 2, 2, 1)), [10**9, 1], name="y"))
