"""Writes testdata/everyday_models.zip: SavedModels that train, draw random numbers or need advice, with their calls.

Run it with TensorFlow and Keras 3 installed.
"""

import inspect
from unittest import mock

import keras
import numpy as np
import tensorflow as tf
from keras.src.backend.tensorflow import rnn
from make_saved_models import ONE, ROWS, TWO, record, save, weights, write_archive

SCALARS = {"lr": 0.1, "l1": 0.3, "l2": 0.2, "lr_power": -0.5, "epsilon": 0.01, "rho": 0.8, "momentum": 0.6}
SCALARS |= {"beta1": 0.7, "beta2": 0.9, "beta1_power": 0.49, "beta2_power": 0.81, "beta": 0.4, "alpha": 0.3}
SCALARS |= {"l2_shrinkage": 0.05, "logbase": 0.7, "sign_decay": 0.9, "global_step": 3}
SWITCHES = {"use_nesterov": True, "multiply_linear_by_lr": True, "update_slots": False}


def optimizer_steps(path):
    """Every dense step, also with its option switched, and the sparse steps that convert."""
    m, steps = tf.Module(), {}
    names = [name for name in dir(tf.raw_ops) if name.startswith(("ResourceApply", "ResourceSparseApply"))]
    for name in sorted(set(names) - {"ResourceSparseApplyAdagradDA"}):
        inputs = [key for key in inspect.signature(getattr(tf.raw_ops, name)).parameters if key != "name"]
        inputs = inputs[: inputs.index("use_locking")], inputs[inputs.index("use_locking") + 1 :]
        for switch in [None, *(inputs[1] if "Sparse" not in name else ())]:
            slots = [key for key in inputs[0] if key not in (*SCALARS, "grad", "delta", "indices")]
            variables = {key: tf.Variable(np.float32([0.3, 0.1, 0.2]) * 2**at) for at, key in enumerate(slots)}
            steps[f"{name}_{switch}".lower()] = (
                name,
                inputs[0],
                variables,
                {switch: SWITCHES[switch]} if switch else {},
            )
    m.all = [list(step[2].values()) for step in steps.values()]

    def run(x):
        rows = tf.unique(tf.cast(x[:2] > 0, tf.int32) * 2).y
        for name, inputs, variables, options in steps.values():
            grad = tf.gather(x, rows) if "Sparse" in name else x
            given = {**SCALARS, "grad": grad, "delta": x, "indices": rows} | {k: v.handle for k, v in variables.items()}
            getattr(tf.raw_ops, name)(**{key: given[key] for key in inputs}, **options)
        return {key: step[2]["var"].read_value() for key, step in steps.items()}

    calls = [("serving_default", {"x": x}) for x in (ONE, TWO, ONE)]
    return save(m, path, calls, serving_default=(run, tf.TensorSpec([3])))


def training(path):
    """A small network with a `train` and an `infer` signature."""
    m = tf.Module()
    m.conv, m.dense = tf.Variable(weights(2, 2, 2, 3)), tf.Variable(weights(3, 2))
    m.scale, m.offset, m.bias = tf.Variable(ONE), tf.Variable(TWO), tf.Variable([0.0, 0.1])

    def logits(x):
        y = tf.nn.conv2d(x, m.conv, 1, "SAME")
        y = tf.compat.v1.nn.fused_batch_norm(y, m.scale, m.offset)[0]
        y = tf.nn.max_pool3d(y[:, None], [1, 2, 2], [1, 1, 2], "VALID")[:, 0]
        y = tf.compat.v1.nn.fused_batch_norm(y, m.scale, m.offset, ONE, [1.0, 2, 3], is_training=False)[0]
        return tf.nn.bias_add(tf.reduce_mean(tf.nn.avg_pool2d(y, 2, 1, "SAME"), [1, 2]) @ m.dense, m.bias)

    def train(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits(tf.range(tf.shape(x)[0]) % 2, logits(x))
            )
        for variable, gradient in zip(m.variables, tape.gradient(loss, m.variables), strict=True):
            variable.assign_sub(0.1 * gradient)
        return {"loss": loss}

    images, batch = tf.TensorSpec([None, 4, 4, 2]), {"x": weights(3, 4, 4, 2).tolist()}
    calls = [("train", batch), ("train", {"x": weights(2, 4, 4, 2).tolist()}), ("infer", batch)]
    return save(m, path, calls, train=(train, images), infer=(lambda x: {"y": logits(x)}, images))


def _export(model, path):
    model.export(path, verbose=False)


