import numpy as np
import pytest

import tflite_exporter
from support import assert_same
from support.keras_files import evaluate, hdf5_model, layer, read, recorded, recorded_runs
from tflite_exporter import ConverterError
from tflite_exporter.readers.keras import custom
from tflite_exporter.readers.keras.custom import register_keras_layer

INPUT = layer("InputLayer", "x", batch_input_shape=[None, 2], dtype="float32")
KERNEL = {"dense": {"dense/kernel:0": np.float32([[2], [3]])}}


def dense(**options):
    return layer("Dense", "dense", **{"units": 1, "use_bias": False, **options})


def functional(*steps, output):
    """Each step is a layer, the name of its input, and perhaps the arguments of the call."""
    layers = [{**INPUT, "name": "x", "inbound_nodes": []}]
    layers += [
        {**entry, "name": entry["config"]["name"], "inbound_nodes": [[[source, 0, 0, *arguments]]]}
        for entry, source, *arguments in steps
    ]
    wiring = {"layers": layers, "input_layers": [["x", 0, 0]], "output_layers": [[output, 0, 0]]}
    return {"class_name": "Model", "config": {"name": "model", **wiring}}


def refused(data, message, **selection):
    with pytest.raises(ConverterError, match=message):
        read(data, **selection)


@pytest.fixture(autouse=True)
def no_registered_layers(monkeypatch):
    monkeypatch.setattr(custom, "_registered", {})


@pytest.mark.parametrize("version", [2, 3])
def test_inputs_and_outputs_have_the_models_order_and_names(version):
    result = tflite_exporter.convert(recorded(version, "nesting.keras"))
    (signature,) = result.report.signatures
    assert [tensor.name for tensor in signature.inputs] == ["left", "right"]
    assert [tensor.name for tensor in signature.outputs] == ["a", "b", "m", "z"]
    assert result.report.verification.status == "passed"


def test_outputs_of_one_layer_get_different_names():
    names = read(recorded(2, "recurrent.h5")).signatures[0].output_names
    assert len(set(names)) == len(names)


def test_the_origin_does_not_claim_to_be_keras():
    assert "not Keras itself" in read(recorded(3, "sequential.keras")).origin


def test_choosing_inputs_and_outputs():
    data = recorded(3, "nesting.keras")
    (_, right), expected = recorded_runs(3, "nesting")[0]
    assert_same(evaluate(read(data, inputs=["right"], outputs=["m"]), right)[0], expected[2])
    refused(data, "also need the input 'left'", inputs=["right"])
    refused(data, "Did you mean 'shared'", outputs=["Shared"])


@pytest.mark.parametrize("is_functional", [False, True])
def test_a_model_can_end_before_an_unknown_layer(is_functional):
    last = layer("Mine", "last")
    config = functional((dense(), "x"), (last, "dense"), output="last") if is_functional else [INPUT, dense(), last]
    model = read(hdf5_model(config, KERNEL), outputs=["dense"])
    assert evaluate(model, np.float32([[1, 10]]))[0].tolist() == [[32]]


def test_layers_that_only_the_loss_needs_do_not_matter():
    config = functional((dense(), "x"), (layer("AddLoss", "loss"), "dense"), output="dense")
    assert read(hdf5_model(config, KERNEL)).signatures[0].output_names == ["dense"]


def test_a_sequential_that_does_not_record_its_input():
    data = hdf5_model([dense(kernel_initializer={"class_name": "Forgotten", "config": {}})], KERNEL)
    refused(data, "shape of input 'dense_input'; give it with --shape")
    assert evaluate(read(data, shapes={"dense_input": [1, 2]}), np.float32([[1, 10]]))[0].tolist() == [[32]]


def test_a_shape_that_the_weights_do_not_fit():
    refused(hdf5_model([INPUT, dense()], KERNEL), r"'dense' .* kernel has the shape \[2, 1\]", shapes={"x": [1, 3]})


@pytest.mark.parametrize(("version", "expected"), [("2.4.0", 0.7), ("3.0.0", 2 / 3)])
def test_hard_sigmoid_follows_the_release(version, expected):
    data = hdf5_model([INPUT, layer("Activation", "y", activation="hard_sigmoid")], version=version)
    assert_same(evaluate(read(data), np.float32([[1, -9]]))[0], [[expected, 0]])


@pytest.mark.parametrize(("version", "count"), [("2.2.4", 1), ("2.13.1", 0)])
def test_a_layer_that_changed_since_the_file_was_saved(version, count):
    layers = [layer("UpSampling2D", "up", size=2, interpolation="bilinear", batch_input_shape=[1, 2, 2, 1])]
    assert sum("UpSampling2D" in text for text in read(hdf5_model(layers, version=version)).warnings) == count


def test_half_precision_is_computed_in_float32_with_a_warning():
    policy = {"class_name": "Policy", "config": {"name": "mixed_float16"}}
    model = read(hdf5_model([INPUT, dense(dtype=policy)], KERNEL))
    assert model.warnings == ["layers with the dtype mixed_float16 compute in float32"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (dense(temperature=2), "'dense' .* temperature=2 is not supported"),
        (dense(units="1"), "units cannot be '1'"),
        (dense(use_bias=True), r"needs 2 weights \(kernel, bias\), but the file has 1"),
        (dense(lora_rank=2), r"low-rank adaptation, .* model.save\('model.keras'\)"),
        (dense(dtype="int8_from_float32"), "quantized"),
        (dense(activation="hard_swish"), "the activation hard_swish in 'dense'"),
    ],
)
def test_options_that_are_not_understood(entry, message):
    refused(hdf5_model([INPUT, entry], KERNEL), message)


