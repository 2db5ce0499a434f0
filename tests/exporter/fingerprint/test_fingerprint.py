import json
import shutil

import pytest

from support import TESTDATA, Net, noise
from tflite_exporter import ConverterError, fingerprint
from tflite_exporter.cli import main
from tflite_exporter.readers.tensorflow.fingerprint.sorted_maps import serialize
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import FunctionDef, GraphDebugInfo, GraphDef, NodeDef
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import SavedObjectGraph

SCORER = TESTDATA / "surgery" / "scorer"


@pytest.fixture
def scorer(tmp_path):
    return shutil.copytree(SCORER, tmp_path / "scorer")


@pytest.mark.parametrize("path", [SCORER, SCORER / "saved_model.pb"])
def test_it_equals_what_tensorflow_wrote(path):
    stored = fingerprint.read_fingerprint(path)
    assert all(stored.hashes().values())
    assert fingerprint.create_fingerprint(path) == stored._replace(uuid="")


def test_map_entries_ascend():
    node = NodeDef(attr={"Tidx": {}, "a": {}, "T": {}})
    assert serialize(node) == b"*\x05\n\x01T\x12\x00*\x08\n\x04Tidx\x12\x00*\x05\n\x01a\x12\x00"
    function = FunctionDef(resource_arg_unique_id={256: 1, 2: 1, 129: 1})
    assert serialize(function).hex() == "420408021001" + "42050881011001" + "42050880021001"
    frames = serialize(GraphDebugInfo(frames_by_id={256: {"func": "late"}, 1: {"func": "early"}}))
    assert frames.index(b"early") < frames.index(b"late")


def test_canonicalising():
    def graph(function, config, text):
        call = {"op": "PartitionedCall", "attr": {"f": {"func": {"name": function}}, "config_proto": {"s": config}}}
        return GraphDef(node=[call, {"op": "Const", "attr": {"dtype": {"type": 7}, "value": text}}, {"op": "Const"}])

    given = graph("f_007", b"gpu", {"tensor": {"string_val": [b"/tmp"]}})
    given.library.function.add()
    fingerprint.canonicalize_graph(given)
    assert serialize(given) == serialize(graph("f_00", b"", {})) + b"\x12\x00\x22\x00"


def test_only_the_order_of_function_numbers_counts():
    def hashed(*names):
        return fingerprint.hash_object_graph(SavedObjectGraph(concrete_functions={name: {} for name in names}))

    assert hashed("f_9", "g_10") == hashed("f_1", "g_2") != hashed("f_2", "g_1")
    assert hashed() == fingerprint.hash_signatures({}) == 0
    with pytest.raises(ConverterError, match="'f_x' does not end in a number"):
        hashed("f_x")


def test_check_notices_other_weights_and_write_mends_it(scorer, capsys):
    assert main(["fingerprint", str(scorer), "--check"]) == 0
    assert fingerprint.read_fingerprint(SCORER).singleprint in capsys.readouterr().out
    (scorer / "variables" / "variables.index").write_bytes(b"other")
    assert main(["fingerprint", str(scorer), "--check", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["differences"] == ["checkpoint_hash"]
    assert main(["fingerprint", str(scorer), "--write"]) == main(["fingerprint", str(scorer), "--check"]) == 0


def test_a_missing_or_damaged_file_is_named(scorer):
    (scorer / "fingerprint.pb").write_bytes(b"\x08")
    with pytest.raises(ConverterError, match=r"fingerprint\.pb: not a readable"):
        fingerprint.read_fingerprint(scorer)
    (scorer / "fingerprint.pb").unlink()
    with pytest.raises(ConverterError, match="no such file"):
        fingerprint.read_fingerprint(scorer)


def test_a_frozen_graph_has_a_fingerprint_but_no_file(tmp_path):
    net = Net()
    net.op("Relu", net.input(noise(2)))
    before = fingerprint.create_fingerprint(net.graph_def)
    assert before.singleprint == f"{before.graph_def_program_hash}/0/0/0"
    net.graph_def.library.function.add()
    assert fingerprint.create_fingerprint(net.graph_def).differences(before) == ["saved_model_checksum"]
    (tmp_path / "graph.pb").write_bytes(net.graph_def.SerializeToString())
    with pytest.raises(ConverterError, match="only a SavedModel's folder"):
        fingerprint.write_fingerprint(tmp_path / "graph.pb")
