import importlib.util

import numpy as np
import pytest

from support import assert_same, noise, operator_counts, run
from support.onnx_files import declare, model, node, recorded_model, recorded_runs, weight
from tflite_exporter import ConverterError, convert, inspect, verify
from tflite_exporter.base.selection import Selection
from tflite_exporter.operators.onnx import activations
from tflite_exporter.readers.formats import open_source, read_model
from tflite_exporter.schema.ir.dtypes import INT64
from tflite_exporter.schema.onnx.protos.model_pb2 import FunctionProto

needs_onnxruntime = pytest.mark.skipif(not importlib.util.find_spec("onnxruntime"), reason="needs onnxruntime")


def read(proto, **selection):
    return read_model(open_source(proto), Selection(**selection))


def chain():
    """The nodes are out of order, two share a name and one has none. The weight is an input too, as in old files."""
    nodes = [node("Mul", "sum w", "y", "same"), node("LeakyRelu", "b", "leaky"), node("Add", "leaky a", "sum", "same")]
    inputs = {"b": ["n", 3], "unread": [1], "a": ["n", 3], "w": [3]}
    return model(nodes, inputs, "y a", [weight("w", np.float32([1, 2, 3]))])


def test_ends_keep_their_names_and_order():
    result = convert(chain())
    (signature,) = result.report.signatures
    assert [(info.name, info.shape) for info in signature.inputs] == [
        ("b", (None, 3)),
        ("unread", (1,)),
        ("a", (None, 3)),
    ]
    assert [info.name for info in signature.outputs] == ["y", "a"]
    assert result.report.verification.status == "passed"
    assert_same(run(result.data, [[-100.0, 1, 2]], [0.0], [[0.0, 1, 1]])[0], [[-1, 4, 9]])


def test_nodes_get_distinct_names_and_are_counted_as_onnx_has_them():
    assert [each.name for each in read(chain()).nodes()] == ["leaky", "same", "same_1"]
    assert inspect(chain()).source_operators == {"Add": 1, "LeakyRelu": 1, "Mul": 1}


@pytest.mark.parametrize(("name", "shared"), [("n", True), ("?", False), ("", False)])
def test_sizes_with_one_name_are_equal(name, shared):
    proto = model([node("Add", "a b", "y")], {"a": [name], "b": [name]})
    first, second = (value.shape for _, value in read(proto).inputs())
    assert (first == second) is shared
    assert (dict(read(proto, shapes={"a": [5]}).inputs())["b"].shape == (5,)) is shared


def test_a_shape_replaces_a_fixed_one_before_it_is_relied_on():
    proto = model([node("Flatten", "x", "y")], {"x": [1, 2, 3]})
    result = convert(proto, shapes={"x": [None, 4, 3]})
    assert run(result.data, noise(2, 4, 3))[0].shape == (2, 12)


def test_cutting_and_setting():
    part = convert(chain(), inputs=["leaky", "a"], outputs=["sum"])
    assert operator_counts(part) == {"ADD": 1}
    assert verify(chain(), part.data).status == "passed"
    assert [name for name, _ in read(chain(), outputs=["leaky"]).inputs()] == ["b"]
    fixed = convert(chain(), outputs=["y"], values={"a": [[0, 0, 0]], "w": 2}, verify=False)
    assert_same(run(fixed.data, [[1.0, 2, 3]])[0], [[2, 4, 6]])
    with pytest.raises(ConverterError, match="need the input 'a'; add it to --inputs"):
        read(chain(), inputs=["leaky"])
    with pytest.raises(ConverterError, match=r"no tensor 'leeky'\. Did you mean 'leaky'"):
        read(chain(), outputs=["leeky"])


def test_one_error_lists_the_causes_and_not_their_consequences():
    nodes = [
        node("Mystery", "x", "a", domain="mine"),
        node("Flatten", "a", "b"),
        node("StringSplit", "b", "c"),
        node("Relu", "x", "d", leak=0.5),
        node("Concat", "c d", "y", axis=0),
    ]
    with pytest.raises(ConverterError) as error:
        convert(model(nodes, {"x": [2]}), allow_custom_ops=True, allow_flex_ops=True)
    assert [line.split()[0] for line in str(error.value).splitlines()[1:]] == ["Mystery", "Relu", "StringSplit"]
    assert "its attribute 'leak' is not known" in str(error.value)


