import numpy as np
import pytest

from support import TESTDATA, Net, noise
from tflite_exporter import ConverterError, convert, verify
from tflite_exporter.schema.ir import dtypes


def network(scale, shape=(2, 3)):
    net = Net()
    hidden = net.op("Mul", net.op("Sin", net.input(noise(2, 3), shape), name="wave"), scale, name="scaled")
    return net, net.op("Tanh", hidden, name="y")


def test_a_file_from_another_source_fails_at_the_first_node_that_differs():
    (ours, y), (theirs, _) = network(2.0), network(2.01)
    assert verify(ours.graph_def, ours.convert(y).data).status == "passed"
    with pytest.raises(ConverterError, match=r"output 'y'.* differ.*first that differs is node 'scaled' \(Mul\)"):
        verify(ours.graph_def, theirs.convert(y).data)


def test_a_file_with_a_fixed_shape_is_verified_at_that_shape():
    net, y = network(2.0, (None, 3))
    assert verify(net.graph_def, net.convert(y, shapes={"x0": [5, 3]}).data).runs == 1


def test_a_fault_that_shows_only_at_another_batch_size_is_found():
    def total(axis):
        net = Net()
        x = net.input(noise(1, 1), (None, 1))
        return net, net.op("Sub", x, net.op("Sum", x, axis, keep_dims=True), name="y")

    with pytest.raises(ConverterError, match="verification failed"):
        verify(total(0)[0].graph_def, total(1)[0].convert("y").data)


def test_near_ties_in_an_argmax_are_no_false_alarm():
    net, weights = Net(), noise(64, 8)
    # The first two classes differ only by rounding, in a way that depends on the order of summation.
    weights[:, 1] = weights[:, 0] * np.float32(1 + 2e-7)
    scores = net.op("Mul", net.op("MatMul", net.input(noise(500, 64)), weights), np.linspace(1, 1 + 1e-7, 8, dtype="f"))
    assert net.convert(net.op("ArgMax", scores, 1)).report.verification.status == "passed"


def test_an_ill_conditioned_sum_is_no_false_alarm():
    net, big = Net(), 1e5 * noise(300, 4)
    x = net.input(noise(2, 300))
    y = net.op("MatMul", net.op("ConcatV2", x, x, 1), np.concatenate([big, -big]))
    verification = net.convert(y, net.op("Neg", x)).report.verification
    assert verification.status in ("passed", "partly checked")


def test_indices_are_drawn_again_until_they_are_in_range():
    net = Net()
    y = net.op("GatherV2", noise(2, 3), net.input(np.zeros(50, np.int32)), 0)
    assert net.convert(y).report.verification.status == "passed"


def test_an_image_without_a_shape_is_checked_at_a_rank_that_suits_it():
    net = Net()
    x = net.input(noise(1, 4, 4, 3), shape=None)
    y = net.op("Conv2D", x, noise(3, 3, 3, 2), strides=(1, 1, 1, 1), padding="SAME")
    assert net.convert(net.op("Relu", y)).report.verification.status == "passed"


def test_an_output_that_is_empty_on_seeded_inputs_proves_nothing():
    net = Net()
    y = net.op("Where", net.op("Greater", net.input([1.0, 5000.0]), 1000.0), name="y")
    assert "empty" in net.convert(y).report.verification.not_checked["y"]
    assert net.convert(y, sample=net.feeds).report.verification.status == "passed"


@pytest.mark.parametrize("wrong_side", [1, 2])
def test_a_switch_is_tried_both_ways(wrong_side):
    def choice(wrong):
        net = Net()
        operands = [net.input(True), *[net.input(noise(3))] * 2]
        operands[wrong_side] = net.op("Mul", operands[wrong_side], 3.0 if wrong else 2.0)
        return net, net.op("SelectV2", *operands, name="y")

    with pytest.raises(ConverterError, match="verification failed"):
        verify(choice(False)[0].graph_def, choice(True)[0].convert("y").data)


def test_a_seeded_size_that_empties_a_slice_is_no_false_alarm():
    net = Net()
    corner = net.op("StridedSlice", net.input(noise(2, 4), (2, None)), [0, -1], [2, 9], [1, 1])
    y = net.op("Softmax", net.op("MatMul", corner, corner, transpose_a=True))
    assert net.convert(y).report.verification.status in ("passed", "not checked")
    assert net.check(y, expected=[[1.0]])


def test_random_outputs_are_not_checked_but_the_others_are():
    net = Net()
    x = net.input(noise(3))
    jittered = net.op("AddV2", x, net.op("RandomUniform", [3], dtype=dtypes.FLOAT32, name="jitter"), name="y")
    verification = net.convert(jittered, net.op("Neg", x)).report.verification
    assert verification.status == "partly checked"
    assert verification.not_checked == {"y": "node 'jitter' (RandomUniform) is random"}


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"a": noise(1), "b": noise(1)}, "the inputs are image"),
        ({"image": noise(1, 9, 8, 1)}, r"float32\[1, 9, 8, 1\], but the input is float32\[\?, 8, 8, 1\]"),
        (TESTDATA / "digits.pb", "digits.pb: it is not an .npz"),
        (TESTDATA / "none.npz", "none.npz: No such file"),
    ],
)
def test_bad_samples(sample, message):
    with pytest.raises(ConverterError, match=message):
        convert(TESTDATA / "digits.pb", sample=sample)


def test_a_quantized_file_is_judged_by_its_signal_to_noise_ratio():
    images = np.load(TESTDATA / "digits.npz")["image"]
    data = convert(TESTDATA / "digits.pb", quantize="int8", calibration=images[:50], io_type="int8").data
    verification = verify(TESTDATA / "digits.pb", data, sample={"image": images[50:]})
    assert verification.status == "passed"
    assert 20 < verification.snr < 70


def test_subnormal_numbers_that_a_kernel_takes_for_zeros_are_no_false_alarm():
    net, x = Net(), np.array([[0, -90, -95, -1]], np.float32)
    found = net.op("Where", net.op("Softmax", net.input(x)))
    assert net.convert(found, sample=net.feeds).report.verification.status == "not checked"
