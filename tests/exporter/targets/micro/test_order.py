import pytest

from support import assert_same, run
from support.devices import branches
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.targets.micro.order import order_for_memory

WIDE_BYTES = 8 * 256 * 4


@pytest.mark.parametrize("count", [4, 12])
def test_one_branch_is_finished_before_the_next_starts(count):
    result, example = branches(count, target="micro")
    records = 1500 * count + 2000
    assert result.report.target.arena_bytes < 2 * WIDE_BYTES + records
    assert_same(run(result.data, example)[0], run(branches(count)[0].data, example)[0])


@pytest.mark.parametrize(("effect", "expected"), [(False, "aAbB"), (True, "abAB")])
def test_nodes_with_an_effect_keep_their_order(effect, expected):
    graph = Graph("main", [Value(FLOAT32, (1,))])

    def add(name, x, size):
        node = graph.append(Node("tfl.ABS", [x], [Value(FLOAT32, (size,))], {}, name))
        node.effect = effect
        return node.output

    wide = [add(name, graph.inputs[0], 100) for name in "ab"]
    graph.outputs = [add(name, x, 1) for name, x in zip("AB", wide, strict=True)]
    assert order_for_memory(Model([Signature("main", graph, ["x"], ["y", "z"])])) is not effect
    assert "".join(node.name for node in graph) == expected
