"""The live object, and with `against_framework` the installed framework, see the mistakes of our readers."""

import numpy as np
import pytest

from support import TESTDATA, assert_same, noise, run
from support.saved_models import unpack
from tflite_exporter import ConverterError, convert, lite, register_keras_layer, verify
from tflite_exporter.readers.keras import custom

tf = pytest.importorskip("tensorflow")
GENERATIONS = [pytest.importorskip("keras"), pytest.importorskip("tf_keras")]
each_keras = pytest.mark.parametrize("keras", GENERATIONS, ids=["keras3", "keras2"])


@pytest.fixture(autouse=True)
def no_registered_layers(monkeypatch):
    monkeypatch.setattr(custom, "_registered", {})


def assert_vouched(verification, name):
    assert (verification.status, verification.reader_unchecked) == ("passed", "")
    assert any(name in reference for reference in verification.references)


@each_keras
def test_a_live_model_is_compared_with_itself(keras):
    inputs = {"z": keras.Input([3], name="first"), "a": keras.Input([2], name="second")}
    model = keras.Model(inputs, {"y": keras.layers.Dense(2)(inputs["z"]), "b": keras.layers.Dense(2)(inputs["a"])})
    converter = lite.TFLiteConverter.from_keras_model(model)
    converter.convert()
    assert_vouched(converter.report.verification, "the Keras model itself")


@each_keras
def test_a_misread_layer_fails_against_the_live_model(keras):
    class Twice(keras.layers.Layer):
        def call(self, x):
            return x * 2

    register_keras_layer("Twice", lambda tf, inputs, weights, config: tf.Mul(inputs[0], 3.0))
    with pytest.raises(ConverterError, match=r"against the Keras model itself failed.*misread"):
        convert(keras.Sequential([keras.Input([3]), Twice()]))


@each_keras
def test_a_model_is_traced_for_inference(keras):
    class Block(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.norm = keras.layers.BatchNormalization()

        def call(self, x, training=True):
            return self.norm(x, training=training)

    layers = [keras.layers.RandomFlip(), keras.layers.Lambda(lambda x: x + 5), Block()]
    model, x = keras.Sequential([keras.Input([2, 2, 3]), *layers]), noise(4, 2, 2, 3)
    result = convert(model)
    assert_vouched(result.report.verification, "the Keras model itself")
    assert_same(run(result.data, x)[0], (x + 5) / np.sqrt(1.001))


@each_keras
def test_a_subclassed_model_is_traced_as_it_was_called(keras):
    class Difference(keras.Model):
        def call(self, pair):
            return pair["b"] - 2 * pair["a"]

    model, a, b = Difference(), noise(2, 3), noise(2, 3, seed=1)
    with pytest.raises(ConverterError, match="call the model once"):
        convert(model)
    model({"b": tf.constant(b), "a": tf.constant(a)})
    result = convert(model)
    assert_vouched(result.report.verification, "the Keras model itself")
    assert_same(run(result.data, a, b)[0], b - 2 * a)


@each_keras
@pytest.mark.parametrize("traced", [False, True])
def test_a_stateful_model_starts_at_zero_and_keeps_the_users_state(keras, traced):
    cell, x = keras.layers.SimpleRNN(2, stateful=True), noise(1, 2, 3)
    model = keras.Sequential([keras.Input([2, 3], batch_size=1), cell, *[keras.layers.Lambda(lambda x: -x)] * traced])
    first = model(x).numpy()
    state = cell.states[0].numpy()
    result = convert(model)
    assert_vouched(result.report.verification, "the Keras model itself")
    assert_same(run(result.data, x)[0], first)
    np.testing.assert_array_equal(cell.states[0].numpy(), state)


@each_keras
def test_mixed_precision_is_no_false_alarm(keras):
    model = keras.Sequential([keras.Input([64]), keras.layers.Dense(64, dtype="mixed_float16")])
    assert_vouched(convert(model).report.verification, "the Keras model itself")


def test_a_function_is_compared_with_itself_and_keeps_its_variables():
    total = tf.Variable([1.0, 2.0])
    specs = [{"x": tf.TensorSpec([2]), "scale": tf.TensorSpec([])}]
    function = tf.function(lambda given: total.assign_add(given["x"]) * given["scale"], input_signature=specs)
    result = convert(function)
    assert_vouched(result.report.verification, "the TensorFlow function itself")
    assert_vouched(verify(function, result.data), "the TensorFlow function itself")
    assert total.numpy().tolist() == [1, 2]


def test_a_live_object_that_cannot_run_is_not_named_as_a_reference():
    class GraphOnly(GENERATIONS[0].layers.Layer):
        def call(self, x):
            if tf.executing_eagerly():
                raise RuntimeError("only in a graph")
            return x * 2

    verification = convert(GENERATIONS[0].Sequential([GENERATIONS[0].Input([3]), GraphOnly()])).report.verification
    assert verification.references == ("NumPy",)
    assert "itself" not in verification.compared
    assert "cannot load or run" in verification.reader_unchecked


def test_tensorflow_runs_a_frozen_graph_and_a_saved_model(tmp_path):
    for source in (TESTDATA / "digits.pb", unpack("tables", tmp_path)):
        assert_vouched(convert(source, against_framework=True).report.verification, "TensorFlow")


@pytest.mark.parametrize(("keras", "name"), [(GENERATIONS[0], "m.keras"), (GENERATIONS[1], "m.h5")], ids=["3", "2"])
def test_the_keras_that_wrote_a_file_runs_it(keras, name, tmp_path):
    keras.Sequential([keras.Input([3]), keras.layers.Dense(8, "hard_sigmoid")]).save(tmp_path / name)
    result = convert((tmp_path / name).read_bytes(), against_framework=True)
    assert_vouched(result.report.verification, f"Keras {keras.__version__[0]}")


@each_keras
def test_a_file_with_bytecode_is_never_given_to_keras(keras, tmp_path):
    keras.Sequential([keras.Input([3]), keras.layers.Lambda(lambda x: x * 2, name="twice")]).save(tmp_path / "m.h5")
    register_keras_layer("twice", lambda tf, inputs, weights, config: tf.Mul(inputs[0], 2.0))
    report = convert(tmp_path / "m.h5", against_framework=True).report
    assert report.verification.references == ("NumPy",)
    assert any("Keras would run code" in warning for warning in report.warnings)


def test_the_scale_of_rms_normalization_follows_its_axes_as_they_were_written():
    keras = GENERATIONS[0]
    model = keras.Sequential([keras.Input([3, 5, 3]), keras.layers.RMSNormalization(axis=[1, -2])])
    model.set_weights([noise(5, 3)])
    assert_vouched(convert(model).report.verification, "the Keras model itself")
