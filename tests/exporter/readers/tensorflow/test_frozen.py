import codecs

import numpy as np
import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st

from support import TESTDATA, Net, assert_same, noise, run
from tflite_exporter import ConverterError, convert
from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.tensorflow.frozen import read_frozen
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

X = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } %s }\n'
INPUT = X % 'attr { key: "shape" value { shape { dim { size: 2 } } } }'


def node(name, op, *inputs):
    return f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} }}\n'


def const(name, tensor):
    value = f"value {{ tensor {{ dtype: DT_FLOAT {tensor} }} }}"
    return f'node {{ name: "{name}" op: "Const" attr {{ key: "value" {value} }} }}\n'


def test_the_trained_model_gives_tensorflows_outputs():
    recorded = np.load(TESTDATA / "digits.npz")
    result = convert(TESTDATA / "digits.pb")
    scores = run(result.data, recorded["image"])[0]
    assert_same(scores, recorded["digit"])
    assert np.mean(scores.argmax(1) == recorded["label"]) > 0.95
    assert [(info.name, info.shape) for info in result.report.inputs] == [("image", (None, 8, 8, 1))]
    assert (result.report.verification.status, result.report.verification.runs) == ("passed", 2)


@pytest.mark.parametrize(
    "dress",
    [
        lambda text: codecs.BOM_UTF8 + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"# caf\xc3\xa9\r" + text.replace(b"\n", b"\r"),
        lambda text: codecs.BOM_UTF8 + b"\n\n# a comment\r\n" + text + b"# the end",
    ],
)
def test_text_graphs_as_people_save_them(dress):
    text = (INPUT + node("y", "Neg", "x")).encode()
    assert run(convert(dress(text)).data, [1.0, -2.0])[0].tolist() == [-1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (INPUT + node("a", "AddV2", "x", "b") + node("b", "Neg", "a") + node("y", "Neg", "b"), "node 'a' .* cycle"),
        (INPUT + node("y", "Neg", "z"), "node 'y' reads 'z', which is not in the graph"),
        (INPUT + node("a", "Neg", "x") + node("y", "Neg", "a:1"), "node 'y' .* output 1 of 'a', which has only 1"),
        (INPUT + node("y", "Neg", "x:3"), "node 'y' .* output 3 of 'x'"),
        (INPUT + node("y", "Neg", "x") + node("y", "Abs", "x"), "two nodes are named 'y'"),
        (INPUT + node("y", "AddV2", "x"), "node 'y' .* has 1 input, but takes 2"),
        (INPUT + const("c", "tensor_shape { dim { size: 3 } }") + node("y", "Mul", "x", "c"), "node 'y' .* broadcast"),
        (INPUT + const("c", 'tensor_content: "abc"') + node("y", "Mul", "x", "c"), "node 'c' .* 3 bytes"),
        (INPUT + const("c", "tensor_shape { dim { size: 9999999999 } }") + node("y", "Mul", "x", "c"), "'c' .* limit"),
        (INPUT + node("y", "Neg", "x")[:-4], "not a valid text GraphDef"),
    ],
)
def test_bad_graphs_name_the_node(text, message):
    with pytest.raises(ConverterError, match=message):
        convert(text.encode())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "empty"),
        ((TESTDATA / "digits.pb").read_bytes()[:5000], "cut off"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"),
        (b"\x1c\0\0\0TFL3" + bytes(40), "cut off or damaged"),
    ],
    ids=["missing", "empty", "cut", "lfs", "tflite"],
)
def test_bad_files_name_the_file(tmp_path, content, message):
    path = tmp_path / "model.pb"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ConverterError, match=f"model.pb: .*{message}"):
        convert(path)


@pytest.mark.parametrize("options", [{"outputs": ["digits"]}, {"outputs": ["DIGIT"]}])
def test_a_mistyped_name_gets_a_suggestion(options):
    with pytest.raises(ConverterError, match="Did you mean 'digit'"):
        convert(TESTDATA / "digits.pb", **options)


