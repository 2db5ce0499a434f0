"""Transforms, fingerprints and mangling against TensorFlow's own results, where those are at hand."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import text_format

from support import ROOT
from tflite_exporter import fingerprint, mangling, transforms
from tflite_exporter.readers.tensorflow.fingerprint.hashes import combine, hash_bytes
from tflite_exporter.readers.tensorflow.remote_graph import FUSED_OP, INFO_ATTR, read_info
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef, TensorProto, TensorShapeProto
from tflite_exporter.schema.tensorflow.protos.remote_graph_pb2 import RemoteFusedGraphExecuteInfo
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import SavedModel
from tflite_exporter.schema.tensorflow.tensors import decode_tensor

REFERENCE = Path(os.environ.get("TFLITE_EXPORTER_SHARED", ROOT.parent / "shared")) / "reference"
if not REFERENCE.is_dir():
    pytest.skip("TensorFlow's results are not at hand", allow_module_level=True)

CASES = json.loads((REFERENCE / "transforms/cases.json").read_text())
FINGERPRINTS = json.loads((REFERENCE / "fingerprints/expected.json").read_text())
MANGLING = json.loads((REFERENCE / "mangling.json").read_text())


def load(name, kind=GraphDef):
    return text_format.Parse((REFERENCE / "transforms" / name).read_text(), kind())


def apply(case):
    return transforms.transform_graph(
        load(case["graph"]), case["transforms"], inputs=case["inputs"], outputs=case["outputs"]
    )


def assert_same_nodes(got, expected):
    # TensorFlow adds a suffix to the name of a folded node.
    def plain(text):
        return text.removesuffix(":0").split("/_")[0]

    nodes = {node.name: node for node in got.node}
    assert sorted(node.name for node in got.node) == sorted(plain(node.name) for node in expected.node)
    for wanted in expected.node:
        node = nodes[plain(wanted.name)]
        assert (node.op, node.device, sorted(node.attr)) == (wanted.op, wanted.device, sorted(wanted.attr))
        assert list(map(plain, node.input)) == list(map(plain, wanted.input))
        for name, attr in wanted.attr.items():
            if attr.HasField("tensor"):
                ours, theirs = decode_tensor(node.attr[name].tensor), decode_tensor(attr.tensor)
                assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
                np.testing.assert_allclose(ours.array, theirs.array, rtol=1e-6, atol=1e-7)
            elif name != INFO_ATTR:
                assert node.attr[name] == attr, (node.name, name)


@pytest.mark.parametrize("case", CASES["standard"], ids=lambda case: case["name"])
def test_standard_transform(case):
    expected = load(case["expected"])
    if case["name"] == "rename_node":
        # TensorFlow leaves the colocation with the old name, and then refuses to load the graph.
        (colocated,) = (node for node in expected.node if "_class" in node.attr)
        colocated.attr["_class"].list.s[:] = [b"loc:@halves"]
    assert_same_nodes(apply(case), expected)


@pytest.fixture
def executors():
    op_types = {"exec": [], "mul_exec": ["Mul"], "const_mul_exec": ["Const", "Mul"]}
    for name, types in op_types.items():
        transforms.register_executor(name, op_types=types)
    yield
    for name in op_types:
        transforms.unregister_executor(name)


@pytest.mark.filterwarnings("ignore:.*constant input 'A' is fused")
@pytest.mark.parametrize("case", CASES["fusing"], ids=lambda case: case["name"])
def test_fusing(case, executors):
    got, expected = apply(case), load(case["expected"])
    if "placed" in case:
        assert_same_nodes(got, load(case["placed"]))
        got = transforms.fuse_by_placed_arguments(got, {"A": ("float", [1, 1, 1, 1])})
    fused = [node for node in got.node if node.op == FUSED_OP]
    assert (len(got.node), len(fused)) == (case["node_count"], case["cluster_count"])
    assert [node.name for node in got.node] == [node.name for node in expected.node]
    info, wanted = read_info(fused[0]), load(case["info"], RemoteFusedGraphExecuteInfo)
    if "border_inputs" not in case["transforms"]:
        reorder_border(expected, wanted, info)
    assert_same_nodes(got, expected)
    assert info == wanted


def reorder_border(graph, info, like):
    """TensorFlow's order of a border that it found itself is arbitrary. All its tensors have one type and shape."""
    (fused,) = (node for node in graph.node if node.op == FUSED_OP)
    inputs, outputs = list(info.graph_input_node_name), list(info.graph_output_node_name)
    assert (sorted(inputs), sorted(outputs)) == (
        sorted(like.graph_input_node_name),
        sorted(like.graph_output_node_name),
    )
    fused.input[:] = [fused.input[inputs.index(name)] for name in like.graph_input_node_name]
    ports = {
        f"{fused.name}:{outputs.index(name)}".removesuffix(":0"): f"{fused.name}:{port}"
        for port, name in enumerate(like.graph_output_node_name)
    }
    for node in graph.node:
        node.input[:] = [ports.get(text.removesuffix(":0"), text) for text in node.input]
    info.graph_input_node_name[:] = like.graph_input_node_name
    info.graph_output_node_name[:] = like.graph_output_node_name


@pytest.mark.parametrize("name", FINGERPRINTS["models"])
def test_fingerprint(name):
    folder, expected = REFERENCE / "fingerprints" / name, FINGERPRINTS["models"][name]
    got = fingerprint.create_fingerprint(folder)
    assert got._replace(uuid=expected["uuid"]) == fingerprint.read_fingerprint(folder)
    assert got.hashes() == {field: expected[field] for field in got.hashes()}
    assert (got.singleprint, got.producer) == (expected["singleprint"], expected["producer"])
    graph_def = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    assert fingerprint.hash_graph(graph_def) == expected["graph_def_hash"]


def test_hash_functions():
    for length, expected in FINGERPRINTS["fingerprint64"].items():
        assert hash_bytes(bytes(index % 251 for index in range(int(length)))) == expected
    for a, b, expected in FINGERPRINTS["combine"]:
        assert combine(a, b) == expected


@pytest.mark.parametrize(
    ("group", "kind", "mangle", "demangle"),
    [
        ("shapes", TensorShapeProto, mangling.mangle_shape, mangling.demangle_shape),
        ("tensors", TensorProto, mangling.mangle_tensor, mangling.demangle_tensor),
    ],
)
def test_mangling(group, kind, mangle, demangle):
    for case in MANGLING[group]:
        assert mangle(kind.FromString(bytes.fromhex(case["proto_hex"]))) == case["mangled"]
        assert demangle(case["mangled"]).SerializeToString().hex() == case["proto_hex"]
