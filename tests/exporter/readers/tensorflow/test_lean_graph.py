import numpy as np
import pytest

from support import Net, assert_same, noise, run
from tflite_exporter import ConverterError, convert
from tflite_exporter.readers.formats import open_source
from tflite_exporter.readers.tensorflow.lean_graph import read_lean_graph

WEIGHTS = noise(100, 90)


@pytest.fixture
def graph_def():
    net = Net()
    net.op("Tanh", net.op("MatMul", net.input(noise(1, 100)), net.const(WEIGHTS, name="weights")))
    return net.graph_def


def test_large_contents_stay_in_the_file_and_nothing_else_changes(graph_def):
    lean, contents = read_lean_graph(open_source(graph_def))
    assert {name: bytes(content) for name, content in contents.items()} == {"weights": WEIGHTS.tobytes()}
    lean.node[1].attr["value"].tensor.tensor_content = WEIGHTS.tobytes()
    assert lean == graph_def


def test_a_mapped_file_converts_and_stays_as_it_is(graph_def, tmp_path):
    data = graph_def.SerializeToString()
    (tmp_path / "model.pb").write_bytes(data)
    assert_same(run(convert(tmp_path / "model.pb").data, noise(1, 100))[0], np.tanh(noise(1, 100) @ WEIGHTS))
    assert (tmp_path / "model.pb").read_bytes() == data


def test_a_file_that_ends_inside_a_large_constant(graph_def):
    with pytest.raises(ConverterError, match="cut off"):
        convert(graph_def.SerializeToString()[:20_000])
