"""TensorFlow's converter as a whole process: tensorflow_convert.py MODEL OUTPUT [INPUTS OUTPUTS]."""

import sys
from pathlib import Path

import tensorflow as tf


def main(model, output, inputs="", outputs=""):
    if model.endswith((".keras", ".h5")):
        import keras

        converter = tf.lite.TFLiteConverter.from_keras_model(keras.models.load_model(model, compile=False))
    elif Path(model).is_dir():
        converter = tf.lite.TFLiteConverter.from_saved_model(model, signature_keys=["serving_default"])
    else:
        converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(model, inputs.split(","), outputs.split(","))
    Path(output).write_bytes(converter.convert())


if __name__ == "__main__":
    main(*sys.argv[1:])
