import numpy as np
import pytest

from support import TESTDATA, Net, noise, operator_counts, run
from support.quantized import WINDOW, classifier, measured_snr, operators, pictures, snr
from tflite_exporter import ConverterError, convert
from tflite_exporter.api import convert_with
from tflite_exporter.base.options import Options
from tflite_exporter.base.quantization import Settings
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT32


@pytest.fixture(scope="module")
def model():
    net, y = classifier()
    return net, y, net.convert(y).data


@pytest.mark.parametrize(("mode", "activations", "biases"), [("int8", "int8", "int32"), ("int16x8", "int16", "int64")])
def test_the_file_follows_the_specification(model, mode, activations, biases):
    net, y, exact = model
    data = net.convert(y, quantize=mode, calibration=pictures(60), integer_only=True).data
    for name, axis in (("CONV_2D", 0), ("DEPTHWISE_CONV_2D", 3), ("FULLY_CONNECTED", 0)):
        ((_, (x, weights, bias), (result,)),) = operators(data, name)
        assert (x.type, weights.type, bias.type, result.type) == (activations, "int8", biases, activations)
        assert (weights.axis, len(weights.scales)) == (axis, weights.array.shape[axis])
        assert weights.array.min() >= -127
        assert not any(weights.zero_points + bias.zero_points)
        np.testing.assert_allclose(bias.scales, np.multiply(weights.scales, x.scales), rtol=1e-6)
    ((_, (before,), (after,)),) = operators(data, "MAX_POOL_2D")
    assert before.grid == after.grid
    assert operators(data, "SOFTMAX")[0][2][0].grid == (([2**-8], [-128]) if mode == "int8" else ([2**-15], [0]))
    assert measured_snr(exact, data, pictures(50, seed=2)) > (28 if mode == "int8" else 40)


def test_refinements_beat_plain_quantization_on_unseen_inputs(model):
    net, _, _ = model
    exact, unseen = net.convert("logits").data, pictures(100, seed=2)
    refined = net.convert("logits", quantize="int8", calibration=pictures(100))
    # One sample with the same extremes leaves nothing to set aside, so nothing is refined.
    plain = net.convert("logits", quantize="int8", calibration=[pictures(100)])
    assert "equalized channels" in refined.report.quantization.methods
    assert plain.report.quantization.methods == ()
    assert measured_snr(exact, refined.data, unseen) > measured_snr(exact, plain.data, unseen) + 4


def test_the_reported_figures_are_those_of_the_file(model):
    net, y, exact = model
    result = net.convert(y, quantize="int8", calibration=pictures(50), evaluate=(held_out := pictures(10, seed=2)))
    (wanted,), (got,) = run(exact, held_out), run(result.data, held_out)
    (output,) = result.report.quantization.outputs
    assert output.snr == pytest.approx(snr(wanted, got), abs=0.05)
    assert output.top1_agreement == np.mean(wanted.argmax(1) == got.argmax(1))
    assert (result.report.size, result.report.verification.status) == (len(result.data), "passed")
    assert result.data == net.convert(y, quantize="int8", calibration=pictures(50)).data


@pytest.mark.parametrize(("mode", "io_type"), [("int8", "int8"), ("int8", np.uint8), ("int16x8", "int16")])
def test_integer_inputs_and_outputs(model, mode, io_type):
    net, y, exact = model
    result = net.convert(y, quantize=mode, calibration=pictures(20), io_type=io_type)
    (given,), (made,) = result.report.inputs, result.report.outputs
    assert (given.name, given.dtype, made.name, made.dtype) == ("image", np.dtype(io_type), "scores", np.dtype(io_type))
    (stored,) = run(result.data, np.rint(pictures(20) / given.scale + given.zero_point).astype(io_type))
    assert snr(run(exact, pictures(20))[0], (stored.astype(float) - made.zero_point) * made.scale) > 28
    assert "DEQUANTIZE" not in operator_counts(result)


