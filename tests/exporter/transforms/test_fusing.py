import numpy as np
import pytest
from flatbuffers import flexbuffers
from hypothesis import given, settings
from hypothesis import strategies as st

import tflite_exporter
from support import Net, noise, operator_counts
from support.graphs import evaluate, node_named, outline
from tflite_exporter import ConverterError, transforms
from tflite_exporter.readers.tensorflow.remote_graph import FUSED_OP, INFO_ATTR, read_info
from tflite_exporter.schema.tensorflow.protos.remote_graph_pb2 import RemoteFusedGraphExecuteInfo
from tflite_exporter.schema.tensorflow.tensors import decode_shape
from tflite_exporter.schema.tflite import bindings

NAMES = "remote_fused_graph_executor_name=dsp, remote_fused_graph_node_name=f"


def fuse(net, arguments, outputs=("y",), transform="fuse_remote_graph"):
    return transforms.transform_graph(net.graph_def, f"{transform}({NAMES}, {arguments})", outputs=outputs)


def members(graph):
    fused = [read_info(node).remote_graph for node in graph.node if node.op == FUSED_OP]
    return [[node.name for node in remote.node if node.op != "Placeholder"] for remote in fused]


def assert_keeps_results(net, graph, outputs=("y",)):
    for got, expected in zip(
        evaluate(graph, net.feeds, *outputs), evaluate(net.graph_def, net.feeds, *outputs), strict=True
    ):
        assert isinstance(got, np.ndarray)
        np.testing.assert_array_equal(got, expected)


@pytest.fixture
def net():
    """y = (2x - |2x|) * 3, in integers."""
    net = Net()
    net.op("Mul", net.input([[1, -2], [-3, 4]], name="x"), net.const(2, "two"), name="a")
    net.op("Mul", net.op("Sub", "a", net.op("Abs", "a", name="b"), name="c"), net.const(3, "three"), name="y")
    return net


@pytest.fixture
def dsp():
    yield
    transforms.unregister_executor("dsp")


@pytest.mark.parametrize(
    ("arguments", "clusters"),
    [
        ('fused_nodes="b,c"', [["b", "c"]]),
        ('fused_nodes="x,two,a,b,c,three,y"', [["two", "a", "b", "c", "three", "y"]]),
        ('fused_op_types="Mul,Const"', [["two", "a"], ["three", "y"]]),
        ('fused_op_types="Mul,Const,Sub"', [["two", "a"], ["c", "three", "y"]]),
        ('border_inputs=a, border_outputs="y:0"', [["b", "c", "three", "y"]]),
        ('border_inputs="x,b", border_outputs=c', [["two", "a", "c"]]),
    ],
)
def test_clusters(net, arguments, clusters):
    result = fuse(net, arguments)
    assert members(result) == clusters
    assert evaluate(result, net.feeds, "y")[0].tolist() == [[0, -24], [-36, 0]]
    assert node_named(result, "x") == node_named(net.graph_def, "x")


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    st.lists(
        st.tuples(st.integers(0, 99), st.integers(0, 99), st.integers(0, 3), st.booleans()), min_size=2, max_size=10
    )
)
def test_any_selection_keeps_the_results(steps):
    net = Net()
    tensors, chosen = [net.input(noise(2, 2), name="x"), net.const(noise(2, 2, seed=1))], ["x"]
    for left, right, kind, selected in steps:
        a, b = tensors[left % len(tensors)], tensors[right % len(tensors)]
        if kind == 0:
            name = net.op("IdentityN", a, b)
            tensors += [name, f"{name}:1"]
        else:
            name = net.op("Neg", a, "^" + b.partition(":")[0]) if kind == 1 else net.op("Sub", a, b)
            tensors.append(name)
        chosen += [name] * selected
    outputs = [tensors[-1], tensors[len(tensors) // 2]]
    text = f'fuse_remote_graph({NAMES}, fused_nodes="{",".join(chosen)}")'
    result = transforms.transform_graph(net.graph_def, text, inputs=["x"], outputs=outputs)
    assert_keeps_results(net, result, outputs)
    assert all(node.op.startswith(("Identity", "Placeholder")) for node in result.node if node.name in chosen)


def test_control_edges_move_to_the_fused_node(net):
    net.op("NoOp", name="gate")
    node_named(net.graph_def, "b").input.append("^gate")
    node_named(net.graph_def, "three").input.append("^b")
    result = outline(fuse(net, "fused_nodes=b"))
    assert (result["f/0"], result["three"]) == (f"{FUSED_OP}(a, ^gate)", "Const(^f/0)")


def test_types_and_shapes_are_recorded(net):
    net.op("Sum", "y", 0, name="total")
    result = fuse(net, 'fused_op_types=Sum, input_types=int32, input_shapes="5,2"', ["total"])
    info = read_info(node_named(result, "f/0"))
    tensors = [*info.default_graph_input_tensor_shape, *info.default_graph_output_tensor_shape]
    assert [(tensor.dtype, decode_shape(tensor.shape).sizes) for tensor in tensors] == [(3, (5, 2)), (3, ()), (3, (2,))]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("fuse_by_executor=false", "nothing is selected"),
        ("fuse_by_executor=true", "no executor is named 'dsp'"),
        ("fused_nodes=twoo", "no node 'twoo'. Did you mean 'two'"),
        ("border_inputs=a", "needs both"),
        ("border_inputs=b, border_outputs=c", "add it to border_inputs"),
        ('border_inputs="x,b", border_outputs="a,c"', "would make a cycle"),
        ('border_inputs=x, border_outputs="a:1"', "has no output 1"),
        ("fused_nodes=a, input_types=int32", "give each one for each input"),
        ("fused_nodes=a, input_types=float, input_shapes=2", "is int32, not float32"),
    ],
)
def test_errors(net, arguments, problem):
    with pytest.raises(ConverterError, match=problem):
        fuse(net, arguments)


