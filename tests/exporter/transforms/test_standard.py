import numpy as np
import pytest

from support import Net, assert_same, noise, run
from support.graphs import evaluate, node_named, outline
from tflite_exporter import ConverterError
from tflite_exporter.cli import main
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.schema.tensorflow.tensors import decode_shape, decode_tensor
from tflite_exporter.transforms import transform_graph

UNKNOWN_FIELD = b"\xf8\x07\x2a"


@pytest.fixture
def net():
    net = Net()
    net.input(noise(4, 2), name="x")
    return net


def weights(graph, name):
    return decode_tensor(node_named(graph, name).attr["value"].tensor).array


def test_rename_node(net):
    net.op("Unpack", "x", name="u", num=4)
    net.op("AddN", "u", "u:0", "u:1", "^u", name="u/sum")
    net.graph_def.node[-1].attr["_class"].list.s[:] = [b"loc:@u", b"loc:@x"]
    result = transform_graph(net.graph_def, "rename_node(old_node_name=u, new_node_name=v)")
    assert outline(result) == {"x": "Placeholder()", "v": "Unpack(x)", "u/sum": "AddN(v, v:0, v:1, ^v)"}
    assert result.node[-1].attr["_class"].list.s == [b"loc:@v", b"loc:@x"]
    with pytest.warns(UserWarning, match="no node is named 'w'"):
        assert transform_graph(result, "rename_node(old_node_name=w, new_node_name=z)") == result
    with pytest.raises(ConverterError, match="named 'x' already"):
        transform_graph(result, "rename_node(old_node_name=w, new_node_name=x)")


def test_attributes_devices_and_order(net):
    net.op("LeakyRelu", net.op("LeakyRelu", "x", name="0", alpha=0.5), name="1", alpha=0.5)
    net.graph_def.node[0].device = "cpu"
    net.graph_def.node.reverse()
    result = transform_graph(
        net.graph_def,
        "sort_by_execution_order set_device(device=gpu, if_default=1)"
        " rename_op(old_op_name=LeakyRelu, new_op_name=Mine)"
        " rename_attribute(old_attribute_name=alpha, new_attribute_name=a) remove_attribute(attribute_name=T)"
        " remove_attribute(attribute_name=dtype, op_name=Mine) obfuscate_names",
    )
    assert [(node.name, node.op, node.device, sorted(node.attr)) for node in result.node] == [
        ("x", "Placeholder", "cpu", ["dtype", "shape"]),
        ("0", "Mine", "gpu", ["a"]),
        ("1", "Mine", "gpu", ["a"]),
    ]
    assert not any(node.device for node in transform_graph(result, "remove_device").node)


def test_obfuscated_names_avoid_those_that_stay(net):
    net.op("Relu", net.op("Neg", net.op("Abs", "x")), name="0")
    assert list(outline(transform_graph(net.graph_def, "obfuscate_names")).items())[1:] == [
        ("1", "Abs(x)"),
        ("2", "Neg(1)"),
        ("0", "Relu(2)"),
    ]


def test_unknown_things_pass_through(net):
    net.op("Mine", net.op("Mine", "x", name="a", level=3), net.op("Mine", "x", name="b", level=3), name="y")
    net.graph_def.library.function.add().signature.name = "f"
    for message in (net.graph_def, net.graph_def.node[1]):
        message.MergeFromString(UNKNOWN_FIELD)
    steps = "fold_constants merge_duplicate_nodes strip_unused_nodes fold_batch_norms remove_nodes(op=Identity)"
    result = transform_graph(net.graph_def, steps)
    assert result == net.graph_def
    assert result.SerializeToString().count(UNKNOWN_FIELD) == 2


def test_strip_cuts_at_any_port(net):
    net.op("Unpack", "x", name="u", num=4)
    net.op("Sub", net.op("Neg", "u:1", name="n"), "u:2", name="y")
    text = 'strip_unused_nodes(shape="-1", name=n, shape_for_name="2")'
    with pytest.warns(UserWarning, match="'u:2' is now the placeholder 'u/output_2'"):
        result = transform_graph(net.graph_def, text, inputs=["n", "u:2"], outputs=["y"])
    assert outline(result) == {"n": "Placeholder()", "y": "Sub(n, u/output_2)", "u/output_2": "Placeholder()"}
    assert [decode_shape(result.node[place].attr["shape"].shape).sizes for place in (0, 2)] == [(2,), (-1,)]
    with pytest.raises(ConverterError, match="no output 'Y'"):
        transform_graph(net.graph_def, "strip_unused_nodes", outputs=["Y"])