def test_an_operator_without_a_kernel_stays_float_or_is_an_error():
    net = Net()
    y = net.op("Tanh", net.op("Sin", net.op("MatMul", net.input(noise(1, 8)), noise(8, 8) / 4), name="wave"))
    result = net.convert(y, quantize="int8", calibration=noise(30, 8))
    assert [entry[:2] for entry in result.report.quantization.float_operators] == [("wave", "SIN")]
    assert measured_snr(net.convert(y).data, result.data, noise(1, 8)) > 25
    with pytest.raises(ConverterError, match=r"'wave' \(SIN\): the runtime has no int8 kernel"):
        net.convert(y, quantize="int8", calibration=noise(30, 8), integer_only=True)


def test_keep_float_exempts_layers_by_name_or_operator(model):
    net, y, _ = model
    result = net.convert(y, quantize="int8", calibration=pictures(9), keep_float="^first$|SOFTMAX")
    types = {name: inputs[0].type for name, inputs, _ in operators(result.data)}
    assert (types["CONV_2D"], types["FULLY_CONNECTED"], types["SOFTMAX"]) == ("float32", "int8", "float32")
    warnings = net.convert(y, quantize="float16", keep_float="frist").report.warnings
    assert any("matches no layer" in warning for warning in warnings)


def test_a_huge_bias_widens_its_channel_instead_of_overflowing():
    net = Net()
    weights = noise(4, 2) * np.float32([1e-9, 1])
    y = net.op("BiasAdd", net.op("MatMul", net.input(noise(1, 4)), weights), [5.0, 0.0])
    (got,) = run(net.convert(y, quantize="int8", calibration=noise(20, 4)).data, noise(1, 4))
    assert got[0, 0] == pytest.approx(5, abs=0.1)


def test_a_fixed_scale_is_converted_before_it_is_joined_to_another():
    net = Net()
    x = net.input(noise(1, 6))
    y = net.op("ConcatV2", net.op("Sigmoid", x), net.op("Mul", x, 3.0), noise(1, 2) * 9, 1)
    data = net.convert(y, quantize="int8", calibration=noise(40, 6)).data
    ((_, inputs, (joined,)),) = operators(data, "CONCATENATION")
    assert all(tensor.grid == joined.grid for tensor in inputs)
    assert operators(data, "LOGISTIC")[0][2][0].grid == ([2**-8], [-128])
    assert measured_snr(net.convert(y).data, data, noise(1, 6)) > 33


def test_values_that_are_clamped_away_take_no_range():
    net = Net()
    y = net.op("Maximum", net.op("Minimum", net.op("Mul", net.input(noise(1, 64)), 100.0), 3.0), -2.0)
    result = net.convert(y, quantize="int8", calibration=noise(10, 64), io_type="int8")
    assert result.report.outputs[0].scale == pytest.approx(5 / 255)


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
def test_operators_are_respelled_to_stay_integer(mode):
    net = Net()
    x = net.input(noise(1, 16))
    y = net.op("SquaredDifference", net.op("Neg", net.op("Square", x)), net.op("RealDiv", x, 3.0))
    data = net.convert(y, quantize=mode, calibration=[noise(1, 16)], integer_only=True).data
    assert measured_snr(net.convert(y).data, data, noise(1, 16)) > 28


def test_shared_weights_are_stored_once():
    net = Net()
    weights = net.const(noise(128, 128) / 11)
    y = net.op("MatMul", net.op("Tanh", net.op("MatMul", net.input(noise(1, 128)), weights)), weights)
    assert len(net.convert(y, quantize="int8", calibration=noise(40, 128)).data) < 1.3 * 128 * 128


def test_dense_weights_may_have_one_scale(model):
    net, y, exact = model
    data = net.convert(y, quantize="int8", calibration=pictures(30), per_tensor_dense=True).data
    assert [len(operators(data, name)[0][1][1].scales) for name in ("CONV_2D", "FULLY_CONNECTED")] == [16, 1]
    assert measured_snr(exact, data, pictures(30)) > 25


