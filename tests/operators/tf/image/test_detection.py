import numpy as np
import pytest

from support import Net, noise, operator_counts, run
from support.detectors import ANCHORS, DETECTION, OPTIONS
from tflite_exporter import ConverterError, convert, inspect
from tflite_exporter.schema.ir.dtypes import FLOAT32


def detector(batch=1, columns=4, scores=None, **options):
    net = Net()
    boxes = net.input(noise(1, len(ANCHORS), 6), shape=(batch, len(ANCHORS), 6))
    scores = net.input(noise(1, len(ANCHORS), columns) if scores is None else scores)
    # The operators before it leave their results in the memory that it does not write.
    boxes, scores = net.op("Tanh", net.op("Neg", boxes)), net.op("Sigmoid", net.op("Mul", scores, 1.5))
    net.op(DETECTION, boxes, scores, ANCHORS, name="detect", **OPTIONS | options)
    return net, [f"detect:{port}" for port in range(4)]


def verified(net, *outputs, **options):
    result = net.convert(*outputs, sample=net.feeds, **options)
    assert result.report.verification.status == "passed", result.report.verification
    return result


@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"columns": 3},
        {"nms_score_threshold": 0.93},
        {"nms_iou_threshold": 0.01, "max_detections": 30},
        {"max_classes_per_detection": 2, "detections_per_class": 1},
        {"max_classes_per_detection": 5, "nms_score_threshold": 0.9},
        {"scores": np.zeros((1, len(ANCHORS), 4), np.float32), "nms_score_threshold": 0.5},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_kernel_agrees_with_the_runtime(options, regular):
    net, outputs = detector(use_regular_nms=regular, **options)
    result = verified(net, *outputs)
    assert list(operator_counts(result)).count(DETECTION) == 1 and "SELECT_V2" not in operator_counts(result)
    assert run(result.data, *net.feeds.values())[3] > 0


def test_the_node_of_tensorflow_1_needs_no_flag():
    net, _ = detector(batch=None)
    node = net.graph_def.node[-1]
    node.attr["_output_quantized"].b = node.attr["_support_output_type_float_in_quantized_op"].b = True
    node.attr["_output_types"].list.type.extend([FLOAT32.tensorflow] * 4)
    report = convert(net.graph_def).report
    assert [info.shape for info in report.signatures[0].outputs] == [(1, 5, 4), (1, 5), (1, 5), (1,)]
    assert (report.verification.status, inspect(net.graph_def).obstacles) == ("passed", ())


def test_stale_rows_reach_no_other_operator_and_no_app_without_the_count():
    net, (boxes, classes, scores, count) = detector(nms_score_threshold=0.93, max_detections=30)
    result = verified(net, net.op("Sum", scores, 1), boxes, net.op("AddV2", classes, 1.0), count)
    assert operator_counts(result)["SELECT_V2"] == 2
    (alone,) = run(verified(net, boxes).data, *net.feeds.values())
    assert alone[0, 0].any() and not alone[0, 10:].any()


@pytest.mark.parametrize("mode", ["dynamic", "float16", "int8"])
def test_it_stays_float_in_a_quantized_model(mode):
    net, outputs = detector(nms_score_threshold=0.9, max_detections=30)
    calibration = {"calibration": [net.feeds]} if mode == "int8" else {}
    exact, quantized = (
        run(net.convert(*outputs, verify=False, **options).data, *net.feeds.values())
        for options in ({}, {"quantize": mode, **calibration})
    )
    np.testing.assert_allclose(quantized[2][0, :3], exact[2][0, :3], atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": 2}, "only a batch of 1"),
        ({"columns": 5}, "do not fit 3 classes"),
        ({"y_scale": None}, "y_scale is missing"),
        ({"h_scale": 0.0}, "h_scale must be above 0"),
        ({"nms_iou_threshold": 1.5}, "at most 1"),
        ({"max_detections": 2**30}, "lower max_detections"),
    ],
)
def test_what_the_runtime_would_reject_is_refused(options, message):
    net, outputs = detector(**options)
    with pytest.raises(ConverterError, match=f"'detect'.*{message}"):
        net.convert(*outputs)
