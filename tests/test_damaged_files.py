"""Mutated files give a verified result or a ConverterError that blames the file. MUTATIONS sets the count."""

import os
from contextlib import contextmanager
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import TESTDATA
from support.saved_models import unpack
from tflite_exporter import ConverterError, convert, inspect, verify
from tflite_exporter.cli import main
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
