import os
from pathlib import Path

import numpy as np
import pytest

from support.colors import calibration_images, color_net
from tflite_exporter import ConverterError
from tflite_exporter.cli import main
from tflite_exporter.reports.depfile import depfile_bytes


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.pb").write_bytes(color_net().graph_def.SerializeToString())


def test_escaping():
    text = depfile_bytes("a b.tflite", ["#1 $x:y.pb", None, {"x": 1}, "5%.txt", "5%.txt"]).decode()
    assert text == "a\\ b.tflite: \\\n  \\#1\\ $$x\\:y.pb \\\n  5%.txt\n\\#1\\ $$x\\:y.pb:\n"


def test_a_path_without_a_spelling_is_refused():
    with pytest.raises(ConverterError, match="cannot name a file with '='"):
        depfile_bytes("m.tflite", ["lr=3/m.pb"])


def test_every_file_that_is_read_is_listed():
    os.makedirs("data/all/cats")
    np.save("data/all/cats/a.npy", calibration_images(0, 1))
    np.savez("sample.npz", image=calibration_images(0, 1)[:1])
    Path("l.txt").write_text("r\ng\nb\n")
    flags = "--sample sample.npz --labels l.txt --quantize int8 --calibration data --depfile m.d -q"
    assert main(["convert", "m.pb", *flags.split()]) == 0
    rule = Path("m.d").read_text().replace("\\\n", "").splitlines()[0].split()
    folders = ["data", "data/all", "data/all/cats"]
    assert rule[0] == "m.tflite:"
    assert sorted(rule[1:]) == [*folders, "data/all/cats/a.npy", "l.txt", "m.pb", "sample.npz"]


def test_the_folder_of_the_output_is_not_listed():
    np.save("a.npy", 0)
    assert depfile_bytes("m.tflite", [], ".") == b"m.tflite: \\\n  ./a.npy\n./a.npy:\n"


def test_a_failure_writes_no_depfile():
    Path("l.txt").write_text("r\ng\n")
    assert main(["convert", "m.pb", "--labels", "l.txt", "--depfile", "m.d"]) == 1
    assert sorted(os.listdir()) == ["l.txt", "m.pb"]
