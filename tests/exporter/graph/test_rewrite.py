import pytest

from tflite_exporter import ConverterError
from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Graph, Value


def chain(length):
    graph = Graph("chain", [Value(FLOAT32, (2,))])
    b, x = Builder(graph), graph.inputs[0]
    for _ in range(length):
        x = b.tf.Abs(x)
    graph.outputs = [x]
    return graph


def test_a_long_chain_takes_one_try_for_each_node():
    rules, tries = Rules(Builder), []

    @rules.on("tf.Abs")
    def abs_twice(b, node):
        tries.append(node)
        return node.inputs[0] if node.inputs[0].made_by("tf.Abs") else None

    graph = chain(3000)
    rules.apply_to_graph(graph)
    assert [node.op for node in graph] == ["tf.Abs"]
    assert len(tries) == 3001


@pytest.mark.provokes_internal_error
def test_a_rule_that_loops_is_named():
    rules = Rules(Builder)

    @rules.on("tf.Abs")
    def restless(b, node):
        return b.tf.Abs(*node.inputs)

    with pytest.raises(ConverterError, match="restless does not end"):
        rules.apply_to_graph(chain(2))


def test_a_rule_that_declines_leaves_nothing_behind():
    rules = Rules(Builder)

    @rules.on("tf.Abs")
    def hesitant(b, node):
        b.tf.Neg(b.tf.Neg(*node.inputs))

    graph = chain(2)
    rules.apply_to_graph(graph)
    assert [node.op for node in graph] == ["tf.Abs", "tf.Abs"]
