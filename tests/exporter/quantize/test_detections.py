import numpy as np
import pytest

from support import run
from support.detectors import color_detector, quarters
from tflite_exporter.quantize.detections import DetectionPairing


@pytest.mark.parametrize(("mode", "io_type"), [("int8", "uint8"), ("int16x8", "int16")])
def test_detections_stay_float_whatever_the_io_type(mode, io_type):
    net, (boxes, classes, scores, count) = color_detector()
    outputs = boxes, classes, scores, count, net.op("AddV2", classes, 1000.0)
    result = net.convert(*outputs, quantize=mode, io_type=io_type, calibration=quarters(3), verify=False)
    (image,) = result.report.inputs
    assert (image.dtype, {info.dtype for info in result.report.outputs}) == (io_type, {"float32"})
    got = run(result.data, np.rint(quarters(1) / image.scale + image.zero_point).astype(io_type))
    assert got[3] == 4 and sorted(got[4][0, :4]) == sorted(1000 + quarters(1)[0, ::4, ::4].argmax(-1).reshape(-1))


def test_detections_that_swap_places_are_no_loss():
    net, outputs = color_detector()
    report = net.convert(*outputs, quantize="int8", calibration=quarters(40)).report
    assert min(output.snr for output in report.quantization.outputs) > 30 and not report.warnings


def test_a_lost_detection_still_counts(tmp_path):
    net, outputs = color_detector(max_detections=3)
    result = net.convert(*outputs, verify=False)
    result.save(tmp_path / "m.tflite")
    exact = run(result.data, quarters(1))
    got = [np.insert(array[:, :0:-1], 2, 0, axis=1) for array in exact[:3]] + exact[3:]
    paired = DetectionPairing(str(tmp_path / "m.tflite")).reordered(result.report.signatures[0], exact, got)
    for array, wanted in zip(paired[:3], exact, strict=False):
        assert not array[:, 0].any() and np.array_equal(array[:, 1:], wanted[:, 1:])