def test_a_layer_that_is_forced_to_train():
    config = functional((layer("Dropout", "noise", rate=0.5), "x", {"training": True}), output="noise")
    refused(hdf5_model(config), "'noise' .* training=True")


@pytest.mark.parametrize(("version", "is_refused"), [("2.13.1", True), ("3.4.0", False), ("3.16.0", True)])
def test_augmentation_that_is_called_in_training(version, is_refused):
    """Keras 3 used to store the layer's default, which is True, and to override it."""
    config = functional((layer("RandomFlip", "y", seed=1), "x", {"training": True}), output="y")
    data = hdf5_model(config, version=version)
    if is_refused:
        refused(data, "training=True")
    else:
        assert evaluate(read(data), np.float32([[1, 2]]))[0].tolist() == [[1, 2]]


def test_a_volume_that_tensorflows_kernels_pool_in_different_ways():
    options = {"pool_size": 1, "strides": 3, "padding": "same"}
    volumes = [layer("MaxPooling3D", "y", **options, batch_input_shape=[1, 1, size, 1, 1]) for size in (2, 3)]
    assert tflite_exporter.convert(hdf5_model(volumes[:1])).report.verification.status == "passed"
    with pytest.raises(ConverterError, match="kernels disagree"):
        tflite_exporter.convert(hdf5_model(volumes[1:]))


@pytest.mark.parametrize("text", ["inf", "Infinity", "INFINITY"])
def test_an_input_can_be_set_to_infinity(text):
    model = read(hdf5_model([INPUT, layer("ReLU", "y")]), shapes={"x": [1, 2]}, values={"x": f"[[{text}, -{text}]]"})
    assert evaluate(model)[0].tolist() == [[np.inf, 0]]


def test_a_cycle():
    config = functional((layer("ReLU", "a"), "b"), (layer("ReLU", "b"), "a"), output="a")
    refused(hdf5_model(config), "depends on its own output")


def test_nesting_has_a_limit():
    inner = layer("ReLU", "relu")
    for _ in range(40):
        inner = layer("Sequential", "inner", layers=[inner])
    refused(hdf5_model([INPUT, inner]), "more than 32 levels")


def test_a_long_chain_needs_no_recursion():
    steps = [(layer("ReLU", f"x{index}"), f"x{index - 1}" if index else "x") for index in range(1200)]
    model = read(hdf5_model(functional(*steps, output="x1199")))
    assert evaluate(model, np.float32([[-1, 2]]))[0].tolist() == [[0, 2]]


CUSTOM = pytest.mark.parametrize(
    ("version", "name"), [(v, f"custom.{kind}") for v in (2, 3) for kind in ("h5", "keras")]
)


@CUSTOM
def test_all_custom_layers_are_named_at_once(version, name):
    with pytest.raises(ConverterError) as error:
        read(recorded(version, name))
    for words in ("Scale in 'scale_1', 'scale'", "cube", "--custom-code", "SavedModel", "register_keras_layer"):
        assert words in str(error.value)


@CUSTOM
def test_registered_layers(version, name):
    register_keras_layer("Scale", lambda tf, xs, weights, config: tf.AddV2(tf.Mul(xs[0], weights[0]), config["shift"]))
    register_keras_layer("cube", lambda tf, xs, weights, config: tf.Pow(xs[0], 3.0))
    register_keras_layer("magnitude", lambda tf, xs, weights, config: [tf.Abs(xs[0])])
    inputs, expected = recorded_runs(version, "custom")[0]
    assert_same(evaluate(read(recorded(version, name)), *inputs)[0], expected[0])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda tf, xs, weights, config: None, "must return a tensor"),
        (lambda tf, xs, weights, config: tf.relu(xs[0]), "Did you mean 'Relu'"),
        (lambda tf, xs, weights, config: tf.Sum(xs[0], [1], keepdims=True), "Did you mean 'keep_dims'"),
        (lambda tf, xs, weights, config: weights[0], "IndexError"),
    ],
)
def test_a_registered_function_that_is_wrong(build, message):
    register_keras_layer("Mine", build)
    refused(hdf5_model([INPUT, layer("Mine", "mine")]), f"layer 'mine' .*{message}")


def test_a_registered_function_may_give_every_real_attribute():
    def build(tf, xs, weights, config):
        return tf.Sum(xs[0], [1], keep_dims=True, T="float32", Tidx="int32", name="total")

    register_keras_layer("Mine", build)
    assert read(hdf5_model([INPUT, layer("Mine", "mine")])).signatures[0].graph.outputs[0].shape[1:] == (1,)


@pytest.mark.parametrize(("version", "is_doubtful"), [("3.5.0", True), ("3.6.0", False)])
def test_resized_integers_are_rounded_with_a_warning_if_the_files_keras_did_not(version, is_doubtful):
    layers = [layer("InputLayer", "x", batch_shape=[1, 1, 2, 1], dtype="uint8")]
    layers.append(layer("Resizing", "resizing", height=1, width=4, interpolation="bilinear"))
    model = read(hdf5_model(layers, version=version))
    assert evaluate(model, np.uint8([0, 3]).reshape(1, 1, 2, 1))[0].ravel().tolist() == [0, 1, 2, 3]
    assert any("resized integers are rounded" in warning for warning in model.warnings) == is_doubtful
