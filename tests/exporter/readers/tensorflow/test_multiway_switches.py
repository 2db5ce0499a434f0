import numpy as np
from google.protobuf import text_format

import tflite_exporter
from support import run
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef

FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'
THREE_WAYS = 'op: "_SwitchN" attr { key: "num_outs" value { i: 3 } }'
# As TensorFlow lowers a switch_case: a branch without inputs hangs on a pivot.
GRAPH = f"""
node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} }}
node {{ name: "i" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_INT32 }} }} }}
node {{ name: "data" {THREE_WAYS} input: ["x", "i"] }}
node {{ name: "index" {THREE_WAYS} input: ["i", "i"] }}
node {{ name: "pivot" op: "Identity" input: "index:1" }}
node {{ name: "square" op: "Square" input: "data" {FLOAT} }}
node {{ name: "seven" op: "Const" input: "^pivot" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
        attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT float_val: 7 }} }} }} }}
node {{ name: "negative" op: "Neg" input: "data:2" {FLOAT} }}
node {{ name: "y" op: "Merge" input: ["square", "seven", "negative"] {FLOAT} }}
"""


def test_each_index_takes_its_branch_and_any_other_the_last():
    graph_def = text_format.Parse(GRAPH, GraphDef())
    result = tflite_exporter.convert(graph_def, inputs=["x", "i"], outputs=["y"], shapes={"x": [], "i": []})
    results = [run(result.data, np.float32(3), np.int32(index))[0].item() for index in (0, 1, 2, 3, -1)]
    assert results == [9, 7, -3, -3, -3]