def _recurrent_on_gpu(path, build):
    """Keras takes the path for a GPU. The recorded outputs are those of its loops on the CPU."""
    keras.utils.set_random_seed(1)
    x = keras.Input((None, 3), name="x")
    lstm = keras.layers.LSTM(2, return_sequences=True, bias_initializer="normal")(x)
    gru = keras.layers.GRU(4, return_sequences=True, bias_initializer="normal")
    both = keras.layers.Bidirectional(gru)(lstm, mask=keras.ops.any(x != 0, axis=-1))
    model = keras.Model(x, {"lstm": lstm, "gru": both})
    with (
        mock.patch.object(rnn, "_is_gpu_available", lambda: True),
        mock.patch.object(
            tf.sysconfig, "get_build_info", lambda: {"is_cuda_build": False, "is_rocm_build": False, build: True}
        ),
    ):
        _export(model, path)
    padded = weights(2, 4, 3)
    padded[0, 2:] = 0
    return [record("serve", {"x": x.tolist()}, model(x)) for x in (padded, weights(1, 3, 3))]


def cudnn(path):
    return _recurrent_on_gpu(path, "is_cuda_build")


def miopen(path):
    return _recurrent_on_gpu(path, "is_rocm_build")


def augmented(path):
    """In `serve` the layers are random, with seeds that advance from call to call. In `steady` they are not."""
    keras.utils.set_random_seed(2)
    x = keras.Input((4, 4, 1), name="x")
    y = keras.layers.RandomRotation(0.3, name="turn")(x)
    y = keras.layers.Dropout(0.5, name="thin")(keras.layers.Dense(2)(y))
    model, archive, images = keras.Model(x, {"y": y}), keras.export.ExportArchive(), tf.TensorSpec(x.shape, name="x")
    archive.track(model)
    archive.add_endpoint("serve", lambda x: model(x, training=True), [images])
    archive.add_endpoint("steady", lambda x: model(x, training=False), [images])
    archive.write_out(path, verbose=False)
    loaded = tf.saved_model.load(path)
    inputs = (weights(2, 4, 4, 1), weights(2, 4, 4, 1), weights(1, 4, 4, 1))
    calls = [record("serve", {"x": x.tolist()}, loaded.serve(x)) for x in inputs]
    return [*calls, record("steady", {"x": inputs[0].tolist()}, model(inputs[0], training=False))]


def generator(path):
    """The low half of its counter overflows in the first call."""
    m = tf.Module()
    m.random = tf.random.Generator.from_state([-300, 7, 11], "philox")
    calls = [("serving_default", {"x": x}) for x in ([ONE], [ONE, TWO])]
    return save(m, path, calls, serving_default=(lambda x: {"y": x + m.random.normal(tf.shape(x))}, ROWS))


def text_model():
    keras.utils.set_random_seed(3)
    words = keras.layers.TextVectorization(vocabulary=["a", "b"], output_sequence_length=3, name="words")
    layers = [keras.layers.Embedding(4, 2, name="embed"), keras.layers.Flatten(), keras.layers.Dense(2, name="out")]
    return keras.Sequential([keras.Input((), dtype="string", name="text"), words, *layers], name="net")


def text(path):
    """The call is that of the part after TextVectorization. The folder also has the model as Keras files."""
    model = text_model()
    _export(model, path)
    model.save(f"{path}/sequential.keras")
    keras.Model(model.inputs[0], model.outputs[0]).save(f"{path}/functional.keras")
    sentences = tf.constant(["b a zebra", "a"])
    return [record("serve", {"ids": model.get_layer("words")(sentences).numpy().tolist()}, {"y": model(sentences)})]


def decoder(path):
    """`serving_default` ends in a beam search, and `logits` gives what goes into that."""
    m = tf.Module()
    m.kernel = tf.Variable(weights(3, 4))

    @tf.function
    def layer(x):
        return tf.tanh(x @ m.kernel)[:, None]

    def decode(x):
        logits = layer(x) + layer(2 * x)
        (best,), _ = tf.nn.ctc_beam_search_decoder(logits, tf.shape(x)[:1])
        return {"labels": tf.sparse.to_dense(best), "total": tf.reduce_sum(x)}

    signatures = {"serving_default": (decode, ROWS), "logits": (lambda x: {"y": layer(x) + layer(2 * x)}, ROWS)}
    return save(m, path, [("logits", {"x": [ONE, TWO]})], **signatures)


if __name__ == "__main__":
    write_archive(
        "everyday_models.zip", [optimizer_steps, training, cudnn, miopen, augmented, generator, text, decoder]
    )
