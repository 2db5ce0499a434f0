import pytest

from support.detectors import COLORS, color_detector
from tflite_exporter import ConverterError
from tflite_exporter.readers.tflite.description import describe
from tflite_exporter.readers.tflite.end_metadata import BOUNDARIES, EndMetadata, read_metadata


def test_each_result_is_described_wherever_it_stands():
    # As many rows as labels must not make the rows look like classes.
    net, (boxes, classes, scores, count) = color_detector(max_detections=len(COLORS))
    result = net.convert(scores, boxes, count, classes, labels=COLORS, std=255, verify=False)
    assert read_metadata(describe(result.data, "").metadata).outputs == (
        EndMetadata("score"),
        EndMetadata("location", boxes=(BOUNDARIES, (1, 0, 3, 2))),
        EndMetadata("number of detections"),
        EndMetadata("category", value_labels="labels.txt"),
    )
    assert not result.report.warnings


@pytest.mark.parametrize(
    ("labels", "ports", "message"),
    [
        (["???", *COLORS], 4, "4 labels, but the detection operator has 3 classes.*leave out the background"),
        (COLORS[:2], 4, "2 labels, but the detection operator has 3 classes; give one for each$"),
        (COLORS, 1, "name its four results with --outputs"),
    ],
)
def test_labels_that_do_not_fit(labels, ports, message):
    net, outputs = color_detector()
    with pytest.raises(ConverterError, match=message):
        net.convert(*outputs[:ports], labels=labels)
