"""Prunes a Keras 2 model by magnitude, and compares its sparse files with those of TensorFlow's converter.

    python benchmarks/pruned.py MODEL.h5

Needs TensorFlow and tf_keras. Int8 is calibrated on noise, so only sizes and times mean something.
"""

import argparse
import statistics
import tempfile
import time

import numpy as np
import tensorflow as tf
import tf_keras
from ai_edge_litert.interpreter import Interpreter

import tflite_exporter

RUNS = 200


def prune(model, share):
    for layer in model.layers:
        if hasattr(layer, "kernel") and not isinstance(layer, tf_keras.layers.DepthwiseConv2D):
            kernel, *others = layer.get_weights()
            layer.set_weights([kernel * (np.abs(kernel) > np.quantile(np.abs(kernel), share)), *others])


def convert(lite, path, mode, sparse, samples):
    converter = lite.TFLiteConverter.from_saved_model(path)
    converter.optimizations = [lite.Optimize.EXPERIMENTAL_SPARSITY] if sparse else []
    converter.optimizations += [] if mode == "float" else [lite.Optimize.DEFAULT]
    if mode == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if mode == "int8":
        converter.representative_dataset = lambda: ([sample] for sample in samples)
    return converter.convert()


def latency(data, sample):
    interpreter = Interpreter(model_content=data, num_threads=1)
    try:
        interpreter.allocate_tensors()
    except RuntimeError:
        return "does not load"
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample)
    times = []
    for _ in range(RUNS):
        start = time.thread_time()
        interpreter.invoke()
        times.append(time.thread_time() - start)
    return f"{statistics.median(times) * 1e6:.0f} us"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--share", type=float, default=0.8, help="of each kernel that becomes zero")
    arguments = parser.parse_args()
    model = tf_keras.models.load_model(arguments.model, compile=False)
    prune(model, arguments.share)
    samples = np.random.default_rng(0).normal(size=(20, 1, *model.input_shape[1:])).astype(np.float32)
    ways = {
        "dense": (tflite_exporter.lite, False),
        "sparse": (tflite_exporter.lite, True),
        "TensorFlow": (tf.lite, True),
    }
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(model, folder)
        for mode in ("float", "float16", "dynamic", "int8"):
            for name, (lite, sparse) in ways.items():
                data = convert(lite, folder, mode, sparse, samples)
                print(f"{mode}, {name}: {len(data):,} bytes, {latency(data, samples[0])}")


if __name__ == "__main__":
    main()
