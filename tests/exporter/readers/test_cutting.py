import numpy as np
import pytest

import tflite_exporter
from support import assert_same, run
from support.keras_files import hdf5_model, layer
from support.saved_models import everyday, recorded_calls
from tflite_exporter import ConverterError

FIRST, SECOND = "StatefulPartitionedCall/Tanh", "StatefulPartitionedCall_1/Tanh"


@pytest.fixture
def path(tmp_path):
    """Its signature `logits` adds the results of two calls of one function."""
    return everyday("decoder", tmp_path)


def test_a_function_that_is_called_twice_is_cut_call_by_call(path):
    (call,) = recorded_calls(path)
    x, logits = call["inputs"]["x"], call["outputs"]["y"]
    front = tflite_exporter.convert(path, signatures="logits", outputs=[FIRST, SECOND])
    first, second = run(front.data, x)
    assert_same((first + second)[:, None], logits)
    back = tflite_exporter.convert(path, signatures="logits", inputs=[SECOND, "x"])
    assert [tensor.shape for tensor in back.report.signatures[0].inputs] == [(None, 4), (None, 3)]
    assert_same(run(back.data, second + 1, x)[0], np.add(logits, 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": "Tanh"}, f"not the name of one tensor.*Did you mean '{FIRST}' or '{SECOND}'"),
        ({"inputs": FIRST}, "the outputs also need the input 'x'"),
        ({"inputs": [FIRST, f"{FIRST}:0"]}, "named twice"),
    ],
)
def test_a_cut_that_does_not_fit_is_refused(path, options, message):
    with pytest.raises(ConverterError, match=message):
        tflite_exporter.convert(path, signatures="logits", **options)


@pytest.mark.parametrize("file", ["sequential.keras", "functional.keras"])
def test_the_parts_of_a_keras_file_make_up_the_whole(file, tmp_path):
    path = everyday("text", tmp_path)
    (call,) = recorded_calls(path)
    (vectors,) = run(
        bytes(tflite_exporter.convert(path / file, inputs="words", outputs="embed")), np.int64(call["inputs"]["ids"])
    )
    assert_same(run(bytes(tflite_exporter.convert(path / file, inputs="embed")), vectors)[0], call["outputs"]["y"])


def test_a_cut_that_would_lose_a_mask_is_refused():
    masking = layer("Masking", "hide", mask_value=0.0, batch_input_shape=[None, 2, 3])
    data = hdf5_model([masking, layer("Activation", "act", activation="tanh"), layer("Flatten", "flat")])
    with pytest.raises(ConverterError, match=r"would lose the mask of layer 'hide'"):
        tflite_exporter.convert(data, inputs="act")


def test_the_shape_after_an_unknown_layer_comes_from_the_user():
    data = hdf5_model(
        [layer("Mine", "mine", batch_input_shape=[None, 5]), layer("Activation", "act", activation="relu")]
    )
    with pytest.raises(ConverterError, match=r"shape of input 'mine'; give it with --shape"):
        tflite_exporter.convert(data, inputs="mine")
    result = tflite_exporter.convert(data, inputs="mine", shapes={"mine": [1, 2]})
    assert_same(run(result.data, [[-1.0, 2.0]])[0], [[0, 2]])
