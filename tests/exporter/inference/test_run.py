import json
import os
import signal
import zipfile

import numpy as np
import pytest
from PIL import Image

from support import TESTDATA, Net, noise
from support import run as interpret
from support.colors import calibration_images, color_net, expected_scores
from support.detectors import ANCHORS, DETECTION, OPTIONS
from tflite_exporter import ConverterError, convert, run
from tflite_exporter.cli import main
from tflite_exporter.runtime.runner import Runner

LABELS = ["red", "green \x1b[2J", "blue"]
COLOR = (40, 220, 130)
INT8 = {"quantize": "int8", "calibration": calibration_images(-1, 1)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (9, 7), COLOR).save("green.PNG")
    return tmp_path


def colors(**options):
    return color_net().convert("scores", verify=False, **options)


@pytest.fixture(scope="module")
def labelled():
    return colors(labels=LABELS, mean=127.5, std=127.5)


@pytest.fixture(scope="module")
def difference():
    net = Net()
    a, b = net.input(noise(1, 3), name="a"), net.input(np.zeros((1, 3), np.int32), name="b")
    return net.convert(net.op("Sub", a, net.op("Cast", b, DstT=net.types[a]), name="file"), verify=False)


@pytest.mark.parametrize(
    "options",
    [
        {"mean": [100, 120, 140], "std": 150},
        {**INT8, "io_type": "int8", "mean": 127.5, "std": 127.5},
        {**INT8, "io_type": "uint8", "mean": 127.5, "std": 127.5},
    ],
    ids=["float", "int8", "uint8"],
)
def test_pixels_are_resized_normalized_and_quantized_by_the_file(options):
    model, expected = colors(labels=LABELS, **options), expected_scores(COLOR, options["mean"], options["std"])
    for given in ("green.PNG", np.full((4, 4, 3), COLOR, np.uint8)):
        result = run(model, given)
        np.testing.assert_allclose(result.outputs["scores"], [expected], atol=0.01)
        assert [guess.label for guess in result.predictions[0].guesses] == [LABELS[1], LABELS[2], LABELS[0]]
        assert not result.warnings


def test_flags_replace_the_metadata(labelled):
    result = run(labelled, "green.PNG", std=-100, labels=["x", "y", "z"], top=1)
    (guess,) = result.predictions[0].guesses
    assert guess == ("x", 0, pytest.approx(expected_scores(COLOR, 0, -100)[0], abs=1e-5), None)
    with pytest.raises(ConverterError, match="2 labels, but no output has a score for each"):
        run(labelled, "green.PNG", labels=["x", "y"])
    with pytest.raises(ConverterError, match="apply to pictures"):
        run(labelled, noise(1, 4, 4, 3), mean=1)


def test_guessed_normalization_and_clipping_are_warnings():
    model = colors(**INT8, io_type="int8")
    result = run(model, "green.PNG")
    np.testing.assert_allclose(result.outputs["scores"], [expected_scores(COLOR, 128, 128)], atol=0.03)
    assert "does not say how to normalize" in result.warnings[0]
    assert "clips 100% of the values" in run(model, np.full((1, 4, 4, 3), 200.0)).warnings[0]
    stored = np.full((1, 4, 4, 3), COLOR).astype(np.int8)
    np.testing.assert_array_equal(
        run(model, stored).outputs["scores"], (interpret(model.data, stored)[0] + 128.0) / 256
    )


def test_the_digit_classifier_gives_tensorflows_outputs():
    model, recorded = convert(TESTDATA / "digits.pb", verify=False), np.load(TESTDATA / "digits.npz")
    np.testing.assert_allclose(run(model, TESTDATA / "digits.npz").outputs["digit"], recorded["digit"], atol=1e-5)
    result = run(model, TESTDATA / "seven.png", std=255, labels=TESTDATA / "digit_labels.txt")
    assert result.predictions[0].guesses[0].label == "seven"


def test_grey_pictures_need_no_channel_axis_and_keep_their_order():
    model, recorded = convert(TESTDATA / "digits.pb", verify=False), np.load(TESTDATA / "digits.npz")
    grey = recorded["image"][..., 0]
    result = run(model, grey[0], {"image": grey[1:9]}, grey[9])
    np.testing.assert_allclose(result.outputs["digit"], recorded["digit"][:10], atol=1e-5)


def test_nan_is_a_warning_and_a_folder_is_refused(labelled, folder):
    assert "is given NaN" in run(labelled, np.full((4, 4, 3), np.nan)).warnings[0]
    with pytest.raises(ConverterError, match="this is a folder; give the files in it"):
        run(labelled, folder)


def test_several_files_and_rows_run_in_turn(labelled, capsys):
    labelled.save("m.tflite")
    np.save("a=b.npy", np.broadcast_to(np.eye(3)[np.arange(12) % 3, None, None], (12, 4, 4, 3)))
    assert main(["run", "m.tflite", "green.PNG", "--top", "1", "a=b.npy", "-o", "out.npz"]) == 0
    assert np.load("out.npz")["scores"].argmax(1).tolist() == [1, *[0, 1, 2] * 4]
    lines = capsys.readouterr().out.splitlines()
    assert lines[:4] == ["green.PNG", r"   0.5756  green \x1b[2J", "a=b.npy, row 0", "   0.5761  red"]
    assert lines[-2:] == ["and 2 more, which --json lists", "Wrote out.npz"]


