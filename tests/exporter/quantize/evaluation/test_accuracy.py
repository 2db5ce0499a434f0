import json

import numpy as np
import pytest
from PIL import Image

from support import Net, noise, run
from tflite_exporter import ConverterError
from tflite_exporter.cli import main

# The class of a picture is its brightest channel. Every fourth label is wrong.
PIXELS = np.tile(np.eye(3, dtype=np.uint8)[np.arange(12) % 3, None, None] * 100 + 9, (1, 2, 2, 1))
X, Y = PIXELS.astype(np.float32), (np.arange(12) + (np.arange(12) % 4 == 0)) % 3


def colors(batch=None):
    net = Net()
    x = net.op("Mean", net.input(X[:1], (batch, 2, 2, 3), "image"), [1, 2], name="means")
    net.op("Softmax", x, name="scores")
    return net


def evaluated(data, net=None, outputs=("scores",), **options):
    return (net or colors()).convert(*outputs, quantize="float16", evaluate=data, **options).report


def class_folders(folder, names):
    for number, (pixels, label) in enumerate(zip(PIXELS, Y, strict=True)):
        (folder / names[label]).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(folder / names[label] / f"{number}.png")
    return folder


def saved(folder, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return folder / "data.npz"


FORMS = {
    "npz": lambda folder: (saved(folder, x=X, digit=Y, rate=8000), {}),
    "npz with more": lambda folder: (saved(folder, image=X, ids=Y + 1, Labels=Y[:, None].astype("f")), {}),
    "one-hot": lambda _: ({"x": X, "y": np.eye(3)[Y]}, {}),
    "pair": lambda _: ((X, Y), {}),
    "pair of pixels": lambda _: ((PIXELS, Y.tolist()), {"std": 255}),
    "batches": lambda _: ([(X[:5], Y[:5]), (X[5:], Y[5:])], {}),
    "single rows": lambda _: (zip(X, Y, strict=True), {}),
    "sorted folders": lambda folder: (class_folders(folder, ["a", "b", "c"]), {}),
    "numbered folders": lambda folder: (class_folders(folder, ["0", "1", "02"]), {}),
    "named folders": lambda folder: (class_folders(folder, "RGB"), {"labels": ["r", "g", "b"], "mean": 0}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_labels(form, tmp_path):
    data, options = FORMS[form](tmp_path)
    report = evaluated(data, **options)
    assert (report.quantization.accuracy, report.warnings) == ((("scores", 0.75, 0.75, 12),), ())


def test_a_fixed_batch_leaves_out_the_labels_of_the_rest():
    assert evaluated((X, Y), colors(5)).quantization.accuracy == (("scores", 0.7, 0.7, 10),)


def test_the_output_that_decides_is_scored():
    net = colors()
    net.op("Neg", "means", name="features")
    net.op("ArgMax", "means", 1, name="class")
    net.op("Sigmoid", net.op("MatMul", "means", np.float32([[-1], [-1], [1]])), name="is_blue")
    assert evaluated((X, Y), net, ["features", "scores"]).quantization.accuracy[0][:2] == ("scores", 0.75)
    assert evaluated((X, Y), net, ["class"]).quantization.accuracy[0][:2] == ("class", 0.75)
    assert evaluated((X, Y == 2), net, ["is_blue"]).quantization.accuracy[0][:2] == ("is_blue", 10 / 12)


def test_the_command_reports_the_accuracy_of_the_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.pb").write_bytes(colors().graph_def.SerializeToString())
    # Ties that int8 cannot break.
    x = np.concatenate([X, 50 + noise(8, 2, 2, 3) / 100])
    y = x.mean((1, 2)).argmax(1)
    np.save("calibration.npy", X[:3])
    command = ["convert", "m.pb", "--quantize=int8", "--calibration=calibration.npy", "--report=r.html"]
    assert main([*command, "--evaluate", str(saved(tmp_path, x=x, y=y)), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    after = np.mean(run((tmp_path / "m.tflite").read_bytes(), x)[0].argmax(1) == y)
    assert after < 1
    assert report["quantization"]["accuracy"] == [{"output": "scores", "before": 1, "after": after, "labels": 20}]
    assert "12 of the 20 evaluation samples are calibration samples too" in report["warnings"][0]
    assert main([*command, "--evaluate=data.npz"]) == 0
    for text in (capsys.readouterr().out, (tmp_path / "r.html").read_text()):
        assert f"100.00% in float, {after:.2%} quantized, of 20 labels" in text
        assert "90% interval" in text


@pytest.mark.parametrize(
    ("labels", "warning"), [(Y + 1, "no output has a score for each of the labels 1 to 3"), ((Y + 1) % 3, "even in")]
)
def test_labels_that_do_not_fit_are_a_warning(labels, warning):
    assert warning in evaluated((X, labels)).warnings[0]


def test_fewer_folders_than_classes_cannot_be_numbered(tmp_path):
    report = evaluated(class_folders(tmp_path, "acc"))
    assert (report.quantization.accuracy, "with --labels" in report.warnings[0]) == ((), True)
    with pytest.raises(ConverterError, match="c: --labels has no such class"):
        evaluated(tmp_path, labels=["a", "b", "d"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X, Y[1:]), "11 labels for 12 samples"),
        ({"x": X, "a": Y, "b": Y}, "any of a, b may be the labels"),
        ((PIXELS, Y), "say what pixels mean with --mean and --std"),
        ([], "the evaluation data has no samples"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(ConverterError, match=message):
        evaluated(data)