def test_remove_nodes_keeps_control_edges_and_outputs(net):
    net.op("Identity", net.op("Identity", "x", "^" + net.op("NoOp", name="gate"), name="a"), name="b")
    net.op("Identity", net.op("Neg", "b", "^a", name="n"), name="y")
    result = transform_graph(net.graph_def, "remove_nodes(op=Identity)", outputs=["y"])
    assert outline(result) == {"x": "Placeholder()", "gate": "NoOp()", "n": "Neg(x, ^gate, ^x)", "y": "Identity(n)"}
    assert outline(transform_graph(result, "remove_control_dependencies"))["n"] == "Neg(x)"


def test_remove_nodes_keeps_the_marker_of_a_branch(net):
    net.op("Switch", "x", True, name="s")
    net.op("Neg", "x", "^" + net.op("Identity", "s:1", name="marker"), name="y")
    assert transform_graph(net.graph_def, "remove_nodes(op=Identity)", outputs=["y"]) == net.graph_def


def test_merging_follows_chains_and_spares_random_nodes(net):
    chains = [net.op("Mul", net.op("Neg", "x"), 2.0, name=name) for name in "ab"]
    draws = [net.op("RandomUniform", [4, 2], name=name, dtype=net.types["x"]) for name in "cd"]
    net.op("AddN", *chains, *draws, name="y")
    assert outline(transform_graph(net.graph_def, "merge_duplicate_nodes"))["y"] == "AddN(a, a, c, d)"


def test_backport_and_logging(net):
    net.op("ConcatV2", "x", net.op("Neg", "x", name="n"), net.const(0, "axis"), "^x", name="y")
    result = transform_graph(net.graph_def, "backport_concatv2 insert_logging(op=Neg, message=hi, show_op=true)")
    assert outline(result)["y"] == "Concat(axis, x, n__print__, ^x)"
    assert node_named(result, "n__print__").attr["message"].s == b"hi;Neg;"
    assert_same(evaluate(result, net.feeds, "y")[0], np.concatenate([noise(4, 2), -noise(4, 2)]))


def test_fold_constants(net):
    net.op("Unpack", net.op("Mul", [[1.0, 2.0], [3.0, 4.0]], 2.0), name="u", num=2)
    fed = net.op("Neg", net.const([5.0, 6.0], "fed"), name="kept")
    net.op(
        "AddV2",
        net.op("Mul", "x", "u:1", name="m"),
        net.op("Sub", net.op("Neg", "u", name="n"), fed, name="s"),
        name="y",
    )
    result = transform_graph(net.graph_def, "fold_constants", inputs=["x", "fed"], outputs=["y"])
    assert sorted(outline(result)) == ["fed", "kept", "m", "n", "s", "u/folded_1", "x", "y"]
    assert (weights(result, "n").tolist(), weights(result, "u/folded_1").tolist()) == ([-2, -4], [6, 8])


def layer(net, op, kernel):
    if op == "MatMul":
        return net.op(op, net.input(noise(3, 2)), kernel, transpose_b=True)
    return net.op(op, net.input(noise(1, 4, 4, 2)), kernel, strides=(1, 1, 1, 1), padding="SAME")


@pytest.mark.parametrize(
    ("op", "kernel", "scale", "folds"),
    [
        ("Conv2D", (2, 2, 2, 4), (4,), True),
        ("Conv2D", (2, 2, 2, 4), (4, 1), False),
        ("DepthwiseConv2dNative", (2, 2, 2, 3), (1, 1, 6), True),
        ("MatMul", (5, 2), (5,), True),
        ("MatMul", (5, 2), (1, 1, 5), False),
    ],
)
def test_fold_batch_norms_leaves_shared_weights_alone(op, kernel, scale, folds):
    net = Net()
    shared = net.const(noise(*kernel))
    outputs = [net.op("Mul", noise(*scale), layer(net, op, shared), name="y"), layer(net, op, shared)]
    result = transform_graph(net.graph_def, "fold_batch_norms", outputs=outputs)
    assert node_named(result, "y").op == (op if folds else "Mul")
    for got, expected in zip(
        evaluate(result, net.feeds, *outputs), evaluate(net.graph_def, net.feeds, *outputs), strict=True
    ):
        assert_same(got, expected)


