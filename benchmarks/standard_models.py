"""Build a few standard networks with random weights, in every source format: standard_models.py FOLDER."""

import sys
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def main(folder):
    for name in ("MobileNetV2", "EfficientNetB0", "ResNet50"):
        keras.utils.set_random_seed(0)
        model = getattr(keras.applications, name)(weights=None)
        model.save(folder / f"{name}.keras")
        model.export(folder / name, verbose=False)
        traced = tf.function(model).get_concrete_function(tf.TensorSpec((1, 224, 224, 3), tf.float32, "x"))
        graph_def = convert_variables_to_constants_v2(traced).graph.as_graph_def()
        (folder / f"{name}.pb").write_bytes(graph_def.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
