"""Mutated files give a verified result or a ConverterError that blames the file. MUTATIONS sets the count."""

import os
from contextlib import contextmanager
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import TESTDATA
from support.onnx_files import CASE_NAMES, recorded_model
from support.saved_models import unpack
from tflite_exporter import ConverterError, convert, inspect, verify
from tflite_exporter.cli import main
from tflite_exporter.operators.onnx.table import all_operators
from tflite_exporter.schema.onnx.protos.model_pb2 import ModelProto
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import SavedModel

QUICK = settings(derandomize=True, deadline=None, max_examples=int(os.environ.get("MUTATIONS", "100")))
INDEX = st.integers(0, 2**20)


@contextmanager
def refusal_is_fine():
    try:
        yield
    except ConverterError as error:
        assert "please report" not in str(error)


@cache
def converted():
    return convert(TESTDATA / "digits.pb", verify=False).data


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@QUICK
@given(st.lists(st.tuples(INDEX, st.sampled_from([0, 1, 4, 127, 128, 255])), min_size=1, max_size=4), st.booleans())
def test_tflite_files(scratch, edits, run):
    data = bytearray(converted())
    # The tables come before the weights.
    for position, byte in edits:
        data[position % 2000] = byte
    path = scratch / "model.tflite"
    path.write_bytes(data)
    with refusal_is_fine():
        assert inspect(path).size == len(data)
        assert main(["inspect", str(path), "--text"]) in (0, 1)
        if run:
            assert verify(TESTDATA / "digits.pb", path).status != "skipped"


def garbled(text, other, choice):
    """A reference with one part wrong."""
    node, _, rest = text.partition(":")
    return [other, node, f"{node}:", f"^{text}", f"{node}:nothing:0", f"{text}:1", f"{text}9", f":{rest}", ""][choice]


@QUICK
@given(INDEX, INDEX, INDEX, st.integers(0, 8), st.sampled_from(["input", "result", "callee"]))
def test_function_references(scratch, first, second, third, choice, place):
    folder = unpack("control_flow", scratch)
    saved = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    functions = [f for f in saved.meta_graphs[0].graph_def.library.function if "_traced_" not in f.signature.name]
    nodes = [node for function in functions for node in function.node_def if node.input]
    node = nodes[first % len(nodes)]
    if place == "input":
        position = second % len(node.input)
        node.input[position] = garbled(node.input[position], nodes[third % len(nodes)].input[0], choice)
    elif place == "result":
        results = functions[first % len(functions)].ret
        key = sorted(results)[second % len(results)]
        results[key] = garbled(results[key], node.input[0], choice)
    else:
        callees = [n.attr[key].func for n in nodes for key in sorted(n.attr) if n.attr[key].HasField("func")]
        callees[second % len(callees)].name = functions[third % len(functions)].signature.name + "x" * (not choice)
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
    with refusal_is_fine():
        assert convert(folder).report.verification.status != "skipped"


ONNX_CASES = st.sampled_from(CASE_NAMES)
FEWER = settings(QUICK, max_examples=QUICK.max_examples // 2)


@FEWER
@given(ONNX_CASES, st.lists(st.tuples(INDEX, st.integers(0, 255)), min_size=1, max_size=3))
def test_onnx_bytes(name, edits):
    data = bytearray(recorded_model(name))
    for position, byte in edits:
        data[position % len(data)] = byte
    with refusal_is_fine():
        assert inspect(bytes(data), outputs=[ModelProto.FromString(recorded_model(name)).graph.output[0].name]).size


@FEWER
@given(
    ONNX_CASES, INDEX, INDEX, INDEX, st.sampled_from([-(2**63), -3, -1, 0, 1, 2, 5, 2**31, 2**62]), st.integers(0, 4)
)
def test_onnx_nodes(name, first, second, third, number, place):
    """One node gets another input, operator, attribute or constant."""
    model = ModelProto.FromString(recorded_model(name))
    graph = model.graph
    node = graph.node[first % len(graph.node)]
    weights = [weight for weight in graph.initializer if weight.name in node.input and weight.data_type == 7]
    if place == 0 and node.input:
        names = ["", *(item.name for item in (*graph.input, *graph.initializer))]
        node.input[second % len(node.input)] = names[third % len(names)]
    elif place == 1:
        other = all_operators()[third % len(all_operators())]
        node.op_type, node.domain = other.name, other.domain
        del node.attribute[:]
    elif place == 2 and weights:
        content = bytearray(weights[second % len(weights)].raw_data)
        memoryview(content).cast("q")[third % (len(content) // 8)] = number
        weights[second % len(weights)].raw_data = bytes(content)
    elif node.attribute:
        attribute = node.attribute[second % len(node.attribute)]
        attribute.i, attribute.f = number, number
        position = third % (len(attribute.ints) + 1)
        attribute.ints[:] = [*attribute.ints[:position], number, *attribute.ints[position + 1 :]]
    with refusal_is_fine():
        assert inspect(model, outputs=node.output[:1]).format == "onnx"
