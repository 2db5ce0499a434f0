"""MediaPipe's ImageClassifier reads our metadata."""

import numpy as np
import pytest

from support.colors import calibration_images, color_net, expected_scores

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


def test_labels_alone_are_enough(tmp_path):
    assert classify(color_net().convert("scores", labels=LABELS), tmp_path)["緑"] == pytest.approx(1)


def test_the_schema_reads_the_description_and_names():
    from tflite_exporter.readers.tflite.description import describe

    entry = describe(color_net().convert("scores", description="Три цвета").data, "").metadata["TFLITE_METADATA"]
    metadata = schema.ModelMetadataT.InitFromObj(schema.ModelMetadata.GetRootAs(entry))
    (subgraph,) = metadata.subgraphMetadata
    assert metadata.description.decode() == "Три цвета"
    assert subgraph.inputTensorMetadata[0].content.contentProperties.colorSpace == schema.ColorSpaceType.RGB
    assert [tensor.name for tensor in subgraph.outputTensorMetadata] == [b"scores"]