def test_given_ranges_replace_calibration():
    net = Net()
    net.op("MatMul", net.input(noise(1, 4), name="x"), noise(4, 3))
    ranges = {"input_ranges": {"x": (-1.0, 1.55)}, "default_range": (-5.0, 7.75)}
    report = convert_with(
        net.graph_def, Options(quantization=Settings("int8", None, "uint8", "uint8", **ranges))
    ).report
    assert [(end.scale, end.zero_point) for end in (*report.inputs, *report.outputs)] == [
        (pytest.approx(0.01), 100),
        (pytest.approx(0.05), 100),
    ]


@pytest.mark.parametrize("per_channel", [False, True])
def test_learnt_ranges_need_no_data(per_channel):
    net = Net()
    limits = np.float32([1.0, 2.0, 3.0, 4.0] if per_channel else 4.0)
    op = "FakeQuantWithMinMaxVars" + "PerChannel" * per_channel
    weights = net.op(op, noise(3, 3, 3, 4), -limits, limits, narrow_range=True)
    x = net.op("FakeQuantWithMinMaxArgs", net.input(pictures(1)), min=-2.0, max=3.1)
    x = net.op("Relu", net.op("BiasAdd", net.op("Conv2D", x, weights, **WINDOW), noise(4)))
    y = net.op("FakeQuantWithMinMaxArgs", x, min=0.0, max=12.75)
    result = net.convert(y, quantize="int8", io_type="int8", integer_only=True)
    ((name, (given, stored, _), (made,)),) = operators(result.data)
    assert (name, given.grid, made.grid) == ("CONV_2D", ([pytest.approx(0.02)], [-28]), ([pytest.approx(0.05)], [-128]))
    np.testing.assert_allclose(stored.scales, np.broadcast_to(limits / 127, 4), rtol=1e-5)
    assert result.report.quantization.outputs[0].snr > 50


def test_a_learnt_narrow_range_keeps_its_limit():
    net = Net()
    x = net.op("QuantizeAndDequantizeV2", net.input([[-9.0, 0.5]]), -1.27, 1.27, range_given=True, narrow_range=True)
    y = net.op("FakeQuantWithMinMaxArgs", net.op("Mul", x, 2.0), min=-2.56, max=2.54)
    data = net.convert(y, quantize="int8", integer_only=True).data
    np.testing.assert_allclose(run(data, [[-9.0, 0.5]])[0], [[-2.54, 1.0]], atol=1e-5)


def test_integers_need_some_ranges(model):
    net, y, _ = model
    with pytest.raises(ConverterError, match="--calibration"):
        net.convert(y, quantize="int8")


def test_a_trained_classifier_keeps_its_accuracy():
    with np.load(TESTDATA / "digits.npz") as file:
        images, labels = file["image"], file["label"]
    models = convert(TESTDATA / "digits.pb"), convert(TESTDATA / "digits.pb", quantize="int8", calibration=images[:50])
    exact, got = (np.mean(run(model.data, images[50:])[0].argmax(1) == labels[50:]) for model in models)
    assert got >= exact - 0.01 > 0.8


def test_arithmetic_on_sizes_stays_exact_for_other_sizes():
    net = Net()
    x = net.input(noise(1, 4), shape=(1, None))
    half = net.op("Mul", net.op("Cast", net.op("Shape", x), DstT=FLOAT32), [1.0, 0.5])
    y = net.op("Slice", net.op("Tanh", x), [0, 0], net.op("Cast", half, DstT=INT32))
    data = net.convert(y, quantize="int8", calibration=noise(9, 4), integer_only=True).data
    assert run(data, noise(1, 600))[0].shape == (1, 300)


@pytest.mark.parametrize(("target", "weakest", "scales"), [("micro", 0.6, 1), ("micro", 0.4, 4), (None, 0.6, 4)])
def test_micro_gets_one_scale_for_a_dense_layer_if_no_channel_loses_a_bit(target, weakest, scales):
    weights = noise(16, 4)
    weights *= np.float32([1, 1, 1, weakest]) / np.abs(weights).max(0)
    net = Net()
    y = net.op("MatMul", net.input(noise(1, 16)), weights)
    result = net.convert(y, quantize="int8", calibration=noise(9, 16), target=target, verify=False)
    ((_, inputs, _),) = operators(result.data, "FULLY_CONNECTED")
    assert len(inputs[1].scales) == scales
