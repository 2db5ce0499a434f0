import shutil

import pytest
from ai_edge_litert.interpreter import Interpreter

from support import operator_counts
from support.saved_models import check_calls, edit_graph, recorded_calls, unpack
from tflite_exporter import ConverterError, convert

MODELS = "shared_weights sharded counter updates control_flow tables vocabulary keras3 session_export"
STATE = {"CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"}


def signatures(result):
    return Interpreter(model_content=result.data).get_signature_list()


@pytest.mark.parametrize("name", MODELS.split())
def test_every_signature_gives_what_tensorflow_gave(name, tmp_path):
    path = unpack(name, tmp_path)
    result = convert(path)
    assert result.report.verification.status == "passed"
    assert signatures(result).keys() == {call["signature"] for call in recorded_calls(path)}
    for xnnpack in (True, False):
        check_calls(result.data, recorded_calls(path), xnnpack)


@pytest.mark.parametrize(
    ("name", "signature"),
    [("counter", "peek"), ("control_flow", "reads"), ("session_export", "serving_default"), ("vocabulary", None)],
)
def test_signatures_that_write_nothing_have_no_state(name, signature, tmp_path):
    result = convert(unpack(name, tmp_path), signatures=signature, verify=False)
    assert not STATE & operator_counts(result).keys()


def test_only_written_variables_are_kept(tmp_path):
    counts = operator_counts(convert(unpack("counter", tmp_path), signatures=["add"], verify=False))
    assert {op: counts[op] for op in STATE} == {
        "CALL_ONCE": 1,
        "VAR_HANDLE": 4,
        "READ_VARIABLE": 2,
        "ASSIGN_VARIABLE": 4,
    }


def test_signatures_share_their_weights(tmp_path):
    path = unpack("shared_weights", tmp_path)
    weights = Interpreter(model_content=convert(path, signatures=["linear"], verify=False).data)
    (kernel,) = [detail["index"] for detail in weights.get_tensor_details() if detail["shape"].prod() == 120]
    assert convert(path, verify=False).data.count(weights.get_tensor(kernel).tobytes()) == 1


def test_the_graph_file_stands_for_its_folder(tmp_path, monkeypatch):
    path = unpack("keras3", tmp_path)
    monkeypatch.chdir(path)
    check_calls(convert("saved_model.pb", verify=False).data, recorded_calls(path))


def test_tags_choose_the_graph(tmp_path):
    path = unpack("session_export", tmp_path)
    assert list(signatures(convert(path, tags=["gpu", "train"], verify=False))) == ["only"]
    with pytest.raises(ConverterError, match=r"tags train; .*: serve; gpu,train"):
        convert(path, tags=["train"])


def test_outputs_choose_among_keys(tmp_path):
    result = convert(unpack("shared_weights", tmp_path), outputs=["twice"], shapes={"x": [1, 3]}, verify=False)
    assert operator_counts(result) == {"MUL": 1}
    call = {"signature": "serving_default", "inputs": {"x": [[1, 2, 3]]}, "outputs": {"twice": [[2.0, 4.0, 6.0]]}}
    check_calls(result.data, [call])


def test_a_tensor_may_be_an_input_and_a_flag_may_be_set(tmp_path):
    result = convert(unpack("session_export", tmp_path), inputs=["hidden"], values={"training": True})
    inputs = {"hidden": [[0, 1, 2, 3]]}
    outputs = [{"y": [[shift + offset for offset in range(4)]]} for shift in (3.0, 4.0)]
    check_calls(result.data, [{"signature": "serving_default", "inputs": inputs, "outputs": y} for y in outputs])


def test_unknown_names_are_answered_with_the_real_ones(tmp_path):
    path = unpack("counter", tmp_path)
    with pytest.raises(ConverterError, match="no signature 'ad'; the signatures are: add, peek, reset"):
        convert(path, signatures=["ad"])
    with pytest.raises(ConverterError, match="signature 'add', which has: after, before, calls"):
        convert(path, outputs=["later"])