@pytest.mark.parametrize(
    ("op", "attrs", "gamma"),
    [
        ("FusedBatchNormV3", {"is_training": False, "epsilon": 1.0}, 6),
        ("FusedBatchNorm", {"epsilon": 1.0}, None),
        ("BatchNormWithGlobalNormalization", {"variance_epsilon": 1.0, "scale_after_normalization": True}, 6),
        ("BatchNormWithGlobalNormalization", {"variance_epsilon": 1.0, "scale_after_normalization": False}, 1),
    ],
)
def test_fold_old_batch_norms(op, attrs, gamma):
    net = Net()
    product = layer(net, "Conv2D", net.const(np.ones((1, 1, 2, 1), np.float32), "w"))
    statistics = ([6.0], [1.0], [2.0], [3.0]) if op.startswith("Fused") else ([2.0], [3.0], [1.0], [6.0])
    net.op(op, product, *statistics, name="y", **attrs)
    result = transform_graph(net.graph_def, "fold_old_batch_norms")
    if gamma is None:
        assert result == net.graph_def
    else:
        assert (len(result.node), outline(result)["y"]) == (5, f"BiasAdd({product}, {product}_bn_offset)")
        assert weights(result, "w").ravel().tolist() == [gamma / 2] * 2
        assert weights(result, f"{product}_bn_offset").tolist() == [1 - gamma]


def test_rounding_and_quantizing_weights():
    net = Net()
    net.const(np.repeat(np.float32([-51, 0, 10, 204]), 4), "w")
    net.const(np.repeat(np.float32([-np.inf, 0]), 8), "mask")
    rounded = transform_graph(net.graph_def, "round_weights(num_steps=5)")
    assert weights(rounded, "w")[::4].tolist() == [-25.5, 25.5, 25.5, 229.5]
    quantized = transform_graph(net.graph_def, "quantize_weights(minimum_size=16)")
    assert weights(quantized, "w_quantized_const")[::4].tolist() == [0, 51, 61, 255]
    assert evaluate(quantized, {}, "w")[0][::4].tolist() == [-51, 0, 10, 204]
    assert rounded.node[1] == quantized.node[1] == net.graph_def.node[1]


def test_the_command_takes_both_sets_of_flags(net, tmp_path):
    net.op("Neg", net.op("Identity", "x"), name="y")
    source, steps = tmp_path / "in.pb", "--transforms=remove_nodes(op=Identity)"
    source.write_bytes(net.graph_def.SerializeToString())
    assert main(["transform", str(source), "-o", str(tmp_path / "a.PBTXT"), steps]) == 0
    old_flags = [f"--in_graph={source}", f"--out_graph={tmp_path / 'b'}", "--inputs=x", "--outputs=y", steps]
    assert main(["transform", *old_flags, "--output_as_text"]) == 0
    assert (tmp_path / "b").read_text() == (tmp_path / "a.PBTXT").read_text()
    assert main(["transform", *old_flags, "--output_as_text=false"]) == 0
    assert outline(GraphDef.FromString((tmp_path / "b").read_bytes())) == {"x": "Placeholder()", "y": "Neg(x)"}
    assert main(["transform", str(source), "-o", str(tmp_path / "c"), "--transforms", "nothing"]) == 1
    assert not (tmp_path / "c").exists()


def test_convert_applies_transforms_first(net):
    net.op("Neg", "x", name="y")
    steps = "rename_op(old_op_name=Neg, new_op_name=Abs) rename_node(old_node_name=x, new_node_name=image)"
    result = net.convert("y", transforms=steps, shapes={"x": [4, 2]})
    assert result.report.inputs[0].name == "image"
    assert_same(run(result.data, noise(4, 2))[0], abs(noise(4, 2)))
