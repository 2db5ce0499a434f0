import numpy as np
import pytest

import tflite_exporter
from support import assert_same, run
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
