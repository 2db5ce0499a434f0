"""Graphs with conditionals, loops and lists, against TensorFlow's recorded outputs."""

from functools import cache

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tflite_exporter
from support import TESTDATA, assert_same, operator_counts
from tflite_exporter.base.selection import Selection
from tflite_exporter.graph.evaluate import Evaluator
from tflite_exporter.readers.tensorflow.frozen import read_frozen
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef

with np.load(TESTDATA / "control_flow" / "recorded.npz") as file:
    RECORDED = dict(file)
NAMES = [key.removesuffix(".graph") for key in RECORDED if key.endswith(".graph")]


def tensors(name, run, letter):
    return {key.rpartition(".")[2]: x for key, x in RECORDED.items() if key.startswith(f"{name}.{run}.{letter}")}


def runs(name):
    return [(tensors(name, run, "x"), tensors(name, run, "y")) for run in range(9) if tensors(name, run, "x")]


def source(name):
    inputs, outputs = runs(name)[0]
    return GraphDef.FromString(RECORDED[f"{name}.graph"].tobytes()), {"inputs": list(inputs), "outputs": list(outputs)}


@cache
def converted(name):
    graph_def, names = source(name)
    return tflite_exporter.convert(graph_def, **names, verify=False)


@pytest.mark.parametrize("name", NAMES)
def test_evaluator_agrees_with_tensorflow(name):
    graph_def, names = source(name)
    graph = read_frozen(graph_def, Selection(**names)).signatures[0].graph
    for inputs, outputs in runs(name):
        for got, expected in zip(Evaluator().run(graph, list(inputs.values())), outputs.values(), strict=True):
            assert_same(got, expected)


@pytest.mark.parametrize("resolver", [OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES])
@pytest.mark.parametrize("name", NAMES)
def test_one_interpreter_agrees_with_tensorflow_at_every_size(name, resolver):
    interpreter = Interpreter(model_content=converted(name).data, experimental_op_resolver_type=resolver)
    runner = interpreter.get_signature_runner()
    for inputs, outputs in runs(name) * 2:
        results = runner(**inputs)
        for key, expected in outputs.items():
            assert_same(results[key], expected)


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("name", ["cond_with_weights", "loop_nested", "recurrent"])
def test_weights_are_constants_inside_subgraphs(name, version):
    assert operator_counts(converted(f"{name}-{version}"))["FULLY_CONNECTED"] == 1


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_conditional_that_only_asserts_disappears(version):
    assert operator_counts(converted(f"cond_with_assert-{version}")) == {"ADD": 1}


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_the_results_of_one_cond_share_one_if(version):
    assert operator_counts(converted(f"cond_results_are_inputs_constants_and_twins-{version}"))["IF"] == 1


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("name", ["recurrent", "recurrent_with_given_state"])
def test_a_recurrent_loop_of_unknown_batch_does_not_track_element_shapes(name, version):
    assert "MAXIMUM" not in operator_counts(converted(f"{name}-{version}"))
