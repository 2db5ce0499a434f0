import numpy as np
import pytest

from support import assert_same, noise, run
from support.saved_models import check_calls
from tflite_exporter import ConverterError, lite

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
ROWS = tf.TensorSpec([None, 3])


def test_a_function_keeps_its_variables_and_captured_tensors():
    kernel, shift, x = tf.Variable(noise(3, 2)), tf.constant(noise(200, 2)), noise(200, 3)
    function = tf.function(lambda x: {"b": x @ kernel + shift, "a": -x}).get_concrete_function(ROWS)
    data = lite.TFLiteConverter.from_concrete_functions([function]).convert()
    check_calls(data, [{"signature": "serving_default", "inputs": {"x": x}, "outputs": function(x)}])


def test_functions_share_their_state():
    total = tf.Variable([1.0, 2.0, 3.0])

    def add(x):
        return total.assign_add(x[0]) * 2

    def peek(x):
        return x + total

    functions = [tf.function(f).get_concrete_function(ROWS) for f in (add, peek)]
    data = lite.TFLiteConverter.from_concrete_functions(functions).convert()
    steps = [("add", [4.0, 6.0, 8.0]), ("add", [6.0, 8.0, 10.0]), ("peek", [[4.0, 5.0, 6.0]])]
    check_calls(data, [{"signature": k, "inputs": {"x": [[1, 1, 1]]}, "outputs": {"output_0": y}} for k, y in steps])


def test_a_table_is_found_in_the_owner():
    owner = tf.Module()
    owner.layers = [keras.layers.StringLookup(vocabulary=["a", "b"])]
    function = tf.function(lambda words: owner.layers[0](words)).get_concrete_function(tf.TensorSpec([3], tf.string))
    data = lite.TFLiteConverter.from_concrete_functions([function], owner).convert()
    assert run(data, np.array([b"b", b"c", b"a"]))[0].tolist() == [2, 0, 1]
    with pytest.raises(ConverterError, match="pass the object that holds it"):
        lite.TFLiteConverter.from_concrete_functions([function]).convert()


def test_a_function_must_be_concrete():
    with pytest.raises(ConverterError, match="get_concrete_function"):
        lite.TFLiteConverter.from_concrete_functions([tf.function(tf.abs)]).convert()


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_session_gives_its_present_values(use_resource):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3])
        kernel = v1.Variable(tf.zeros([3, 2]), use_resource=use_resource)
        y = x @ kernel
        with pytest.raises(ConverterError, match="initialise or restore"):
            lite.TFLiteConverter.from_session(session, [x], [y]).convert()
        session.run(kernel.assign(noise(3, 2)))
        converter = lite.TFLiteConverter.from_session(session, [x], [y])
    assert_same(run(converter.convert(), noise(4, 3))[0], noise(4, 3) @ noise(3, 2))


class Cube(keras.layers.Layer):
    def call(self, x):
        return x * x * x


@pytest.mark.parametrize("last", [keras.layers.ReLU, Cube])
def test_a_keras_model_may_have_layers_of_its_own(last):
    model = keras.Sequential([keras.Input([3]), keras.layers.Dense(2), last()])
    data = lite.TFLiteConverter.from_keras_model(model).convert()
    assert_same(run(data, noise(4, 3))[0], model(noise(4, 3)).numpy())


def test_a_keras_model_keeps_the_order_of_its_inputs():
    z, a = keras.Input([3], name="z"), keras.Input([3], name="a")
    model = keras.Model([z, a], Cube()(z) - a)
    data = lite.TFLiteConverter.from_keras_model(model).convert()
    assert_same(run(data, noise(1, 3), noise(1, 3, seed=1))[0], noise(1, 3) ** 3 - noise(1, 3, seed=1))
