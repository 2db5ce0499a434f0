"""What has the name of Keras's own class or function, but is not that, must not be taken for it."""

import json

import pytest

from support import assert_same
from support.keras_files import evaluate, hdf5_model, layer, members, read, recorded, recorded_runs, zipped
from tflite_exporter import ConverterError

INPUT = layer("InputLayer", "x", batch_input_shape=[None, 2], dtype="float32")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("suffix", ["h5", "keras"])
def test_the_authors_own_code_is_refused(version, suffix):
    with pytest.raises(ConverterError, match="a LayerNormalization that is not Keras's own in 'own_norm'") as error:
        read(recorded(version, f"custom_namesakes.{suffix}"))
    assert ("the activation gelu in 'own_gelu'" in str(error.value)) == (version == 3)


@pytest.mark.parametrize(
    ("version", "activation"),
    [
        ("2.2.4", "gelu"),
        ("2.8.0", "mish"),
        ("3.16.0", {"class_name": "function", "module": "ops", "config": "relu"}),
        ("3.16.0", {"class_name": "function", "module": "keras.activations", "config": "mine>relu"}),
    ],
)
def test_an_activation_that_cannot_be_keras_own(version, activation):
    with pytest.raises(ConverterError, match="the activation"):
        read(hdf5_model([INPUT, layer("Activation", "y", activation=activation)], version=version))


@pytest.mark.parametrize("function", ["compat.v1.where", "compat.v1.image.resize", "sparse.transpose", "sets.size"])
def test_a_function_of_another_module(function):
    with pytest.raises(ConverterError, match=f"tf.{function} in 'y'"):
        read(hdf5_model([INPUT, layer("TFOpLambda", "y", function=function)]))


def test_keras_2_tells_a_shared_layer_from_a_namesake_only_by_a_mark():
    """It leaves the mark out once the model has been saved as HDF5, as the recorded one was."""
    contents = members(recorded(2, "namesakes.keras"))
    with pytest.raises(ConverterError, match="does not say which weights are its own; give the layers different names"):
        read(zipped(contents))
    config = json.loads(contents["config.json"])
    next(entry for entry in config["config"]["layers"] if entry["name"] == "shared")["shared_object_id"] = 1
    inputs, expected = recorded_runs(2, "namesakes")[0]
    assert_same(evaluate(read(zipped({**contents, "config.json": json.dumps(config)})), *inputs)[0], expected[0])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (layer("Rescaling", "y", scale=2, offset=0, dtype="uint8"), "dtype='uint8'"),
        (layer("LayerNormalization", "y", axis=1, epsilon=1, center=0, scale=0, gamma_initializer=None), "rounds"),
    ],
)
def test_layers_that_would_compute_in_integers(entry, message):
    whole = layer("InputLayer", "x", batch_shape=[None, 2], dtype="int32")
    with pytest.raises(ConverterError, match=message):
        read(hdf5_model([whole, entry], version="3.16.0"))


def test_attention_whose_scores_would_overflow():
    layers = [
        {**layer("InputLayer", "x", batch_input_shape=[None, 2, 2], dtype="uint8"), "name": "x", "inbound_nodes": []},
        {**layer("Attention", "y", use_scale=False), "name": "y", "inbound_nodes": [[["x", 0, 0, {}]] * 2]},
    ]
    graph = {"name": "model", "layers": layers, "input_layers": [["x", 0, 0]], "output_layers": [["y", 0, 0]]}
    with pytest.raises(ConverterError, match="computes its scores in uint8"):
        read(hdf5_model({"class_name": "Functional", "config": graph}))