@pytest.mark.parametrize(
    "words", [["a.npy", "b.npy"], ["b=b.npy", "a.npy"], ["b.npy", "a=named.npz"], ["named.npz"], ["ordered.npz"]]
)
def test_inputs_go_by_position_or_by_name(difference, words, capsys):
    difference.save("m.tflite")
    a, b = np.array([[5, np.nan, 1]]), np.array([[1, 2, 3]])
    np.save("a.npy", a), np.save("b.npy", b), np.savez("named.npz", b=b, other=0, a=a), np.savez("ordered.npz", a, b)
    assert main(["run", "m.tflite", *words, "--json", "-o", "out.npz"]) == 0
    np.testing.assert_array_equal(np.load("out.npz")["file"], a - b)
    (output,) = json.loads(capsys.readouterr().out)["outputs"]
    assert output == {
        "name": "file",
        "dtype": "float32",
        "shape": [1, 3],
        "min": -2,
        "max": 4,
        "mean": 1,
        "not_finite": 1,
    }


ROW = np.ones((1, 3))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([ROW], "nothing is given for 'b'; add b=FILE"),
        ([ROW] * 3, "2 inputs, but more are given"),
        ([{"A": ROW}], "no input 'A'.*Did you mean 'a'"),
        ([{"a": ROW, "b": ROW}, {"a": ROW}], "'a' is given twice"),
        ([np.ones((1, 4)), ROW], r"is \[1, 4\], but input 'a' is \[1, 3\]"),
        ([ROW, ROW / 2], "int32, which cannot hold its values"),
        ([ROW, ROW * 2**40], "int32, which cannot hold its values"),
        ([["x", "y", "z"], ROW], "but input 'a' is float32"),
        ([[[1], [1, 2]], ROW], "neither a path nor an array"),
        ([np.ones((2, 3)), ROW], "different numbers of batches"),
        (["green.PNG", ROW], "an image does not fit"),
        (["missing.npy", ROW], "missing.npy: No such file"),
        (["short.npy", ROW], "short.npy: this is not a whole .npy file"),
        (["objects.npy", ROW], "objects.npy: this is not a whole .npy file of a plain array"),
        (["others.npz"], "has the arrays x, y, but the inputs are a, b"),
        ([__file__, ROW], "neither an array nor a picture"),
    ],
)
def test_bad_inputs_are_refused(difference, inputs, message):
    np.save("short.npy", ROW), os.truncate("short.npy", 130)
    np.save("objects.npy", np.array([{}])), np.savez("others.npz", x=ROW, y=ROW)
    with pytest.raises(ConverterError, match=message):
        run(difference, *inputs)


def test_a_failure_leaves_every_file_as_it_was(labelled, folder, capsys, monkeypatch):
    labelled.save("m.tflite")
    (folder / "out.npz").write_bytes(b"old")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for words, message in [
        (["m.tflite", "green.PNG", "-o", "m.tflite"], "would replace the source"),
        (["m.tflite", "image=green.PNG", "-o", "green.PNG"], "would replace the source"),
        (["m.tflite", "green.PNG", "--signature", "x", "-o", "out.npz"], "its signatures are serving_default"),
        ([str(TESTDATA / "digits.pb"), "green.PNG", "-o", "out.npz"], "not a .tflite file; convert it first"),
    ]:
        assert main(["run", *words]) == 1
        assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_crash_of_the_interpreter_is_an_error(labelled, monkeypatch, request):
    if request.config.getoption("--fresh-children"):
        pytest.skip("only a forked child inherits the patch")
    monkeypatch.setattr("threading.active_count", lambda: 1)
    monkeypatch.setattr(Runner, "run", lambda *arguments: signal.raise_signal(signal.SIGKILL))
    with pytest.raises(ConverterError, match="the interpreter failed: its process aborted"):
        run(labelled, "green.PNG")


def test_a_custom_operator_is_named():
    net = Net()
    model = net.convert(net.op("Mine", net.input(ROW.astype(np.float32))), allow_custom_ops=True)
    with pytest.raises(ConverterError, match=r"lacks a kernel .*\(Mine\)"):
        run(model, ROW)


def test_text_goes_in_and_comes_out():
    net = Net()
    model = net.convert(net.op("Reshape", net.input(np.array([b"a", b"b"], object)), [2, 1], name="y"), verify=False)
    run(model, np.array(["é", "x"])).save("out.npz")
    assert np.load("out.npz")["y"].tolist() == [["é".encode()], [b"x"]]


def test_missing_labels_are_a_warning(labelled):
    labelled.save("m.tflite")
    with zipfile.ZipFile("m.tflite") as archive:
        start = archive.infolist()[0].header_offset
    result = run(labelled.data[:start], "green.PNG")
    assert (result.predictions, list(result.outputs)) == ((), ["scores"])
    assert "which are missing or damaged" in result.warnings[0]


def test_a_detector_gives_boxes_whatever_the_order_of_its_outputs(capsys):
    net, scores = Net(), np.zeros((1, len(ANCHORS), 3), np.float32)
    scores[0, 7, 2] = 0.75
    net.op(
        DETECTION,
        net.input(np.zeros((1, len(ANCHORS), 4), np.float32)),
        net.input(scores),
        ANCHORS,
        name="d",
        **OPTIONS,
    )
    model = net.convert("d:2", "d:0", "d:3", "d:1", verify=False)
    y, x, height, width = ANCHORS[7]
    (prediction,) = run(model, net.feeds, labels=["cat", "dog", "bird"]).predictions
    box = pytest.approx((x - width / 2, y - height / 2, x + width / 2, y + height / 2), abs=1e-6)
    assert prediction.guesses == (("bird", 2, 0.75, box),)
    model.save("m.tflite"), np.savez("in.npz", **net.feeds)
    assert main(["run", "m.tflite", "in.npz"]) == 0
    assert f"0.7500  class 2: left {x - width / 2:.3f}, top" in capsys.readouterr().out
