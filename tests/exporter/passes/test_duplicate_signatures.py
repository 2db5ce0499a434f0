import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from support import assert_same, noise, written
from tflite_exporter.operators.core.source_builder import SourceBuilder
from tflite_exporter.passes.duplicate_signatures import merge_duplicate_signatures
from tflite_exporter.passes.stages import lower_model
from tflite_exporter.readers.tflite.description import describe
from tflite_exporter.schema.ir.dtypes import FLOAT32
from tflite_exporter.schema.ir.graph import Graph, Value
from tflite_exporter.schema.ir.model import Model, Signature


def signature(key, scale=2.0, alpha=0.5, output="y"):
    graph = Graph(key, [Value(FLOAT32, (3,))])
    tf = SourceBuilder(graph).tf
    graph.outputs = [tf.Mul(tf.LeakyRelu(graph.inputs[0], alpha=alpha), scale)]
    return Signature(key, graph, ["x"], [output])


def test_duplicates_share_a_subgraph_and_both_keys_work():
    model = Model([signature("first"), signature("other", scale=3.0), signature("twin")])
    merge_duplicate_signatures(model)
    data = written(lower_model(model))
    subgraphs = {entry.key: entry.subgraph for entry in describe(data, "").signatures}
    assert subgraphs == {"first": 0, "other": 1, "twin": 0}
    interpreter, x = Interpreter(model_content=data), abs(noise(3))
    for key, scale in {"twin": 2, "other": 3, "first": 2}.items():
        assert_same(interpreter.get_signature_runner(key)(x=x)["y"], scale * x)


@pytest.mark.parametrize("change", [{"scale": 2.5}, {"alpha": 0.25}, {"output": "z"}])
def test_any_difference_keeps_them_apart(change):
    model = Model([signature("first"), signature("second", **change)])
    merge_duplicate_signatures(model)
    assert (len(model.signatures), model.aliases) == (2, {})


def test_the_sign_of_a_zero_keeps_them_apart():
    model = Model([signature("plus", scale=0.0), signature("minus", scale=-0.0)])
    merge_duplicate_signatures(model)
    runner = Interpreter(model_content=written(lower_model(model))).get_signature_runner("minus")
    assert np.signbit(runner(x=np.ones(3, np.float32))["y"]).all()