def test_nothing_to_fuse(net):
    with pytest.warns(UserWarning, match="nothing is fused"):
        assert fuse(net, "fused_op_types=Conv2D") == net.graph_def


def test_branches_are_not_fused(net):
    net.op("Neg", net.op("Switch", "y", True), name="z")
    with pytest.raises(ConverterError, match="node 'z' is in or after a TensorFlow 1 branch"):
        fuse(net, "fused_nodes=z", ["z"])


def test_a_random_node_never_runs_twice():
    net = Net()
    x = net.input(noise(2))
    draw = net.op("RandomUniform", [2], name="draw", dtype=net.types[x])
    net.op("Sub", net.op("AddV2", x, draw, name="a"), draw, name="y")
    with pytest.raises(ConverterError, match="node 'draw' has state"):
        fuse(net, f"border_inputs={x}, border_outputs=a")


def test_executors_choose_for_themselves(net, dsp):
    transforms.register_executor("dsp", op_types=["Abs"], enabled=False)
    assert fuse(net, "fuse_by_executor=1") == net.graph_def
    transforms.register_executor("dsp", op_types=["Abs"])
    assert members(fuse(net, "fuse_by_executor=1")) == [["b"]]

    def rewrite(graph, context):
        return transforms.transform_graph(graph, f"fuse_remote_graph({NAMES}, fused_nodes=c)", outputs=context.outputs)

    transforms.register_executor("dsp", rewrite=rewrite)
    assert members(fuse(net, "fuse_by_executor=1")) == [["c"]]
    assert transforms.executor_names() == ["dsp"]


@pytest.mark.parametrize(
    ("selection", "role"), [('fused_nodes="b,c"', b"3"), ("border_inputs=a, border_outputs=c", b"5,0,0")]
)
def test_placed_arguments(net, dsp, selection, role):
    placed = fuse(net, selection + ', input_types=int32, input_shapes="2,2"', transform="place_remote_graph_arguments")
    roles = [node_named(placed, name).attr["_remote_fused_graph_node_type"].s for name in ("x", "two", "c", "y")]
    assert roles == [b"1,0,0,dsp,f", b"0", role, b"2,0,0"]
    assert transforms.is_ready_to_fuse(placed, ["x:0"]) and not transforms.is_ready_to_fuse(net.graph_def, ["x"])
    assert transforms.fuse_by_placed_arguments(placed) == placed
    transforms.register_executor("dsp")
    for other in ({"x": ("int32", [2])}, {"x": ("float", [2, 2])}, {"a": ("int32", [2, 2])}):
        assert transforms.fuse_by_placed_arguments(placed, other) == placed
    result = transforms.fuse_by_placed_arguments(placed, {"x": ("int32", [2, 2])})
    assert members(result) == [["b", "c"]]
    assert_keeps_results(net, result)
    with pytest.raises(ConverterError, match="node 'x' has no valid attribute"):
        transforms.fuse_by_placed_arguments(net.graph_def)


def test_a_fused_node_becomes_one_custom_operator(net):
    graph = fuse(net, 'fused_nodes="b,c"')
    with pytest.raises(ConverterError, match=f"{FUSED_OP}.*--allow-custom-ops"):
        tflite_exporter.convert(graph)
    result = tflite_exporter.convert(graph, allow_custom_ops=True)
    assert operator_counts(result) == {"MUL": 2, FUSED_OP: 1}
    assert result.report.outputs[0].shape == (2, 2)
    operator = bindings.generated().ModelT.InitFromPackedBuf(result.data).subgraphs[0].operators[1]
    carried = flexbuffers.GetRoot(bytes(operator.customOptions)).AsMap[INFO_ATTR].AsStringBytes
    assert RemoteFusedGraphExecuteInfo.FromString(carried) == read_info(node_named(graph, "f/0"))


def test_a_damaged_subgraph_is_an_error(net):
    graph = fuse(net, "fused_nodes=b")
    node_named(graph, "f/0").attr[INFO_ATTR].s = b"\x0a\x7f"
    with pytest.raises(ConverterError, match=r"node 'f/0'.*subgraph that it carries is damaged"):
        tflite_exporter.convert(graph, allow_custom_ops=True)
