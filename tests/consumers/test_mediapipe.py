"""MediaPipe's ImageClassifier and ObjectDetector read our metadata."""

import flatbuffers
import numpy as np
import pytest

from support.colors import UNFIT_FOR_MEDIAPIPE, calibration_images, color_net, expected_scores
from support.detectors import COLORS, color_detector, quarters
from support.tflite_files import packed, unpacked
from tflite_exporter import convert
from tflite_exporter.readers.tflite.description import describe

mediapipe = pytest.importorskip("mediapipe")
vision = pytest.importorskip("mediapipe.tasks.python.vision")
schema = pytest.importorskip("mediapipe.tasks.metadata.metadata_schema_py_generated")

LABELS = ["rouge écarlate", "緑", "أزرق"]
COLOR = (40, 220, 130)


def classify(result, folder):
    result.save(folder / "m.tflite")
    image = mediapipe.Image(mediapipe.ImageFormat.SRGB, np.full((16, 16, 3), COLOR, np.uint8))
    with vision.ImageClassifier.create_from_model_path(str(folder / "m.tflite")) as classifier:
        return {found.category_name: found.score for found in classifier.classify(image).classifications[0].categories}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"quantize": "float16"},
        {"quantize": "dynamic"},
        {"quantize": "int8", "calibration": calibration_images(-1, 1)},
        {"quantize": "int16x8", "calibration": calibration_images(-1, 1)},
        # The data covers less than the pixels do, which must not set the input's scale.
        {"quantize": "int8", "calibration": calibration_images(-0.8, 0.8), "io_type": "uint8"},
    ],
    ids=["float", "float16", "dynamic", "int8", "int16x8", "uint8"],
)
def test_labels_and_scores(options, tmp_path):
    (tmp_path / "names.txt").write_text("\r\n".join(LABELS) + "\r\n", encoding="utf-8-sig", newline="")
    result = color_net().convert("scores", labels=tmp_path / "names.txt", mean=127.5, std=127.5, **options)
    expected = dict(zip(LABELS, expected_scores(COLOR, 127.5, 127.5), strict=True))
    assert classify(result, tmp_path) == pytest.approx(expected, abs=0.015)


def test_an_unknown_batch_and_a_number_for_each_channel(tmp_path):
    shapes = {"image": [None, 4, 4, 3]}
    result = color_net().convert("scores", labels=LABELS, mean=[100, 100, 100], std=64, shapes=shapes)
    expected = dict(zip(LABELS, expected_scores(COLOR, 100, 64), strict=True))
    assert classify(result, tmp_path) == pytest.approx(expected, abs=1e-4)
    assert not result.report.warnings


def test_channels_that_differ_are_warned_of(tmp_path):
    result = color_net().convert("scores", labels=LABELS, mean=[10, 200, 100])
    assert "MediaPipe refuses" in result.report.warnings[0]
    with pytest.raises(NotImplementedError, match="Per-channel"):
        classify(result, tmp_path)


def detect(result, folder):
    """In an image whose top right quarter is blue, and whose bottom left quarter is a darker red."""
    result.save(folder / "m.tflite")
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[:50, 100:, 2], pixels[50:, :100, 0] = 255, 230
    with vision.ObjectDetector.create_from_model_path(str(folder / "m.tflite")) as detector:
        found = detector.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, pixels)).detections
    return {x.categories[0].category_name: list(vars(x.bounding_box).values()) for x in found}


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
@pytest.mark.parametrize("io_type", [None, "float32", "uint8"])
def test_a_detector_finds_known_boxes(io_type, order, tmp_path):
    net, outputs = color_detector()
    options = {"quantize": "int8", "calibration": quarters(20), "io_type": io_type} if io_type else {}
    result = net.convert(*(outputs[port] for port in order), labels=COLORS, std=255, **options)
    expected = {"blue": [110, 12.5, 80, 25], "red": [10, 62.5, 80, 25]}
    assert detect(result, tmp_path) == {name: pytest.approx(box, abs=1.5) for name, box in expected.items()}
    assert not result.report.warnings


@pytest.mark.parametrize("words", UNFIT_FOR_MEDIAPIPE)
def test_what_is_warned_of_is_refused(words, tmp_path):
    with pytest.raises((ValueError, RuntimeError, NotImplementedError)):
        (detect if "detector" in words else classify)(UNFIT_FOR_MEDIAPIPE[words](), tmp_path)


def test_labels_alone_are_enough(tmp_path):
    assert classify(color_net().convert("scores", labels=LABELS), tmp_path)["緑"] == pytest.approx(1)


def test_the_schema_reads_the_description_and_names():
    entry = describe(color_net().convert("scores", description="Три цвета").data, "").metadata["TFLITE_METADATA"]
    metadata = schema.ModelMetadataT.InitFromObj(schema.ModelMetadata.GetRootAs(entry))
    (subgraph,) = metadata.subgraphMetadata
    assert metadata.description.decode() == "Три цвета"
    assert subgraph.inputTensorMetadata[0].content.contentProperties.colorSpace == schema.ColorSpaceType.RGB
    assert [tensor.name for tensor in subgraph.outputTensorMetadata] == [b"scores"]


def test_a_file_that_is_converted_again_keeps_its_metadata(tmp_path):
    source = color_net().convert("scores", labels=LABELS, mean=127.5, std=127.5).data
    options = {"quantize": "int8", "calibration": calibration_images(-0.8, 0.8), "io_type": "uint8"}
    expected = dict(zip(LABELS, expected_scores(COLOR, 127.5, 127.5), strict=True))
    assert classify(convert(source, description="again", **options), tmp_path) == pytest.approx(expected, abs=0.015)


def test_new_labels_leave_the_rest_of_another_writer_s_metadata(tmp_path):
    model = unpacked(color_net().convert("scores", labels=COLORS, mean=127.5, std=127.5).data)
    buffer = model.buffers[next(entry.buffer for entry in model.metadata if entry.name == b"TFLITE_METADATA")]
    old = schema.ModelMetadataT.InitFromPackedBuf(bytes(buffer.data))
    old.author, old.subgraphMetadata[0].outputTensorMetadata[0].stats = "someone", schema.StatsT()
    old.subgraphMetadata[0].outputTensorMetadata[0].stats.max = [1.0]
    builder = flatbuffers.Builder()
    builder.Finish(old.Pack(builder), b"M001")
    buffer.data = list(builder.Output())
    result = convert(packed(model), labels=LABELS)
    expected = dict(zip(LABELS, expected_scores(COLOR, 127.5, 127.5), strict=True))
    assert classify(result, tmp_path) == pytest.approx(expected, abs=0.001)
    new = schema.ModelMetadataT.InitFromPackedBuf(describe(result.data, "").metadata["TFLITE_METADATA"])
    assert (new.author, new.subgraphMetadata[0].outputTensorMetadata[0].stats.max) == (b"someone", [1])
