import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from support import TESTDATA, noise, operator_counts, run
from support.devices import digits, snr
from support.tflite_files import one_operator, packed, table, theirs, unpacked
from tflite_exporter import ConverterError, convert


def weight_types(data):
    model = unpacked(data)
    graph, layers = model.subgraphs[0], (schema.BuiltinOperator.CONV_2D, schema.BuiltinOperator.FULLY_CONNECTED)
    used = [x for x in graph.operators if model.operatorCodes[x.opcodeIndex].builtinCode in layers]
    return {graph.tensors[x.inputs[1]].type for x in used}


@pytest.mark.parametrize("name", ["float", "float16", "dynamic", "sparse_dynamic"])
def test_weights_in_any_form_become_int8(name):
    shape = (1, 4, 4, 32) if "sparse" in name else (1, 8, 8, 3)
    result = convert(theirs(name), quantize="int8", calibration=noise(4, *shape[1:]))
    assert weight_types(result.data) == {schema.TensorType.INT8}
    assert operator_counts(result)["DEQUANTIZE"] == 1
    assert snr(run(result.data, noise(*shape))[0], run(theirs(name), noise(*shape), xnnpack=False)[0]) > 20
    assert any("quantized already" in warning for warning in result.report.warnings) == ("dynamic" in name)


def test_quantizing_our_float_file_equals_quantizing_its_source():
    images = np.load(TESTDATA / "digits.npz")["image"]
    again = convert(digits(verify=False).data, quantize="int8", calibration=images[:40])
    assert np.array_equal(run(again.data, images[40:])[0], run(digits(quantize="int8").data, images[40:])[0])


@pytest.mark.parametrize("name", ["float16", "dynamic", "sparse"])
def test_micro_gets_plain_weights(name):
    result = convert(theirs(name), target="micro")
    assert weight_types(result.data) == {schema.TensorType.FLOAT32}
    assert not any(tensor.sparsity for tensor in unpacked(result.data).subgraphs[0].tensors)
    assert result.report.verification.status == "passed" and "now unpacked" in result.report.warnings[0]


def test_int4_weights_are_unpacked_low_bits_first():
    scales = table("QuantizationParameters", scale=[0.5, 2.0], zeroPoint=[0, 0])
    weights = {"shape": [2, 2], "type": schema.TensorType.INT4, "data": bytes([0x81, 0x7F]), "quantization": scales}
    model = one_operator("FULLY_CONNECTED", [(2, 2), weights], (2, 2), table("FullyConnectedOptions"), 12)
    result = convert(packed(model), target="micro")
    assert run(result.data, np.eye(2, dtype=np.float32))[0].T.tolist() == [[0.5, -4], [-2, 14]]


@pytest.mark.parametrize("name", ["int8", "int8_ends"])
@pytest.mark.parametrize("io_type", ["float32", "int8", "uint8"])
def test_an_int8_file_gets_other_ends_and_keeps_its_results(name, io_type):
    result = convert(theirs(name), quantize="int8", io_type=io_type)
    ends = (*result.report.inputs, *result.report.outputs)
    assert [(end.name, end.dtype) for end in ends] == [("image", io_type), ("scores", io_type)]
    counts = operator_counts(result)
    assert counts.get("QUANTIZE", 0) + counts.get("DEQUANTIZE", 0) == (0 if io_type == "int8" else 2)
    assert result.report.verification.max_error == 0


@pytest.mark.parametrize(("name", "mode"), [("int8", "dynamic"), ("int8", "int16x8"), ("int16x8", "float16")])
def test_integer_operators_take_no_other_mode(name, mode):
    with pytest.raises(ConverterError, match=f"quantized already: .* cannot become {mode}"):
        convert(theirs(name), quantize=mode)
