import re
from collections.abc import Sequence

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Net, noise
from tflite_exporter import ConverterError
from tflite_exporter.transforms import register_transform, registry, transform_graph
from tflite_exporter.transforms.grammar import parse_transforms

VALID = [
    'strip_unused_nodes(type=float, shape="1,-1") remove_nodes(op=Identity op=Relu, max_inputs=2) fold_constants',
    "rename_node(old_node_name=r, new_node_name=s) round_weights(num_steps=4) quantize_weights(minimum_size=2)",
    'fuse_remote_graph(remote_fused_graph_executor_name=e, remote_fused_graph_node_name=f, fused_nodes="r,y", '
    'input_types=float, input_shapes="1,2") insert_logging(first_n=3)',
    'fuse_remote_graph(remote_fused_graph_executor_name=e, remote_fused_graph_node_name=f, border_inputs="x:0", '
    'border_outputs="r:0")',
]


def small_graph():
    net = Net()
    net.op("Mul", net.op("Relu", net.input(noise(1, 2), name="x"), name="r"), [1.0, 2.0], name="y")
    return net.graph_def


def test_calls_and_arguments():
    calls = parse_transforms('\r\n a b() c(,x=-1.5/y  x="p, \\"q\\"",y="")d ')
    assert [(call.name, [argument[:2] for argument in call.arguments]) for call in calls] == [
        ("a", []),
        ("b", []),
        ("c", [("x", "-1.5/y"), ("x", 'p, \\"q\\"'), ("y", "")]),
        ("d", []),
    ]
    assert transform_graph(small_graph(), " ") == small_graph()


@pytest.mark.parametrize(
    ("before", "after", "problem"),
    [
        ("a", ", b", "only white space"),
        ("a ", "(x=1)", "name of a transform"),
        ("a(x=1 ", ")", "name of an argument"),
        ("a(x=1,", ")", "name of an argument"),
        ("a(x=b", ":0)", "double quotes"),
        ("a(x", " =1)", "expected '='"),
        ("a(x=", "'b')", "expected a value"),
        ("a(x=", '"b\\")', "quote is never closed"),
        ("a", "(x=1", "never closed"),
        ("", "fold_constant", "Did you mean 'fold_constants'"),
        ("remove_device ", "quantize_nodes(ignore_errors=true)", "'quantize_nodes' is not offered"),
        ("round_weights(ignore_errors=true, ", "num_step=2)", "Did you mean 'num_steps'"),
        ("round_weights(", "num_steps=2.5)", "whole number"),
        ("round_weights(num_steps=2 ", "num_steps=2)", "only one"),
        ("set_device(device=a, ", "if_default=True)", "true or false"),
        ("remove_device(", "ignore_errors=1)", "true or false"),
        ("", "remove_nodes", "needs the argument op"),
    ],
)
def test_errors_point_at_the_place(before, after, problem):
    with pytest.raises(ConverterError, match=f"character {len(before) + 1}: .*{re.escape(problem)}") as caught:
        transform_graph(small_graph(), before + after)
    assert str(caught.value).splitlines()[1:] == [f"  {before}{after}", f"  {' ' * len(before)}^"]


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.sampled_from(VALID), st.integers(0, 400), st.integers(0, 3), st.text('(),="\\ :^-019xry\né', max_size=2))
def test_a_mutated_string_works_or_is_refused(text, position, length, inserted):
    position %= len(text)
    try:
        result = transform_graph(small_graph(), text[:position] + inserted + text[position + length :])
    except ConverterError as error:
        assert "internal error" not in str(error) and "Error:" not in str(error)
    else:
        assert {"x", "y"} <= {node.name for node in result.node}


def test_a_users_transform_gets_typed_arguments_and_may_fail(monkeypatch):
    monkeypatch.setattr(registry, "_transforms", dict(registry._transforms))

    @register_transform
    def shorten(graph, context, *, drop: Sequence[int], device: str = "cpu"):
        for position in drop:
            del graph.node[position]
        graph.node[0].device = device + context.outputs[0]

    assert [node.device for node in transform_graph(small_graph(), "shorten(drop=3, drop=2)").node] == ["cpuy", ""]
    with pytest.raises(ConverterError, match="shorten: node 'r' reads 'x', which is not in the graph"):
        transform_graph(small_graph(), "shorten(drop=0)")
    for failing in ("shorten(drop=0, ignore_errors=TRUE)", "shorten(ignore_errors=true)"):
        with pytest.warns(UserWarning, match="shorten is skipped"):
            assert transform_graph(small_graph(), failing) == small_graph()
    with pytest.raises(ConverterError, match="registered already"):
        register_transform(shorten)
