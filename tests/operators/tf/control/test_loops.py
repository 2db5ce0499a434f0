"""What is learnt about the variables of loops, and what is refused."""

import numpy as np
import pytest

from support import Net, assert_same, noise, run
from support.frames import loop
from tflite_exporter import ConverterError
from tflite_exporter.graph.evaluate import Evaluator
from tflite_exporter.graph.specialise import rebuild
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.source_builder import SourceBuilder
from tflite_exporter.schema.ir.dims import Dim
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32
from tflite_exporter.schema.ir.graph import Graph, Value

X = noise(2, 3)


def specialised(step, starts, results, limit=lambda b, i, *variables: b.constant(3)):
    """The graph of a counting loop over `starts(b, x)` that gives the variables at `results`, and its While node."""
    b = SourceBuilder(Graph("main", [Value(FLOAT32, (Dim(), 3))]))
    inputs = [b.constant(0), *starts(b, b.graph.inputs[0])]
    cond, body = (b.child(name, [value.type for value in inputs]) for name in ("cond", "body"))
    cond.graph.outputs = [cond.tf.Less(cond.graph.inputs[0], limit(cond, *cond.graph.inputs))]
    body.graph.outputs = [body.tf.AddV2(body.graph.inputs[0], 1), *step(body, *body.graph.inputs[1:])]
    outputs = b.op("While", *inputs, cond=cond.graph, body=body.graph)
    b.graph.outputs = [outputs[1 + position] for position in results]
    graph = rebuild(b.graph, Builder)
    return graph, next(node for node in graph if node.op == "tf.While")


def test_variables_that_feed_only_each_other_are_dropped():
    graph, node = specialised(
        lambda b, y, p, q: [b.tf.Neg(y), b.tf.Sin(q), b.tf.Cos(p)], lambda b, x: [x, b.tf.Exp(x), b.tf.Abs(x)], [0]
    )
    assert [node.kind for node in graph] == ["While"]
    assert len(node.inputs) == 2
    assert_same(Evaluator().run(graph, [X])[0], -X)


def test_variables_that_stay_equal_become_one_and_keep_their_size():
    graph, node = specialised(lambda b, p, q: [b.tf.Neg(p), b.tf.Neg(q)], lambda b, x: [x, x], [0, 1])
    assert len(node.inputs) == 2
    assert graph.outputs[1].shape == graph.inputs[0].shape


def test_variables_that_only_start_equal_stay_apart():
    graph, _ = specialised(lambda b, p, q, r: [q, r, b.tf.AddV2(r, r)], lambda b, x: [x, x, x], [0, 1, 2])
    assert_same(Evaluator().run(graph, [X]), [2 * X, 4 * X, 8 * X])


def test_a_constant_that_turns_out_to_stay_moves_into_the_body():
    graph, node = specialised(
        lambda b, y, w: [b.tf.Mul(y, w), b.tf.StopGradient(w)], lambda b, x: [x, b.constant(2.0)], [0]
    )
    assert len(node.inputs) == 2
    assert_same(Evaluator().run(graph, [X])[0], 8 * X)


def test_the_condition_does_not_read_a_tensor_for_its_size():
    graph, node = specialised(
        lambda b, y, x: [b.tf.AddV2(y, x), x],
        lambda b, x: [x, x],
        [0],
        limit=lambda b, i, y, x: b.tf.GatherV2(b.tf.Shape(x), 0, 0),
    )
    assert {value.dtype for value in node.attrs["cond"].inputs if value.uses} == {INT32}
    assert_same(Evaluator().run(graph, [X])[0], 3 * X)


def test_a_variable_cannot_change_its_type():
    with pytest.raises(ConverterError, match="starts as float32, but becomes int32"):
        specialised(lambda b, y: [b.tf.Cast(y, DstT=INT32)], lambda b, x: [x], [0])


def filled(net, count, row):
    array = net.op("TensorArrayV3", count, dtype=FLOAT32)

    def step(i, flow, enter):
        return net.op("TensorArrayWriteV3", enter(array), i, row(i, enter), flow)

    flow = loop(net, count, f"{array}:1", step)
    return net.op("TensorArrayGatherV3", array, net.op("Range", 0, count, 1), flow, dtype=FLOAT32)


@pytest.mark.parametrize(("length", "loops"), [(100, 1), (256, 2), (300, 2)])
def test_only_a_long_list_is_filled_in_blocks(length, loops):
    net, rows = Net(), noise(length, 40)
    x = net.input(rows)
    y = filled(net, length, lambda i, enter: net.op("Neg", net.op("GatherV2", enter(x), i, enter(0))))
    assert net.check(y, expected=-rows)["WHILE"] == loops


def test_an_input_without_a_shape_becomes_a_scalar_for_a_list():
    net = Net()
    x, factor = net.input(X), net.input(2.0, None, name="factor")
    result = net.convert(filled(net, 2, lambda i, enter: net.op("Mul", enter(x), enter(factor))))
    assert any("'factor' has no shape, so it was made a scalar" in text for text in result.report.warnings)
    assert_same(run(result.data, X, 2.0)[0], np.stack([2 * X, 2 * X]))


def test_an_input_without_a_shape_that_is_no_scalar_is_refused():
    net = Net()
    x = net.input(X, None)
    with pytest.raises(ConverterError, match="rank of a tensor is unknown"):
        net.convert(filled(net, 2, lambda i, enter: net.op("GatherV2", enter(x), i, enter(0))))
