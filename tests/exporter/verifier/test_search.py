"""Agreeing counts only on inputs that bring the model to life."""

import numpy as np
import pytest

from support import Net, noise
from tflite_exporter import ConverterError, verify
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Dim
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.verifier import inner
from tflite_exporter.verifier.shapes import candidate_shapes


def first_shapes(*shapes):
    return next(candidate_shapes([Value(dtypes.FLOAT32, shape) for shape in shapes]))


def test_sizes_go_by_the_role_of_each_axis():
    assert first_shapes((Dim(), 3, Dim(), Dim())) == [(1, 3, 48, 64)]
    assert first_shapes((Dim(), Dim(), Dim(), 3)) == [(1, 32, 48, 3)]


def test_a_symbol_has_one_size():
    length = Dim()
    assert first_shapes((1, length), (length, 5), (2, 2, length)) == [(1, 48), (48, 5), (2, 2, 48)]


def dense(weights, shift=0.0, gain=1.0, last="Relu"):
    net = Net()
    net.op(last, net.op("AddV2", net.op("MatMul", net.input(noise(1, 16)), weights * gain, name="scores"), shift))
    return net


def test_an_ordinary_model_is_run_once():
    net = dense(noise(16, 8))
    assert verify(net.graph_def, net.convert().data).runs == 1


@pytest.mark.parametrize(
    "form",
    [{"shift": -1.0, "gain": 0.01}, {"gain": 1e4, "last": "Softmax"}],
    ids=["dead on small numbers", "saturated"],
)
def test_a_fault_that_the_first_inputs_hide_is_found(form):
    weights = noise(16, 8)
    ours, theirs = dense(weights, **form), dense(weights * 1.05, **form)
    assert ours.convert().report.verification.status == "passed"
    with pytest.raises(ConverterError, match="verification failed"):
        verify(ours.graph_def, theirs.convert().data)


def test_a_model_that_nothing_brings_to_life_is_not_checked():
    net = dense(noise(16, 8), shift=-1e6)
    verification = net.convert().report.verification
    assert verification.status == "not checked"
    assert "hardly responds" in next(iter(verification.not_checked.values()))


def test_an_output_that_depends_on_no_input_gets_a_warning():
    net = Net()
    report = net.convert(net.op("Neg", net.input(noise(3))), net.op("Abs", noise(3), name="fixed")).report
    assert [warning.partition(";")[0] for warning in report.warnings] == ["output 'fixed' depends on no input"]


def test_a_file_that_was_calibrated_on_black_pictures_does_not_pass():
    net, pixels = dense(noise(16, 8), gain=0.01, shift=3.0), np.abs(noise(40, 16)) * 80
    good, bad = (net.convert(quantize="int8", calibration=data).data for data in (pixels, noise(40, 16)))
    assert verify(net.graph_def, good, sample={"x0": pixels[:1]}).status == "passed"
    assert verify(net.graph_def, bad).status == "not checked"


def test_strides_of_zero_at_another_scale_are_no_false_alarm():
    net = Net()
    bounds = [net.input(np.array(numbers, np.int32)) for numbers in ([0, 0], [2, 3], [1, 1])]
    y = net.op("StridedSlice", net.input(noise(2, 3)), *bounds, shrink_axis_mask=1)
    assert net.convert(y).report.verification.status in ("passed", "not checked")


def test_an_output_that_is_always_empty_needs_no_other_inputs():
    net = Net()
    verification = net.convert(net.op("Slice", net.input(noise(2, 3)), [0, 0], [2, 0])).report.verification
    assert (verification.status, verification.runs) == ("passed", 1)


def test_an_inner_infinity_that_the_runtime_clamps_is_no_fault():
    net = Net()
    x = net.op("Relu", net.input(noise(4, 8)))
    y = net.op("ArgMin", net.op("SelectV2", net.op("Less", net.op("RealDiv", 1.0, x), -1.0), -1.0, x), 1)
    assert net.convert(y).report.verification.status == "passed"


def test_the_largest_float_of_an_empty_segment_is_not_taken_for_a_clamped_infinity():
    largest = np.finfo(np.float32).max
    wanted = np.float32([largest, np.inf, -largest, -np.inf])
    np.testing.assert_array_equal(inner._unclamped(wanted.clip(-largest, largest), wanted), wanted)
