import io
import struct
import zipfile

import numpy as np
import pytest

from support import Net, assert_same, noise, run
from support.colors import UNFIT_FOR_MEDIAPIPE, calibration_images, color_net
from tflite_exporter import ConverterError
from tflite_exporter.cli import main
from tflite_exporter.readers.tflite.description import describe
from tflite_exporter.writer.metadata.labels import read_labels

LABELS = ["red", "緑", "blue sky"]


def entry_of(data):
    return describe(data, "").metadata.get("TFLITE_METADATA")


@pytest.mark.parametrize(
    "text",
    ["red\n緑\nblue sky", "\ufeffred\r\n緑\r\nblue sky\r\n", "red\r緑\rblue sky\r", " red \n緑\t\nblue sky\n\n \n"],
)
def test_label_files_as_people_save_them(text, tmp_path):
    (tmp_path / "l.txt").write_bytes(text.encode())
    assert read_labels(tmp_path / "l.txt") == LABELS


def test_only_line_ends_separate_labels_and_blank_ones_keep_their_place(tmp_path):
    (tmp_path / "l.txt").write_bytes("\na\u2028b\n\nc\x85d\n".encode())
    assert read_labels(tmp_path / "l.txt") == ["", "a\u2028b", "", "c\x85d"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"caf\xe9\n", "save the file as UTF-8"),
        ("a\nb".encode("utf-16"), "save the file as UTF-8"),
        ("a\nb".encode("utf-16-le"), "in UTF-8"),
        (b"\n", "there are no labels"),
        (None, "No such file"),
    ],
)
def test_bad_label_files(content, message, tmp_path):
    if content is not None:
        (tmp_path / "l.txt").write_bytes(content)
    with pytest.raises(ConverterError, match=rf"l\.txt: .*{message}"):
        read_labels(tmp_path / "l.txt")


def test_the_flags_pack_labels_into_a_model_that_still_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.pb").write_bytes(color_net().graph_def.SerializeToString())
    (tmp_path / "private name.txt").write_text("\r\n".join(LABELS), encoding="utf-8-sig", newline="")
    flags = ["--labels", "private name.txt", "--mean", "1,2,3", "--std", "4", "--description", "Färben"]
    assert main(["convert", "m.pb", *flags]) == 0
    data = (tmp_path / "m.tflite").read_bytes()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        assert archive.read("labels.txt").decode() == "red\n緑\nblue sky\n"
        assert archive.getinfo("labels.txt").date_time == (1980, 1, 1, 0, 0, 0)
    assert b"private" not in data
    for part in (b"M001", "Färben".encode(), struct.pack("<I3f", 3, 1, 2, 3), struct.pack("<I3f", 3, 4, 4, 4)):
        assert part in entry_of(data)
    assert_same(run(data, np.zeros((1, 4, 4, 3), np.float32))[0], np.full((1, 3), 1 / 3, np.float32))


def test_nothing_is_written_unasked():
    assert entry_of(color_net().convert("scores").data) is None


def test_labels_without_normalization_are_warned_of():
    result = color_net().convert("scores", labels=LABELS)
    assert result.report.size == len(result.data)
    assert ["from 0 to 255" in warning for warning in result.report.warnings] == [True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": LABELS[:2]}, r"2 labels, but output 'scores' is \[1, 3\].*background"),
        ({"labels": [*LABELS, "more"]}, "4 labels"),
        ({"labels": ["a", "b\nc", "d"]}, "label 2 is not one line"),
        ({"labels": 3}, "a path or a list"),
        ({"description": 3}, "description"),
        ({"mean": [1, 2]}, "--mean has 2 numbers"),
        ({"std": [1, 2, 3, 4]}, "--std has 4 numbers"),
        ({"std": 0}, "cannot be 0"),
    ],
)
def test_what_does_not_fit_the_model(options, message):
    with pytest.raises(ConverterError, match=message):
        color_net().convert("scores", **options)


def test_normalization_needs_one_image():
    net = Net()
    total = net.op("AddV2", net.input(noise(1, 2, 2, 3)), net.input(noise(1, 2, 2, 3)))
    with pytest.raises(ConverterError, match="one image input, but the inputs are: x0, x1"):
        net.convert(total, mean=1)


@pytest.mark.parametrize(("mean", "warned"), [(100, False), ([100, 120, 140], True)])
def test_a_uint8_input_stands_for_the_normalization(mean, warned):
    options = {"quantize": "int8", "calibration": calibration_images(-1, 1), "io_type": "uint8"}
    result = color_net().convert("scores", mean=mean, std=50, **options)
    (image,) = result.report.inputs
    assert entry_of(result.data)
    assert any("copies pixels" in warning for warning in result.report.warnings) == warned
    assert ((image.scale, image.zero_point) == (pytest.approx(1 / 50), 100)) != warned


@pytest.mark.parametrize("words", UNFIT_FOR_MEDIAPIPE)
def test_what_mediapipe_refuses_is_warned_of(words):
    warnings = UNFIT_FOR_MEDIAPIPE[words]().report.warnings
    assert any(warning.startswith("MediaPipe refuses") and words in warning for warning in warnings)
