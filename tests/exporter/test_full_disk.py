"""A write that the system refuses is blamed on the right place, and leaves nothing behind."""

import contextlib
import os
import sys
import tempfile

import numpy as np
import pytest

import tflite_exporter
from support import TESTDATA, Net, noise
from tflite_exporter import ConverterError
from tflite_exporter.cli import main

resource = pytest.importorskip("resource")
DIGITS = str(TESTDATA / "digits.pb")


@pytest.fixture(scope="module")
def digits():
    return tflite_exporter.convert(DIGITS).data


@pytest.fixture
def files_limited_to(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    # Python would leave cut-off bytecode behind.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    tempfile.gettempdir()

    @contextlib.contextmanager
    def limited(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited


NEEDING_SCRATCH_FILES = {
    "convert": lambda data: tflite_exporter.convert(DIGITS),
    "convert with a page": lambda data: tflite_exporter.convert(DIGITS, report="page.html"),
    "convert a .tflite": lambda data: tflite_exporter.convert(data),
    "verify": lambda data: tflite_exporter.verify(DIGITS, data),
    "run": lambda data: tflite_exporter.run(data, noise(1, 8, 8, 1)),
    "inspect": lambda data: tflite_exporter.inspect(DIGITS, report="page.html"),
    "inspect a .tflite": lambda data: tflite_exporter.inspect(data, report="page.html"),
}


@pytest.mark.parametrize("job", NEEDING_SCRATCH_FILES)
def test_a_full_temporary_folder(files_limited_to, digits, job):
    with pytest.raises(ConverterError, match=r"temporary folder: File too large.*TMPDIR"), files_limited_to(100):
        NEEDING_SCRATCH_FILES[job](digits)
    assert not os.listdir()


@pytest.mark.parametrize("job", NEEDING_SCRATCH_FILES)
def test_a_missing_temporary_folder(monkeypatch, tmp_path, digits, job):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(ConverterError, match=r"temporary folder: No such file.*TMPDIR"):
        NEEDING_SCRATCH_FILES[job](digits)


@pytest.mark.parametrize(
    ("words", "size", "blamed"),
    [
        (["convert", "model.pb", "-o", "new.tflite", "--report", "page.html"], 100, "new.tflite"),
        (["convert", "model.pb", "-o", "new.tflite", "--report", "page.html"], 2000, "page.html"),
        (["convert", "model.pb", "-o", "new.tflite", "--report", "page.html", "--c-array", "a"], 2000, "a.cc"),
        (["inspect", "model.tflite", "--report", "page.html"], 100, "page.html"),
        (["run", "model.tflite", "x.npy", "-o", "y.npz"], 100, "y.npz"),
    ],
)
def test_the_output_that_does_not_fit_is_named(files_limited_to, tmp_path, capsys, words, size, blamed):
    net = Net()
    net.op("Relu", net.input(noise(1, 4)))
    (tmp_path / "model.pb").write_bytes(net.graph_def.SerializeToString())
    tflite_exporter.convert("model.pb").save("model.tflite")
    np.save("x.npy", noise(1, 4))
    with files_limited_to(size):
        assert main(words) == 1
    assert f" {blamed}: cannot write: File too large" in capsys.readouterr().err
    assert sorted(os.listdir()) == ["model.pb", "model.tflite", "x.npy"]
