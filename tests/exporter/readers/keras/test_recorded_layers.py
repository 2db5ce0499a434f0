"""The verifier cannot see a mistake of the reader, so these compare with what Keras itself computed."""

import numpy as np
import pytest

import tflite_exporter
from support import assert_same, run
from support.keras_files import read, recorded, recorded_files, recorded_runs
from tflite_exporter.graph.evaluate import Evaluator

# The others are refused, or need layers to be registered.
FILES = [file for file in recorded_files() if not file[1].startswith("custom") and file != (2, "namesakes.keras")]


def assert_outputs(names, results, expected):
    assert len(results) == len(expected)
    for name, result, wanted in zip(names, results, expected, strict=True):
        assert (name, result.dtype, result.shape) == (name, wanted.dtype, wanted.shape)
        np.testing.assert_allclose(result, wanted, rtol=1e-3, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(("version", "name"), FILES)
def test_the_graph_computes_what_keras_does(version, name):
    model = read(recorded(version, name))
    (signature,) = model.signatures
    evaluator = Evaluator(model.initializer)
    for inputs, expected in recorded_runs(version, name):
        assert_outputs(signature.output_names, evaluator.run(signature.graph, inputs), expected)


@pytest.mark.parametrize(("version", "name"), [file for file in FILES if file[0] == 3 and file[1].endswith("keras")])
def test_the_converted_file_computes_what_keras_does(version, name):
    result = tflite_exporter.convert(recorded(version, name), verify=False)
    inputs, expected = recorded_runs(version, name)[0]
    for got, wanted in zip(run(result.data, *inputs), expected, strict=True):
        assert_same(got, wanted)
