import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tflite_exporter
from support import Net, assert_same, noise, operator_counts, run, written
from support.builtins import model_of
from support.devices import AWKWARD, awkward
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import TensorType

SHAPES = st.lists(st.integers(1, 3), min_size=1, max_size=6)
QUICK = settings(derandomize=True, deadline=None, max_examples=12)


@pytest.mark.parametrize("target", ["micro", "gpu"])
@pytest.mark.parametrize("name", AWKWARD)
def test_an_expansion_computes_the_same(name, target):
    result, example, expected = awkward(name, target=target)
    assert result.report.verification.status == "passed"
    assert_same(run(result.data, example)[0], expected)
    assert not result.report.target.cpu_fallbacks


def test_only_what_the_target_lacks_is_expanded():
    assert operator_counts(awkward("gelu", target="gpu")[0]) == {"GELU": 1}
    assert "GELU" not in operator_counts(awkward("gelu", target="micro")[0])


@pytest.mark.parametrize("where", [{"target": "micro"}, {"target": "gpu"}, {"runtime": "2.13"}], ids=str)
@pytest.mark.parametrize(
    ("begin", "lengths", "strides", "index"),
    [([1, 2], [3, 4], [1, 1], np.s_[1:4, 2:6]), ([-3, 6], [2, -4], [1, -2], np.s_[3:5, 6:2:-2])],
)
def test_a_slice_whose_ends_are_relative_keeps_its_elements(where, begin, lengths, strides, index):
    x = noise(6, 8)
    like = TensorType(FLOAT32, x[index].shape)
    model = model_of(lambda b, x: b.builtin("STRIDED_SLICE", x, begin, lengths, strides, like=like, offset=True), x)
    next(model.nodes()).version = 8
    result = tflite_exporter.convert(written(model), **where)
    assert_same(run(result.data, x)[0], x[index])
    assert {key.version for key in result.report.operators} == {1}


def on_gpu(x, build, expected):
    net = Net()
    deep = net.op("Reshape", net.input(x.reshape(1, -1)), x.shape)
    result = net.convert(net.op("Reshape", build(net, deep), [1, -1]), target="gpu", verify=False)
    assert_same(run(result.data, x.reshape(1, -1))[0], expected.reshape(1, -1))
    return result.report.target.cpu_fallbacks


@QUICK
@given(SHAPES, st.data())
def test_any_transpose_stays_on_the_gpu(shape, data):
    x, order = noise(*shape), data.draw(st.permutations(range(len(shape))))
    assert not on_gpu(x, lambda net, x: net.op("Transpose", x, order), x.transpose(order))


@QUICK
@given(SHAPES, st.data())
def test_any_slice_keeps_its_elements(shape, data):
    x = noise(*shape)
    starts = [data.draw(st.integers(-size, size - 1)) for size in shape]
    steps = [data.draw(st.sampled_from([1, 2, -1])) for _ in shape]
    expected = x[tuple(slice(start, None, step) for start, step in zip(starts, steps, strict=True))]
    on_gpu(x, lambda net, x: net.op("StridedSlice", x, starts, starts, steps, end_mask=2 ** len(shape) - 1), expected)


@QUICK
@given(SHAPES, st.data())
def test_any_reduction_broadcasts_back(shape, data):
    x, axes = noise(*shape), sorted(data.draw(st.sets(st.integers(0, len(shape) - 1), min_size=1)))
    expected = x * np.sum(x, tuple(axes), keepdims=True)
    on_gpu(x, lambda net, x: net.op("Mul", x, net.op("Sum", x, axes, keep_dims=True)), expected)
