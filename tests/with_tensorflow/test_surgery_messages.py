"""The public functions take TensorFlow's own messages."""

import numpy as np
import pytest

from tflite_exporter import fingerprint, mangling, transforms
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef

tf = pytest.importorskip("tensorflow")


@pytest.fixture
def graph_def():
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [2], name="x")
        factor = tf.identity(tf.constant([1.0, 2.0]) + 1.0)
        with tf.compat.v1.colocate_with(factor):
            tf.reduce_sum(x * factor, name="y")
    return graph.as_graph_def()


def test_tensorflow_runs_a_transformed_graph(graph_def):
    result = transforms.transform_graph(graph_def, "remove_nodes(op=Identity) fold_constants obfuscate_names")
    assert type(result) is type(graph_def) and len(result.node) == 5
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(result, name="")
        assert session.run("y:0", {"x:0": [10, 100]}) == 320


def test_hashes_do_not_depend_on_the_class(graph_def):
    ours = GraphDef.FromString(graph_def.SerializeToString())
    for graph in (ours, graph_def):
        fingerprint.canonicalize_graph(graph)
    assert fingerprint.hash_graph(graph_def) == fingerprint.hash_graph(ours)


def test_mangling():
    assert mangling.mangle_shape(tf.TensorShape([None]).as_proto()) == "tfshape$dim { size: -1 }"
    assert mangling.mangle_tensor(tf.make_tensor_proto(np.float32(2))).endswith("tensor_shape { } float_val: 2")
