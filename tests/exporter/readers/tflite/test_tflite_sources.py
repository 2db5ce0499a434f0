import os

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from support import assert_same, noise, operator_counts, run
from support.detectors import color_detector
from support.tflite_files import NAMES, inner_tensor, one_operator, packed, program, table, theirs, unpacked
from tflite_exporter import ConverterError, convert
from tflite_exporter.cli import main

_STATUSES = {"flex": "not checked", "custom": "not checked", "random": "partly checked"}
_POOLED = "sequential/global_average_pooling2d/Mean"


@pytest.mark.parametrize("name", [name for name in NAMES if name != "sparse_float16"])
def test_a_file_of_each_kind_comes_out_as_it_went_in(name):
    result = convert(theirs(name))
    assert program(result.data) == program(theirs(name))
    verification = result.report.verification
    assert verification.status == _STATUSES.get(name, "passed")
    assert (verification.max_error, verification.reader_unchecked, result.report.warnings) == (0, "", ())


def test_a_detector_keeps_its_options():
    net, outputs = color_detector()
    source = net.convert(*outputs, verify=False).data
    result = convert(source, target="micro")
    assert program(result.data)[0][1][-1][:5] == program(source)[0][1][-1][:5]
    assert result.report.verification.status == "passed"


def test_weights_in_blocks_keep_their_scales():
    blocks = table("BlockwiseQuantization", scales=4, zeroPoints=-1, blockSize=32)
    kind = schema.QuantizationDetails.BlockwiseQuantization
    weights = {"shape": [4, 32], "type": schema.TensorType.INT4, "data": bytes(range(64))}
    weights["quantization"] = table("QuantizationParameters", detailsType=kind, details=blocks)
    model = one_operator("FULLY_CONNECTED", [(1, 32), weights, noise(4)], (1, 4), table("FullyConnectedOptions"), 12)
    model.buffers.append(table("Buffer", data=np.float16([1, 2, 3, 4]).view(np.uint8)))
    scales = table("Tensor", name="scales", shape=[4, 1], type=schema.TensorType.FLOAT16, buffer=len(model.buffers) - 1)
    model.subgraphs[0].tensors.append(scales)
    assert_same(run(convert(packed(model)).data, noise(1, 32))[0], run(packed(model), noise(1, 32))[0])
    with pytest.raises(ConverterError, match="not known to take this form"):
        convert(packed(model), target="micro")


@pytest.mark.parametrize(("code", "version"), [(250, 1), (schema.BuiltinOperator.SEGMENT_SUM, 99)])
def test_an_operator_that_the_interpreter_lacks_passes_through(code, version):
    model = unpacked(theirs("segment_sum"))
    vars(model.operatorCodes[-1]).update(builtinCode=code, deprecatedBuiltinCode=min(code, 127), version=version)
    result = convert(packed(model))
    assert program(result.data) == program(packed(model))
    assert result.report.verification.status == "not checked"
    assert "lacks one of the model's builtins" in result.report.warnings[0]


def test_a_file_without_signatures_gets_one_under_the_names_of_its_tensors():
    model = unpacked(theirs("static"))
    model.signatureDefs = None
    runner = Interpreter(model_content=convert(packed(model)).data).get_signature_runner("serving_default")
    assert [*runner.get_input_details(), *runner.get_output_details()] == [
        "serving_default_image:0",
        "StatefulPartitionedCall:0",
    ]


def test_one_signature_keeps_the_initial_values_of_its_variables():
    result = convert(theirs("variables"), signatures="add")
    assert [signature.key for signature in result.report.signatures] == ["add"]
    add = Interpreter(model_content=result.data).get_signature_runner("add")
    assert [add(x=np.ones(3, np.float32))["total"].tolist() for _ in range(2)] == [[3, 4.5, 6], [4.5, 6, 7.5]]


@pytest.mark.parametrize("name", ["float", "int8", "outside"])
def test_the_halves_of_a_cut_compute_the_whole(name):
    front, back = convert(theirs(name), outputs=_POOLED), convert(theirs(name), inputs=_POOLED)
    assert front.report.verification.status == back.report.verification.status == "passed"
    assert "SOFTMAX" not in operator_counts(front) and "CONV_2D" not in operator_counts(back)
    image = noise(1, 8, 8, 3)
    (middle,) = run(front.data, image, xnnpack=False)
    assert_same(middle, inner_tensor(theirs(name), _POOLED, image))
    assert_same(run(back.data, middle, xnnpack=False)[0], run(theirs(name), image, xnnpack=False)[0])


def test_cutting_off_a_flex_operator_leaves_a_model_that_is_verified():
    result = convert(theirs("flex"), outputs="matmul2")
    assert (operator_counts(result), result.report.verification.status) == ({"FULLY_CONNECTED": 1}, "passed")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("float", {"tags": "serve"}, "only a SavedModel has tags"),
        ("float", {"transforms": "strip_unused_nodes"}, "GraphDef"),
        ("float", {"outputs": "score"}, "Did you mean 'scores'"),
        ("variables", {"signatures": "sale"}, "only add, scale. Did you mean 'scale'"),
        ("variables", {"outputs": "y"}, "choose one of add, scale with --signature"),
        ("sparse_float16", {}, "reads sparse weights as if they were dense"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(ConverterError, match=message):
        convert(theirs(name), **options)


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["-o", "./model.tflite"],
        ["-o", "soft.tflite"],
        ["-o", "hard.tflite"],
        ["-o", "new.tflite", "--report", "model.tflite"],
        ["-o", "new.tflite", "--depfile", "soft.tflite"],
    ],
)
def test_the_source_is_never_overwritten(flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.tflite").write_bytes(theirs("static"))
    os.symlink("model.tflite", "soft.tflite")
    os.link("model.tflite", "hard.tflite")
    assert main(["convert", "model.tflite", *flags]) == 1
    assert "would replace the source" in capsys.readouterr().err
    assert {path.read_bytes() for path in tmp_path.iterdir()} == {theirs("static")}


def test_the_flags_that_write_further_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.tflite").write_bytes(theirs("sparse"))
    flags = ["--report", "r.html", "--depfile", "d", "--dump", "dump", "--c-array", "m", "--target", "micro"]
    assert main(["convert", "in.tflite", "-o", "out.tflite", "--against-framework", "-q", *flags]) == 0
    assert "in.tflite" in (tmp_path / "d").read_text()
    assert "AddConv2D" in (tmp_path / "m_resolver.h").read_text()
    assert "tfl.DENSIFY" in (tmp_path / "dump/01-read.txt").read_text()
    assert "CONV_2D" in (tmp_path / "r.html").read_text()