def test_an_old_placeholder_without_a_shape():
    text = (X % 'attr { key: "shape" value { shape {} } }' + node("y", "Neg", "x")).encode()
    assert "--shape" in convert(text).report.warnings[0]
    assert convert(text, shapes={"x:0": [None, 3]}).report.outputs[0].shape == (None, 3)


def test_inputs_in_mid_graph_and_the_users_order():
    net = Net()
    halves = net.op("Split", 0, net.op("Neg", net.input(noise(4, 3))), num_split=2, name="halves")
    net.op("Sub", halves, "halves:1", name="difference")
    net.op("Mul", halves, "halves:1", name="product")
    result = convert(net.graph_def, inputs=["halves:1", "halves:0"], outputs=["product", "difference"])
    assert [(info.name, info.shape) for info in result.report.inputs] == [("halves:1", (2, 3)), ("halves:0", (2, 3))]
    product, difference = run(result.data, np.full((2, 3), 2, np.float32), np.full((2, 3), 7, np.float32))
    assert (product[0, 0], difference[0, 0]) == (14, 5)


@pytest.mark.parametrize(("given", "sign"), [("False", -1), ("TRUE", 1), (True, 1), ("0", -1)])
def test_a_placeholder_can_be_set(given, sign):
    net = Net()
    x = net.input(noise(3))
    training = net.op("PlaceholderWithDefault", True, shape=ShapeAttr(()), name="is_training")
    net.op("SelectV2", training, x, net.op("Neg", x))
    result = convert(net.graph_def, values={"is_training": given})
    assert_same(run(result.data, noise(3))[0], sign * noise(3))


@pytest.mark.parametrize("given", ["maybe", "1.5", "[1, 2]"])
def test_a_value_must_fit_its_input(given):
    net = Net()
    net.op("Neg", net.op("Placeholder", dtype=dtypes.INT32, shape=ShapeAttr(()), name="steps"))
    with pytest.raises(ConverterError, match=r"input 'steps' is int32\[\], and cannot be set"):
        convert(net.graph_def, values={"steps": given})


def small_graph():
    net = Net()
    y = net.op("Conv2D", net.input(noise(1, 4, 4, 1)), noise(2, 2, 1, 2), strides=(1, 1, 1, 1), padding="SAME")
    net.op("Softmax", net.op("Reshape", net.op("BiasAdd", y, noise(2)), [-1, 8]))
    return net.graph_def


SMALL = [small_graph().SerializeToString(deterministic=True), text_format.MessageToString(small_graph()).encode()]


@settings(derandomize=True, deadline=None, max_examples=250)
@given(st.sampled_from(SMALL), st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 127)), min_size=1, max_size=2))
def test_a_mutated_graph_is_verified_or_refused(original, edits):
    data = bytearray(original)
    for position, byte in edits:
        data[position % len(data)] = byte
    try:
        assert convert(bytes(data)).report.verification.status != "skipped"
    except ConverterError as error:
        assert "please report" not in str(error)
        assert "verification failed" not in str(error)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda attr: attr.pop("padding"), "attribute padding is missing"),
        (lambda attr: setattr(attr["strides"], "i", 1), r"attribute strides must be of the kind \[int\]"),
    ],
)
def test_attributes_are_checked_as_a_node_is_read(edit, message):
    graph = small_graph()
    edit(next(node for node in graph.node if node.op == "Conv2D").attr)
    with pytest.raises(ConverterError, match=rf"\(Conv2D\): {message}"):
        convert(graph)


def test_equal_nodes_do_not_share_their_attributes_or_their_unknown_sizes():
    net = Net()
    x, y = (net.input(noise(2, 3), (None, 3)) for _ in range(2))
    names = [net.op("LeakyRelu", source, alpha=alpha) for source, alpha in ((x, 0.5), (y, 0.5), (y, 0.25))]
    for node in net.graph_def.node[-3:]:
        node.attr["_output_shapes"].list.shape.add(dim=[{"size": -1}, {"size": 3}])
    first, second, third = read_frozen(net.graph_def, Selection(outputs=names)).nodes()
    assert [node.attrs["alpha"] for node in (first, second, third)] == [0.5, 0.5, 0.25]
    assert first.attrs is not second.attrs
    assert first.output.shape[0] != second.output.shape[0]
