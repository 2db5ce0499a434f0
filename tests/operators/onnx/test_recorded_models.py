"""The models of testdata/make_onnx.py give what onnxruntime gave, at two sizes."""

import numpy as np
import pytest

from support import run, written
from support.onnx_files import CASE_NAMES, recorded_model, recorded_runs
from tflite_exporter.base.selection import Selection
from tflite_exporter.graph.evaluate import Evaluator
from tflite_exporter.passes.foreign import find_obstacles
from tflite_exporter.passes.stages import lower_model
from tflite_exporter.readers.formats import open_source, read_model


@pytest.mark.parametrize("name", CASE_NAMES)
def test_recorded_outputs(name):
    as_read = read_model(open_source(recorded_model(name)), Selection())
    lowered = lower_model(as_read)
    assert not find_obstacles(lowered)
    data = written(lowered)
    (signature,) = as_read.signatures
    for arrays in recorded_runs(name):
        inputs = [arrays[key] for key in signature.input_names]
        for results in (Evaluator().run(signature.graph, inputs), run(data, *inputs)):
            for key, result in zip(signature.output_names, results, strict=True):
                assert (key, result.dtype, result.shape) == (key, arrays[key].dtype, arrays[key].shape)
                tolerance = 1e-4 * (result.dtype.kind == "f")
                np.testing.assert_allclose(result, arrays[key], rtol=tolerance, atol=tolerance, err_msg=key)
