"""Each test takes the flags out of a message, and follows them to a model that gives TensorFlow's outputs."""

import re
import shlex

import numpy as np
import pytest

import tflite_exporter
from support import Net, assert_same, noise, run
from support.saved_models import check_calls, everyday, recorded_calls
from tflite_exporter import ConverterError


def refusal(source, **options):
    with pytest.raises(ConverterError) as caught:
        tflite_exporter.convert(source, **options)
    return str(caught.value)


def advised(message, start):
    """The flags at the end of the line that has `start`, as arguments of `convert`."""
    (line,) = (line for line in message.splitlines() if start in line)
    words, options = shlex.split(line[re.search(r"--(signature|inputs|outputs) ", line).start() :]), {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        options.setdefault(flag[2:].replace("signature", "signatures"), []).extend(value.split(","))
    return options


def verified(source, options):
    result = tflite_exporter.convert(source, **options)
    assert result.report.verification.status == "passed"
    return result.data


def only_call(path):
    (call,) = recorded_calls(path)
    return (*call["inputs"].values(), *call["outputs"].values())


def test_the_signature_that_converts_is_named(tmp_path):
    path = everyday("decoder", tmp_path)
    check_calls(verified(path, advised(refusal(path), "This signature converts")), recorded_calls(path))


def test_a_decoder_is_cut_off_inside_its_function(tmp_path):
    path = everyday("decoder", tmp_path)
    x, logits = only_call(path)
    options = advised(refusal(path), "The rest converts")
    assert options == {"signatures": ["serving_default"], "outputs": ["total", "add"]}
    total, y = run(verified(path, options), x)
    assert_same(y, logits)
    assert_same(total, np.sum(x))
    assert any("--outputs total,add" in line for line in tflite_exporter.inspect(path).advice)


@pytest.mark.parametrize("file", ["", "sequential.keras", "functional.keras"])
def test_text_vectorization_is_cut_off(file, tmp_path):
    path = everyday("text", tmp_path)
    ids, y = only_call(path)
    message = refusal(path / file)
    assert "int64[?, 3]" in message
    assert_same(run(verified(path / file, advised(message, "The rest converts")), np.int64(ids))[0], y)


def spectral_net():
    net = Net()
    x = net.input(noise(2, 2))
    front = net.op("Cholesky", net.op("Abs", x), name="front")
    net.op("Qr", net.op("Relu", net.op("MatMul", net.op("Add", front, x), np.eye(2, dtype=np.float32)), name="h"))
    return net


def test_obstacles_at_both_ends_of_a_frozen_graph_are_cut_off():
    net = spectral_net()
    net.graph_def.node[2].attr["_output_shapes"].list.shape.add().MergeFrom(net.graph_def.node[0].attr["shape"].shape)
    options = advised(refusal(net.graph_def), "The rest converts")
    assert options == {"inputs": ["x0", "front"], "outputs": ["h"]}
    assert_same(run(verified(net.graph_def, options), noise(2, 2), noise(2, 2))[0], np.maximum(2 * noise(2, 2), 0))


def test_no_cut_is_advised_that_would_drop_layers():
    net = Net()
    net.op("MatMul", net.op("Cholesky", net.op("MatMul", net.input(noise(2, 2)), noise(2, 2))), noise(2, 2))
    assert not re.search("--inputs|--outputs", refusal(net.graph_def))


@pytest.mark.parametrize(
    ("ops", "options"), [(["Svd"], {}), (["Cholesky", "Svd"], {}), (["Cholesky"], {"target": "micro"})]
)
def test_no_flag_is_suggested_whose_file_could_not_run(ops, options):
    net = Net()
    y = net.input(noise(2, 2))
    for op in ops:
        y = net.op(op, y)
    assert "--allow" not in refusal(net.graph_def, **options)


def trained_net(gradient):
    net = Net()
    x, labels = net.input(noise(2, 3)), net.input(noise(2, 2), name="labels")
    logits = net.op(
        "BiasAdd", net.op("MatMul", net.op("Relu", net.op("MatMul", x, noise(3, 3))), noise(3, 2)), [1.0, 2]
    )
    net.op("Softmax", logits, name="scores")
    loss = net.op("SoftmaxCrossEntropyWithLogits", logits, labels)
    net.op("Mean", loss, [0])
    net.op(gradient, f"{loss}:1", name="gradients/last")
    return net


@pytest.mark.parametrize("gradient", ["BiasAddGrad", "Cholesky"])
def test_a_frozen_graph_with_its_loss_names_its_predictions(gradient):
    net = trained_net(gradient)
    if gradient == "Cholesky":
        message = refusal(net.graph_def)
        assert "--allow" not in message
    else:
        message = "\n".join(tflite_exporter.convert(net.graph_def, verify=False).report.warnings)
    result = tflite_exporter.convert(net.graph_def, **advised(message, "still has its loss"))
    assert not result.report.warnings
    powers = np.exp(np.maximum(noise(2, 3) @ noise(3, 3), 0) @ noise(3, 2) + [1, 2])
    assert_same(run(result.data, noise(2, 3))[0], powers / powers.sum(1, keepdims=True))


def test_live_dropout_and_augmentation_are_named_by_layer(tmp_path):
    path = everyday("augmented", tmp_path)
    (warning,) = tflite_exporter.inspect(path, signatures=["serve"]).warnings
    assert re.search(r"in '\w+/turn\w*', '\w+/thin\w*'\..*training=False", warning)
    # This signature was exported as the warning says.
    result = tflite_exporter.convert(path, signatures=["steady"])
    assert not result.report.warnings
    check_calls(result.data, recorded_calls(path)[-1:])
