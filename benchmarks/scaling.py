"""How conversion time grows with the number of nodes, and whether a model past 2 GiB converts."""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import run_process

from tflite_exporter.schema.ir import dtypes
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", metavar="PYTHON", help="also convert 2.5 GiB of weights, built by this TensorFlow")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "source"), Path(scratch, "model.tflite")
        convert = [sys.executable, "-m", "tflite_exporter", "convert", source, "-o", output]
        for build in (chain, fan):
            seconds = []
            for count in (10_000, 100_000):
                source.write_bytes(build(count).SerializeToString())
                seconds.append((run_process(convert) or sys.exit(f"{build.__name__} of {count} nodes fails")).seconds)
            print(f"{build.__name__}: {seconds[0]:.1f} s and {seconds[1]:.1f} s, {seconds[1] / seconds[0]:.1f} times")
        if arguments.large:
            source.unlink()
            run_process([arguments.large, "-c", LARGE_MODEL, source])
            for flags in (["--no-verify"], []):
                print("2.5 GiB", *flags, run_process(convert + flags), f"{output.stat().st_size} bytes")


if __name__ == "__main__":
    main()
