"""How conversion time grows with the number of nodes, and whether a model past 2 GiB converts."""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from measure import run_process

from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.onnx.protos.model_pb2 import ModelProto
from tflite_exporter.schema.tensorflow.attributes import encode_attrs
from tflite_exporter.schema.tensorflow.protos.graph_pb2 import GraphDef
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

LARGE_MODEL = """
import sys, tensorflow as tf
module = tf.Module()
module.weights = [tf.Variable(tf.random.normal((8192, 8192), stddev=0.011, seed=seed)) for seed in range(10)]
def serve(x):
    for weights in module.weights:
        x = tf.tanh(x @ weights)
    return {"y": x}
tf.saved_model.save(module, sys.argv[1], tf.function(serve, [tf.TensorSpec((1, 8192), tf.float32, "x")]))
"""


def start():
    graph = GraphDef()
    graph.node.add(name="n0", op="Placeholder", attr=encode_attrs({"dtype": dtypes.FLOAT32, "shape": ShapeAttr((4,))}))
    return graph


def chain(count):
    graph = start()
    for index in range(1, count):
        op, inputs = ("AddV2", [f"n{index - 1}", "n0"]) if index % 2 else ("Tanh", [f"n{index - 1}"])
        graph.node.add(name=f"n{index}", op=op, input=inputs)
    return graph


def fan(count):
    graph = start()
    for index in range(1, count - 1):
        graph.node.add(name=f"n{index}", op="LeakyRelu", input=["n0"], attr=encode_attrs({"alpha": index / count}))
    graph.node.add(name="y", op="Pack", input=[f"n{index}" for index in range(1, count - 1)])
    return graph


def onnx_start():
    model = ModelProto(ir_version=8, opset_import=[{"version": 17}])
    vector = {"tensor_type": {"elem_type": 1, "shape": {"dim": [{"dim_value": 4}]}}}
    model.graph.input.add(name="n0", type=vector)
    return model


def onnx_chain(count):
    model = onnx_start()
    for index in range(1, count):
        op, inputs = ("Add", [f"n{index - 1}", "n0"]) if index % 2 else ("Tanh", [f"n{index - 1}"])
        model.graph.node.add(op_type=op, input=inputs, output=[f"n{index}"])
    model.graph.output.add(name=f"n{count - 1}", type={"tensor_type": {"elem_type": 1}})
    return model


def onnx_fan(count):
    model = onnx_start()
    for index in range(1, count - 1):
        alpha = {"name": "alpha", "type": 1, "f": index / count}
        model.graph.node.add(op_type="LeakyRelu", input=["n0"], output=[f"n{index}"], attribute=[alpha])
    parts, axis = [f"n{index}" for index in range(1, count - 1)], {"name": "axis", "type": 2, "i": 0}
    model.graph.node.add(op_type="Concat", input=parts, output=["y"], attribute=[axis])
    model.graph.output.add(name="y", type={"tensor_type": {"elem_type": 1}})
    return model


def own_memory(command):
    """The peak of what all of a command's processes hold, in GB, without mapped files, which the system can evict."""
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            sizes = [member.memory_info() for member in (process, *process.children(recursive=True))]
            peak = max(peak, sum(size.rss - size.shared for size in sizes))
        time.sleep(0.02)
    return peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", metavar="PYTHON", help="also convert 2.5 GiB of weights, built by this TensorFlow")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "source"), Path(scratch, "model.tflite")
        convert = [sys.executable, "-m", "tflite_exporter", "convert", source, "-o", output]
        for build in (chain, fan, onnx_chain, onnx_fan):
            seconds = []
            for count in (10_000, 100_000):
                source.write_bytes(build(count).SerializeToString())
                seconds.append((run_process(convert) or sys.exit(f"{build.__name__} of {count} nodes fails")).seconds)
            print(f"{build.__name__}: {seconds[0]:.1f} s and {seconds[1]:.1f} s, {seconds[1] / seconds[0]:.1f} times")
        if arguments.large:
            source.unlink()
            run_process([arguments.large, "-c", LARGE_MODEL, source])
            for flags in (["--no-verify"], []):
                print("2.5 GiB", *flags, run_process(convert + flags, output=output), f"{output.stat().st_size} bytes")
                print(f"without mapped files, on Linux: {own_memory(convert + flags):.2f} GB")


if __name__ == "__main__":
    main()
