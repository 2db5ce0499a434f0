import errno
import json
from pathlib import Path

import pytest

from support import TESTDATA, Net, noise
from tflite_exporter import pipeline
from tflite_exporter.cli import main

DIGITS = str(TESTDATA / "digits.pb")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_no_flags_are_needed(folder, capsys):
    assert main(["convert", DIGITS]) == 0
    summary = capsys.readouterr().out
    for words in ("image: float32[?, 8, 8, 1]", "digit: float32[?, 10]", "2 CONV_2D", "minimum runtime", "passed"):
        assert words in summary
    assert [path.name for path in folder.iterdir()] == ["digits.tflite"]
    assert main(["verify", DIGITS, "digits.tflite", "--sample", str(TESTDATA / "digits.npz")]) == 0


def test_json(folder, capsys):
    assert main(["convert", DIGITS, "-o", "m.tflite", "--shape", "image=4,8,8,1", "--no-verify", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["outputs"][0]["shape"] == [4, 10]
    assert report["size"] == (folder / "m.tflite").stat().st_size
    assert report["verification"]["status"] == "skipped"
    assert {"name": "SOFTMAX", "version": 1, "count": 1} in report["operators"]


@pytest.mark.parametrize(
    "words", [[], ["convert"], ["convert", DIGITS, "--shape", "image=a,b"], ["convert", DIGITS, "--set", "x"]]
)
def test_wrong_usage_exits_with_2(words):
    with pytest.raises(SystemExit) as caught:
        main(words)
    assert caught.value.code == 2


def test_a_failure_leaves_the_old_output(folder, capsys):
    (folder / "old.tflite").write_bytes(b"old")
    assert main(["convert", DIGITS, "-o", "old.tflite", "--outputs", "nothing"]) == 1
    assert capsys.readouterr().err.startswith(f"error: {DIGITS}: the graph has no output 'nothing'")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"old.tflite": b"old"}


@pytest.mark.parametrize(("trouble", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "Disk full"), 1)])
def test_trouble_while_writing_leaves_no_file(folder, monkeypatch, trouble, status):
    def write_half(model, path):
        Path(path).write_bytes(b"half")
        raise trouble

    monkeypatch.setattr(pipeline, "write_model", write_half)
    assert main(["convert", DIGITS]) == status
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("output", "message"),
    [("no/such.tflite", "cannot write"), (".", "not a plain file"), (DIGITS, "replace the source")],
)
def test_bad_outputs(capsys, output, message):
    assert main(["convert", DIGITS, "-o", output]) == 1
    assert message in capsys.readouterr().err


def test_names_cannot_control_the_terminal(folder, capsys):
    net = Net()
    net.op("Neg", net.input(noise(2), name="x\x1b[2J\nfake"))
    (folder / "model.pb").write_bytes(net.graph_def.SerializeToString())
    assert main(["convert", "model.pb"]) == 0
    assert r"x\x1b[2J\nfake: float32[2]" in capsys.readouterr().out