def test_a_custom_operator_is_written_only_on_request():
    proto = model([node("Mystery", "x", "a", domain="mine", level=3), node("Relu", "a", "y")], {"x": [2]})
    declare(proto.graph.value_info, "a", [2])
    with pytest.raises(ConverterError, match=r"Mystery.*domain 'mine'.*--allow-custom-ops"):
        convert(proto)
    assert operator_counts(convert(proto, allow_custom_ops=True)) == {"Mystery": 1, "RELU": 1}


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Relu", "y", "a"), node("Relu", "a", "y")], "depends on itself"),
        ([node("Relu", "x", "y"), node("Neg", "x", "y")], "two nodes compute"),
        ([node("Relu", "z", "y")], "'z' is not an input"),
        ([node("Add", "x", "y")], "input 1 is missing"),
        ([node("Flatten", "x", "y", axis=1.0)], "axis is of the wrong kind"),
        ([node("Concat", "x x", "y")], "axis is missing"),
        ([node("Softmax", "x", "y", axis=4)], r"node 'y' \(Softmax\): axis 4 is out of range"),
    ],
)
def test_invalid_graphs(nodes, message):
    with pytest.raises(ConverterError, match=message):
        read(model(nodes, {"x": [2]}))


@pytest.mark.parametrize(("calls", "message"), [(1, "nested more than"), (2, "past the limit")])
def test_functions_that_never_end(calls, message):
    proto = model([node("F", "x", "y", domain="local")], {"x": [2]})
    body = [node("F", f"t{index}", f"t{index + 1}", domain="local") for index in range(calls)]
    proto.functions.append(FunctionProto(name="F", domain="local", input=["t0"], output=[f"t{calls}"], node=body))
    with pytest.raises(ConverterError, match=message):
        read(proto)


def test_a_branch_that_was_dropped_fails_instead_of_giving_another_answer():
    data = convert(recorded_model("squeezed_if_one"), verify=False).data
    with pytest.raises(RuntimeError, match="out of bounds"):
        run(data, noise(2, 3, 10))


def test_float64_is_computed_in_float32_with_a_warning():
    nodes = [node("Cast", "x", "wide", to=11), node("Exp", "wide", "y")]
    (warning,) = read(model(nodes, {"x": [2]})).warnings
    assert "computes in float32" in warning


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
def test_a_normalization_in_float64_warns_too(op):
    nodes = [node("Cast", "x", "wide", to=11), node(op, "wide scale", "y")]
    (warning,) = read(model(nodes, {"x": [2]}, weights=[weight("scale", np.ones(2))])).warnings
    assert "computes in float32" in warning


@pytest.mark.parametrize(
    ("nodes", "x", "expected"),
    [
        ([node("Cast", "x", "wide", to=11), node("Cast", "wide", "y", to=7)], [2**24 + 1, -3], [2**24 + 1, -3]),
        ([node("Pow", "x two", "y")], [4097, -3], [4097**2, 9]),
        ([node("Pow", "x half", "y")], [49, 10], [7, 3]),
    ],
    ids=["cast through float64", "whole exponent", "fractional exponent"],
)
def test_integers_are_not_rounded_to_float32(nodes, x, expected):
    proto = model(nodes, {}, outputs="", weights=[weight("two", np.float32(2)), weight("half", np.float32(0.5))])
    declare(proto.graph.input, "x", [2], INT64)
    declare(proto.graph.output, "y", [2], INT64)
    assert run(convert(proto, verify=False).data, np.int64(x))[0].tolist() == expected


def test_a_qdq_model_becomes_an_integer_one_with_its_scales():
    result = convert(recorded_model("qdq_network"), quantize="int8", io_type="int8")
    assert not {"QUANTIZE", "DEQUANTIZE"} & set(operator_counts(result))
    (source,), (output,) = result.report.signatures[0].inputs, result.report.signatures[0].outputs
    assert (source.scale, source.zero_point) == (np.float32(0.0171), 131 - 128)
    assert (output.scale, output.zero_point) == (np.float32(0.0419), 5)
    arrays = recorded_runs("qdq_network")[0]
    (got,) = run(result.data, np.int8(np.rint(arrays["x0"] / source.scale) + source.zero_point))
    assert np.abs(got - 5.0 - arrays[output.name] / output.scale).max() < 1.01


@needs_onnxruntime
@pytest.mark.parametrize("outputs", [None, ["leaky"]])
def test_onnxruntime_sees_a_mistake_of_the_reader(monkeypatch, outputs):
    monkeypatch.setitem(activations.leaky_relu.__kwdefaults__, "alpha", 0.2)
    with pytest.raises(ConverterError, match="onnxruntime"):
        convert(chain(), outputs=outputs)


@needs_onnxruntime
def test_onnxruntime_does_not_saturate_on_int8_weights():
    weights = [weight("w", np.full((64, 4), 127, np.int8)), weight("scale", np.array(0.01, np.float32))]
    proto = model(
        [node("DynamicQuantizeMatMul", "x w scale", "y", domain="com.microsoft")], {"x": [2, 64]}, "y", weights
    )
    proto.opset_import.add(domain="com.microsoft", version=1)
    verification = convert(proto).report.verification
    assert verification.status == "passed" and "onnxruntime" in str(verification)


def test_without_onnxruntime_the_summary_says_how_to_get_it(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "onnxruntime" else find(name))
    assert "pip install onnxruntime" in str(convert(chain()).report.verification)
