import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from support import noise
from support.quantized import operators, recorded_control_flow, snr
from support.saved_models import edit_graph, unpack
from tflite_exporter import convert


@pytest.mark.parametrize(("mode", "least"), [("int8", 30), ("int16x8", 45)])
@pytest.mark.parametrize(
    "name", ["recurrent-v1", "recurrent_stops_early-v2", "loop_in_cond-v2", "cond_with_weights-v2"]
)
def test_loops_and_branches_run_on_integers(name, mode, least):
    graph_def, names, runs = recorded_control_flow(name)
    data = convert(graph_def, **names, quantize=mode, calibration=[inputs for inputs, _ in runs]).data
    computing = [inputs[0].type for op, inputs, _ in operators(data) if op in ("MUL", "TANH", "FULLY_CONNECTED")]
    assert "float32" not in computing
    assert mode.removesuffix("x8") in computing
    runner = Interpreter(model_content=data).get_signature_runner()
    got = np.concatenate([runner(**inputs)["y0"].ravel() for inputs, _ in runs])
    assert snr(np.concatenate([outputs["y0"].ravel() for _, outputs in runs]), got) > least


def test_a_branch_that_no_sample_takes_stays_float():
    graph_def, names, runs = recorded_control_flow("switch_case-v2")
    result = convert(graph_def, **names, quantize="int8", calibration=[runs[0][0]])
    assert {entry.reason for entry in result.report.quantization.float_operators} == {"no range is known for it"}


@pytest.mark.parametrize("is_small", [False, pytest.param(True, marks=pytest.mark.cross_validates)])
def test_a_branch_that_one_sample_takes_is_quantized_in_every_fold(is_small):
    graph_def, names, runs = recorded_control_flow("cond_with_weights-v2")
    common, rare = runs[0][0], runs[1][0]
    data = [rare, *({name: x * np.float32(1 + step / 99) for name, x in common.items()} for step in range(4))]
    report = convert(graph_def, **names, quantize="int8", calibration=data, integer_only=True).report
    assert report.quantization.measured_on.endswith("cross-validated" if is_small else "set aside")
    assert not report.quantization.float_operators


@pytest.mark.cross_validates
def test_each_signature_is_calibrated_on_its_own_samples(tmp_path):
    path, keys = unpack("shared_weights", tmp_path), ["serving_default", "linear"]
    data = [
        (key, {name: row[None] * size})
        for key, name, size in zip(keys, ("x", "rows"), (1, 100), strict=True)
        for row in noise(20, 3)
    ]
    result = convert(path, signatures=keys, quantize="int8", calibration=data, evaluate=data, io_type="int8")
    first, second = (signature.inputs[0].scale for signature in result.report.signatures)
    assert second == pytest.approx(100 * first)
    assert {output.name: output.snr > 30 for output in result.report.quantization.outputs} == dict.fromkeys(
        ["serving_default/twice", "serving_default/y", "linear/z"], True
    )
    warnings = convert(path, signatures=keys, quantize="int8", calibration=data[:20]).report.warnings
    assert any("no samples for the signature 'linear'" in warning for warning in warnings)


def test_twin_signatures_are_quantized_once(tmp_path):
    path = unpack("keras3", tmp_path)
    edit_graph(path, lambda graph: graph.signature_def["serve"].CopyFrom(graph.signature_def["serving_default"]))
    (given,) = convert(path).report.inputs
    rows = noise(6, *(size or 3 for size in given.shape[1:]))
    for mode, data in (("float16", None), ("int8", [("serve", [row[None]]) for row in rows])):
        result = convert(path, signatures=["serving_default", "serve"], quantize=mode, calibration=data, evaluate=data)
        assert set(Interpreter(model_content=result.data).get_signature_list()) == {"serve", "serving_default"}
        assert [output.snr > 20 for output in result.report.quantization.outputs] == [True]