def test_a_model_without_signatures_says_how_to_get_one(tmp_path):
    path = unpack("counter", tmp_path)
    edit_graph(path, lambda graph: graph.signature_def.clear())
    with pytest.raises(ConverterError, match="has no signature"):
        convert(path)


def test_functions_that_no_signature_needs_are_not_read(tmp_path):
    def spoil(graph):
        for function in graph.graph_def.library.function:
            if "traced_save" in function.signature.name:
                del function.node_def[0]

    path = unpack("keras3", tmp_path)
    edit_graph(path, spoil)
    check_calls(convert(path, verify=False).data, recorded_calls(path))


@pytest.mark.parametrize("victim", ["signature_wrapper", "traced_restore"])
def test_recursion_is_refused(victim, tmp_path):
    def recurse(graph):
        function = next(f for f in graph.graph_def.library.function if victim in f.signature.name)
        arguments = [argument.name for argument in function.signature.input_arg]
        function.node_def.add(name="again", op=function.signature.name, input=arguments)
        function.control_ret["again"] = "again"

    path = unpack("counter", tmp_path)
    edit_graph(path, recurse)
    with pytest.raises(ConverterError, match="recursive"):
        convert(path)


def test_missing_files_are_named(tmp_path):
    path = unpack("sharded", tmp_path)
    for shard in sorted(path.glob("variables/*.data-00001-*")):
        shard.unlink()
    with pytest.raises(ConverterError, match=r"variables.data-00001-of-\d+ is missing"):
        convert(path)
    shutil.rmtree(path / "variables")
    with pytest.raises(ConverterError, match=r"variables\.index is missing"):
        convert(path)
    with pytest.raises(ConverterError, match="give the path of its folder"):
        convert((path / "saved_model.pb").read_bytes())


def test_the_checkpoint_of_another_model_is_refused(tmp_path):
    path = unpack("counter", tmp_path)
    shutil.copytree(unpack("keras3", tmp_path) / "variables", path / "variables", dirs_exist_ok=True)
    with pytest.raises(ConverterError, match=r"variable 'Variable.*has no tensor '\w+/.ATTRIBUTES"):
        convert(path)


def test_a_variable_of_another_shape_is_refused(tmp_path):
    def widen(graph):
        for node in graph.graph_def.node:
            if node.op == "VarHandleOp":
                node.attr["shape"].shape.dim[0].size = 7

    path = unpack("sharded", tmp_path)
    edit_graph(path, widen)
    with pytest.raises(ConverterError, match=r"float32\[7, ?3\], but the checkpoint has float32\[100, ?3\]"):
        convert(path)


@pytest.mark.parametrize("filename", ["../../words.txt", "a/../../../words.txt", "/words.txt", "C:\\words.txt"])
def test_an_asset_path_may_not_leave_the_folder(filename, tmp_path):
    path = unpack("vocabulary", tmp_path)
    edit_graph(path, lambda graph: setattr(graph.asset_file_def[0], "filename", filename))
    with pytest.raises(ConverterError, match="leaves the model's folder"):
        convert(path)


def test_an_asset_may_be_neither_missing_nor_a_link_to_the_outside(tmp_path):
    path = unpack("vocabulary", tmp_path)
    (path / "assets/words.txt").rename(tmp_path / "words.txt")
    with pytest.raises(ConverterError, match=r"words\.txt is missing"):
        convert(path)
    (path / "assets/words.txt").symlink_to(tmp_path / "words.txt")
    with pytest.raises(ConverterError, match="leaves the model's folder"):
        convert(path)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (b"a,1\n\nb,2\n", "line 2 is empty"),
        (b"a,1\nb\n", "line 2 has no float32 in column 1"),
        (b"a,1\n", "it has 1 lines, but the table needs 2"),
        (b"a,1\na,2\n", "has two different values"),
    ],
)
def test_a_bad_vocabulary_is_refused(text, problem, tmp_path):
    path = unpack("vocabulary", tmp_path)
    (path / "assets/words.txt").write_bytes(text)
    with pytest.raises(ConverterError, match=problem):
        convert(path)
