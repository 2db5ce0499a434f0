import json

import pytest

import tflite_exporter
from support import TESTDATA, Net, noise
from tflite_exporter.cli import main


@pytest.fixture
def net():
    net = Net()
    net.op("Mul", net.input(noise(1, 2), shape=[None, 2], name="x"), net.const([0.5, 3.0], "w"), name="y")
    return net


def printed(capsys, tmp_path, data, *flags):
    (tmp_path / "model").write_bytes(data)
    assert main(["inspect", str(tmp_path / "model"), *flags]) == 0
    return capsys.readouterr().out


def test_a_source_and_its_file_agree(net, tmp_path, capsys):
    for data in (net.graph_def.SerializeToString(), net.convert("y").data):
        shown = json.loads(printed(capsys, tmp_path, data, "--json"))
        assert [(end["name"], end["shape"]) for end in shown["inputs"] + shown["outputs"]] == [
            ("x", [None, 2]),
            ("y", [None, 2]),
        ]
        assert shown["operators"] == [{"name": "MUL", "version": 1, "count": 1}]
        assert (shown["size"], shown["weight_bytes"], shown["obstacles"]) == (len(data), 8, [])
        assert "1 MUL v1" in printed(capsys, tmp_path, data)


def test_it_says_what_would_not_convert(net, tmp_path, capsys):
    net.op("Mine", "y", name="z")
    (obstacle,) = tflite_exporter.inspect(net.graph_def).obstacles
    assert (obstacle.op, obstacle.nodes, obstacle.flag) == ("Mine", ("z",), "--allow-custom-ops")
    assert "Mine (node 'z')" in printed(capsys, tmp_path, net.graph_def.SerializeToString())
    assert not tflite_exporter.inspect(net.graph_def, outputs="y").obstacles


def test_a_saved_model_shows_its_signature():
    (signature,) = tflite_exporter.inspect(TESTDATA / "surgery" / "scorer").signatures
    assert [(end.name, end.shape) for end in signature.outputs] == [("y", (3,)), ("y_total", ())]


def test_the_listing_of_a_source_has_mangled_attributes(net, tmp_path, capsys):
    assert printed(capsys, tmp_path, net.graph_def.SerializeToString(), "--text").splitlines() == [
        "graph @main(%x: float32[?, 2])",
        "  %w: float32[2] = tf.Const() {tf.value = "
        "tftensor$dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: 0.5 float_val: 3}",
        "  %y: float32 = tf.Mul(%x, %w) {tf.T = tfdtype$DT_FLOAT}",
        "  return(%y)",
    ]


def test_the_listing_of_a_file_has_its_operators(net, tmp_path, capsys):
    assert '"y": float32[?, 2] = tfl.MUL(%0, %1)' in printed(capsys, tmp_path, net.convert("y").data, "--text")


@pytest.mark.parametrize("flags", [[], ["--text"]])
def test_a_cut_off_file_is_an_error(net, tmp_path, capsys, flags):
    (tmp_path / "cut.tflite").write_bytes(net.convert("y").data[:100])
    assert main(["inspect", str(tmp_path / "cut.tflite"), *flags]) == 1
    assert "cut.tflite: the .tflite file is cut off" in capsys.readouterr().err
