"""Hand-built graphs in TensorFlow 1's form of control flow."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tflite_exporter
from support import Net, assert_same, noise, operator_counts, run
from support.frames import cond, loop
from tflite_exporter import ConverterError
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

X = noise(2, 3)


def training_only(net, predicate):
    """Negates, unless an unknown operator and a second placeholder are switched on."""
    x = net.input(X)
    rate = net.op("Switch", net.op("Placeholder", name="rate", dtype=FLOAT32, shape=ShapeAttr(())), predicate)
    return cond(net, predicate, x, lambda x: net.op("MyDropout", x, f"{rate}:1"), lambda x: net.op("Neg", x))


def test_a_constant_predicate_removes_the_dead_branch():
    net = Net()
    assert net.check(training_only(net, net.op("Identity", np.False_)), expected=-X) == {"NEG": 1}


def test_a_predicate_that_is_set_later_removes_the_dead_branch():
    net = Net()
    y = training_only(net, net.input(np.True_, name="training"))
    result = tflite_exporter.convert(net.graph_def, inputs=["x1"], outputs=[y], values={"training": False})
    assert result.report.verification.status == "passed"
    assert operator_counts(result) == {"NEG": 1}
    assert_same(run(result.data, X)[0], -X)


def test_a_placeholder_that_a_live_branch_needs_is_named():
    net = Net()
    with pytest.raises(ConverterError, match=r"'rate'.*add it to --inputs"):
        net.convert(training_only(net, net.input(np.True_)), allow_custom_ops=True)


@pytest.mark.parametrize(
    ("p", "q", "index", "factor"), [(False, False, 0, 2), (False, True, 0, 2), (True, False, 1, 3), (True, True, 2, 5)]
)
def test_a_merge_of_three_inputs_with_its_index(p, q, index, factor):
    net = Net()
    outer = net.op("Switch", net.input(X), net.input(np.bool_(p)))
    inner = net.op("Switch", f"{outer}:1", net.input(np.bool_(q)))
    merge = net.op("Merge", net.op("Mul", outer, 2.0), net.op("Mul", inner, 3.0), net.op("Mul", f"{inner}:1", 5.0))
    assert net.check(merge, f"{merge}:1", expected=[X * factor, index])["IF"] == 2


def test_only_the_taken_branch_runs():
    net = Net()
    x, index = net.input(X), net.input(7)
    y = cond(
        net,
        net.op("Less", index, 2),
        index,
        lambda i: net.op("GatherV2", x, i, 0),
        lambda i: net.op("Sum", x, net.op("Mul", i, 0)),
    )
    net.check(y, expected=X.sum(0))


@pytest.mark.parametrize("prefix", ["", "Ref"])
def test_a_loop(prefix):
    net = Net()
    x = net.input(X)
    y = loop(net, net.input(3), x, lambda i, y, enter: net.op("AddV2", y, enter(x)), prefix)
    assert net.check(y, expected=4 * X) == {"WHILE": 1, "LESS": 1, "ADD": 2}


def test_tensor_arrays_of_version_2():
    net = Net()
    x = net.input(X)
    source, target = (net.op("TensorArrayV2", 2, dtype=FLOAT32) for _ in range(2))
    no_flow = net.const(0.0)
    filled = net.op("TensorArrayScatterV2", source, [0, 1], x, no_flow)

    def step(i, flow, enter):
        row = net.op("TensorArrayReadV2", enter(source), i, enter(filled), dtype=FLOAT32)
        return net.op("TensorArrayWriteV2", enter(target), i, net.op("Neg", row), flow)

    flow = loop(net, 2, no_flow, step)
    net.check(net.op("TensorArrayGatherV2", target, [1, 0], flow, dtype=FLOAT32), expected=-X[::-1])


def test_an_output_in_a_dead_branch_is_refused():
    net = Net()
    y = net.op("Neg", net.op("Switch", net.input(X), np.True_))
    with pytest.raises(ConverterError, match="branch of a conditional that is not taken"):
        net.convert(y)


def test_a_merge_without_a_switch_is_refused():
    net = Net()
    x = net.input(X)
    with pytest.raises(ConverterError, match="no Switch decides"):
        net.convert(net.op("Merge", x, net.op("Neg", x)))


def test_an_output_inside_a_loop_is_refused():
    net = Net()
    loop(net, 2, net.input(X), lambda i, y, enter: net.op("Neg", y, name="inside"))
    with pytest.raises(ConverterError, match="name the loop's Exit"):
        net.convert("inside")


def test_an_exit_without_a_loop_is_refused():
    net = Net()
    with pytest.raises(ConverterError, match="not part of a whole loop"):
        net.convert(net.op("Exit", net.input(X)))


PROGRAMS = st.recursive(
    st.sampled_from(["Neg", "Sin", "Cos", "Identity"]),
    lambda inner: st.one_of(
        st.tuples(st.sampled_from(["if", "then"]), inner, inner), st.tuples(st.just("while"), st.integers(0, 3), inner)
    ),
    max_leaves=6,
)


def spell(net, program, x):
    if isinstance(program, str):
        return net.op(program, x)
    kind, first, second = program
    if kind == "then":
        return spell(net, second, spell(net, first, x))
    if kind == "while":
        return loop(net, first, x, lambda i, y, enter: spell(net, second, y))
    positive = net.op("Greater", net.op("Sum", x, [0, 1]), 0.123)
    return cond(net, positive, x, lambda y: spell(net, first, y), lambda y: spell(net, second, y))


def interpret(program, x):
    if isinstance(program, str):
        return {"Neg": np.negative, "Sin": np.sin, "Cos": np.cos, "Identity": np.copy}[program](x)
    kind, first, second = program
    if kind == "then":
        return interpret(second, interpret(first, x))
    if kind == "if":
        return interpret(first if x.sum() > 0.123 else second, x)
    for _ in range(first):
        x = interpret(second, x)
    return x


@settings(derandomize=True, deadline=None, max_examples=25)
@given(PROGRAMS)
def test_any_nesting_computes_what_python_does(program):
    net = Net()
    data = net.convert(spell(net, program, net.input(X, [None, 3])), verify=False).data
    for x in (X, -X, noise(5, 3)):
        for xnnpack in (True, False):
            assert_same(run(data, x, xnnpack=xnnpack)[0], interpret(program, x))
