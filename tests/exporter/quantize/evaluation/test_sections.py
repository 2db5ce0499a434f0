"""The layers of a large model are compared section by section. Here a section may end after any node."""

import numpy as np
import pytest

from support import Net, noise
from support.quantized import classifier, pictures
from support.recurrent import FUSING, converted
from tflite_exporter.quantize import job
from tflite_exporter.quantize.evaluation import layers, sections, shortcut
from tflite_exporter.schema.ir import dtypes


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """A spy would learn nothing of a comparison in the background."""
    monkeypatch.setattr(job, "fits_twice", lambda path: False)


@pytest.fixture
def cuts(monkeypatch):
    """How many cuts each comparison has made."""
    counts, probes = [], layers.LayerComparison._probes

    def spy(comparison, candidate, ends):
        counts.append(len(ends))
        return probes(comparison, candidate, ends)

    monkeypatch.setattr(layers.LayerComparison, "_probes", spy)
    monkeypatch.setattr(shortcut, "PARALLEL_FROM_BYTES", 0)
    return counts


def figures(result):
    report = result.report.quantization
    # Beyond 120 dB there is only the rounding of float32, in which XNNPACK differs from the interpreter's own kernels.
    by_layer = (figure for layer in report.layers for figure in (layer.name, min(layer.snr, 120)))
    return [*(output.snr for output in report.outputs), *by_layer]


def assert_as_uncut(monkeypatch, cuts, convert):
    whole = convert()
    assert cuts == [0]
    assert whole.report.quantization.layers
    cuts.clear()
    monkeypatch.setattr(sections, "_SECTION_BYTES", 0)
    monkeypatch.setattr(sections, "_COPIES_AT_A_CUT", 0)
    assert figures(convert()) == pytest.approx(figures(whole), abs=0.05)


def dense(net, x):
    return net.op("Tanh", net.op("MatMul", x, noise(128, 128) / 8))


@pytest.mark.parametrize("mode", ["float16", "dynamic", "int8", "int16x8"])
def test_the_figures_are_those_of_the_whole_model(monkeypatch, cuts, mode):
    net, _ = classifier()
    data = {"calibration": pictures(4)} if "int" in mode else {}
    assert_as_uncut(monkeypatch, cuts, lambda: net.convert(quantize=mode, **data))
    assert cuts == [4]


@pytest.mark.cross_validates
@pytest.mark.parametrize("mode", ["float16", "dynamic", "int8"])
def test_the_figures_are_the_same_while_other_models_are_measured_beside(monkeypatch, mode):
    net, _ = classifier()
    monkeypatch.setattr(sections, "_SECTION_BYTES", 0)
    monkeypatch.setattr(sections, "_COPIES_AT_A_CUT", 0)
    in_turn = net.convert(quantize=mode, calibration=pictures(10))
    monkeypatch.setattr(job, "fits_twice", lambda path: True)
    beside = net.convert(quantize=mode, calibration=pictures(10))
    assert beside.report.quantization.layers
    assert (beside.data, beside.report.quantization) == (in_turn.data, in_turn.report.quantization)


@pytest.mark.parametrize("mode", ["float16", "dynamic"])
def test_shared_weights_shapes_inputs_and_early_outputs_reach_later_sections(monkeypatch, cuts, mode):
    net, weights = Net(), noise(128, 128) / 8
    x, shared = net.input(noise(2, 128), shape=(None, 128)), net.const(weights)
    early = net.op("MatMul", x, shared)
    filled = net.op("Fill", net.op("Shape", early), net.op("Max", x, [0, 1]))
    y = net.op("AddV2", net.op("MatMul", dense(net, early), shared), filled)
    outputs = net.op("Mul", y, x), net.op("ArgMax", early, 1), early, net.op("Identity", x)
    assert_as_uncut(monkeypatch, cuts, lambda: net.convert(*outputs, quantize=mode))
    assert len(cuts) == 1
    assert cuts[0] > 5


def test_no_cut_is_made_where_large_tensors_would_cross_it(monkeypatch, cuts):
    net = Net()
    wide = net.op("Tanh", net.op("AddV2", net.input(noise(128, 1)), noise(128)))
    narrow = net.op("Max", wide, 1, keep_dims=True)
    monkeypatch.setattr(sections, "_SECTION_BYTES", 0)
    net.convert(net.op("Sin", narrow), quantize="float16")
    assert cuts == [1]


@pytest.mark.parametrize(("mode", "xnnpack"), [("dynamic", [False, True, False]), ("float16", [True])])
def test_only_attention_runs_with_xnnpack_among_integer_kernels(monkeypatch, mode, xnnpack):
    net, used, write = Net(), [], layers.write_probe
    x = dense(net, net.input(noise(512, 128)))
    attention = net.op("Softmax", net.op("MatMul", x, x, transpose_b=True))
    y = dense(net, net.op("MatMul", attention, x))

    def spy(model, watched, path, with_xnnpack):
        used.append(with_xnnpack)
        return write(model, watched, path, with_xnnpack)

    monkeypatch.setattr(layers, "write_probe", spy)
    assert net.convert(y, quantize=mode).report.quantization.layers
    assert used[1::2] == xnnpack


def test_a_model_with_an_empty_inner_tensor_is_compared_whole(monkeypatch, cuts):
    net = Net()
    y = dense(net, net.input(noise(2, 128)))
    none = net.op("Where", net.op("Greater", y, np.float32(2)))
    count = net.op("Cast", net.op("Size", net.op("Mul", none, none)), DstT=dtypes.FLOAT32)
    z = dense(net, net.op("AddV2", y, count))
    assert_as_uncut(monkeypatch, cuts, lambda: net.convert(z, quantize="float16"))
    assert [count > 0 for count in cuts] == [True, False]


@pytest.mark.parametrize("name", ["stateful", "both ways"])
def test_a_model_whose_layers_keep_a_state_is_not_cut(monkeypatch, cuts, name):
    make, _ = FUSING[name]
    assert_as_uncut(monkeypatch, cuts, lambda: converted(make(), quantize="float16", verify=False)[0])
    assert cuts == [0]
