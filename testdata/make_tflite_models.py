"""Writes tflite_models.zip: small files from TensorFlow's own converter, one of each kind. Needs tf_keras too."""

import os
import tempfile
import zipfile
from pathlib import Path

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

RNG = np.random.default_rng(0)
MATRIX = RNG.standard_normal((3, 3), np.float32)
FILTERS = RNG.standard_normal((3, 3, 3, 4), np.float32)
OPS, OPTIMIZE = tf.lite.OpsSet, tf.lite.Optimize


def convert(converter, types=(), ops=(OPS.TFLITE_BUILTINS,), **settings):
    converter.target_spec.supported_types, converter.target_spec.supported_ops = list(types), list(ops)
    for name, setting in settings.items():
        setattr(converter, name, setting)
    return converter.convert()


def from_keras(model, **settings):
    return convert(tf.lite.TFLiteConverter.from_keras_model(model), **settings)


def from_function(function, *specs, **settings):
    concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
    return convert(tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module()), **settings)


def calibrated(*shape):
    samples = [[sample] for sample in RNG.standard_normal((20, *shape), np.float32)]
    return {"optimizations": [OPTIMIZE.DEFAULT], "representative_dataset": lambda: samples}


def classifiers():
    """The reshape and the dense layer after it compute their shapes from the unknown batch."""
    model = keras.Sequential(
        [
            keras.Input((8, 8, 3), name="image"),
            layers.Conv2D(8, 3, activation="relu", name="first"),
            layers.Conv2D(16, 3, activation="relu", name="second"),
            layers.GlobalAveragePooling2D(),
            layers.Reshape((2, 8)),
            layers.Dense(8),
            layers.Flatten(),
            layers.Dense(64, activation="tanh", name="hidden"),
            layers.Dense(4, activation="softmax", name="scores"),
        ]
    )
    integers = calibrated(1, 8, 8, 3)
    int16 = [OPS.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8]
    yield "float", from_keras(model)
    yield "dynamic", from_keras(model, optimizations=[OPTIMIZE.DEFAULT])
    yield "float16", from_keras(model, types=[tf.float16], optimizations=[OPTIMIZE.DEFAULT])
    yield "int8", from_keras(model, **integers)
    yield "int8_ends", from_keras(model, inference_input_type=tf.uint8, inference_output_type=tf.int8, **integers)
    yield "int16x8", from_keras(model, ops=int16, **integers)
    yield "outside", from_keras(model, _experimental_use_buffer_offset=True)


def static_models():
    image = keras.Input((8, 8, 3), batch_size=1, name="image")
    pooled = [image, layers.Conv2D(8, 3, activation="relu"), layers.MaxPool2D(), layers.GlobalAveragePooling2D()]
    yield "static", from_keras(keras.Sequential([*pooled, layers.Dense(4, name="scores")]))
    model = keras.Sequential(
        [keras.Input((4, 4, 32), batch_size=1), layers.Conv2D(64, 1), layers.GlobalAveragePooling2D(), layers.Dense(32)]
    )
    for layer in (model.layers[0], model.layers[2]):
        kernel, bias = layer.get_weights()
        blocks = RNG.random((kernel.shape[-2] // 16, kernel.shape[-1])) < 0.2
        layer.set_weights([kernel * np.repeat(blocks, 16, axis=0), bias])
    sparse = [OPTIMIZE.EXPERIMENTAL_SPARSITY]
    yield "sparse", from_keras(model, optimizations=sparse)
    yield "sparse_dynamic", from_keras(model, optimizations=[*sparse, OPTIMIZE.DEFAULT])
    yield "sparse_float16", from_keras(model, types=[tf.float16], optimizations=[*sparse, OPTIMIZE.DEFAULT])


def sequence_models():
    lstm = keras.Sequential([keras.Input((5, 4), batch_size=1, name="steps"), layers.LSTM(6), layers.Dense(3)])
    yield "lstm", from_keras(lstm)
    yield "lstm_int8", from_keras(lstm, **calibrated(1, 5, 4))
    yield "gru", from_keras(keras.Sequential([keras.Input((5, 4), batch_size=1, name="steps"), layers.GRU(6)]))
    ids = keras.Input((6,), dtype="int32", name="ids")
    words = keras.Sequential([ids, layers.Embedding(200, 16), layers.GlobalAveragePooling1D(), layers.Dense(3)])
    yield "embedding", from_keras(words, optimizations=[OPTIMIZE.DEFAULT])


def two_signatures():
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0, 3.0])
    add = tf.function(lambda x: {"total": module.total.assign_add(x) * 1.5}, autograph=False)
    scale = tf.function(lambda x, gain: {"y": x @ MATRIX * module.total * gain}, autograph=False)
    signatures = {
        "add": add.get_concrete_function(tf.TensorSpec([3], name="x")),
        "scale": scale.get_concrete_function(tf.TensorSpec([None, 3], name="x"), tf.TensorSpec([], name="gain")),
    }
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, signatures)
        yield "variables", convert(tf.lite.TFLiteConverter.from_saved_model(folder, list(signatures)))


def control_flow(x, up):
    _, x = tf.while_loop(lambda step, x: step < 3, lambda step, x: (step + 1, tf.tanh(x @ MATRIX)), (0, x))
    return tf.cond(up, lambda: tf.sin(x) + 1, lambda: tf.cos(x) * 2)


def channels_first(x):
    return tf.transpose(tf.nn.conv2d(tf.transpose(x * 2 + 1, [0, 2, 3, 1]), FILTERS, 1, "SAME"), [0, 3, 1, 2])


def sized_by_data(x):
    return tf.shape(tf.where(x > 0))[0], tf.reshape(x, [tf.shape(x)[0] * 3])


def functions():
    rows, four_rows = tf.TensorSpec([None, 3], name="x"), tf.TensorSpec([4, 3], name="x")
    flex = [OPS.TFLITE_BUILTINS, OPS.SELECT_TF_OPS]
    yield "control_flow", from_function(control_flow, rows, tf.TensorSpec([], tf.bool, name="up"))
    yield "channels_first", from_function(channels_first, tf.TensorSpec([1, 3, 6, 5], name="x"))
    yield "sized_by_data", from_function(sized_by_data, rows)
    yield "flex", from_function(lambda x: tf.math.erf(x @ MATRIX) + 1, four_rows, ops=flex)
    yield "custom", from_function(lambda x: tf.math.erf(x @ MATRIX) + 1, four_rows, allow_custom_ops=True)
    yield "segment_sum", from_function(lambda x: tf.math.segment_sum(x @ MATRIX, [0, 0, 1, 1]), four_rows)
    yield "random", from_function(lambda x: (x * 2, x + tf.random.uniform([3])), four_rows)
    yield "given_order", from_function(tf.transpose, four_rows, tf.TensorSpec([2], tf.int32, name="order"))


def main():
    keras.utils.set_random_seed(0)
    # Without a global seed, a random operator has none.
    tf.random.set_seed(None)
    with zipfile.ZipFile(Path(__file__).with_name("tflite_models.zip"), "w") as archive:
        for models in (classifiers, static_models, sequence_models, two_signatures, functions):
            for name, data in models():
                archive.writestr(zipfile.ZipInfo(f"{name}.tflite"), data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
