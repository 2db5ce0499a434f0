"""Follows each page of docs/guides, on a small model of its kind."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import ROOT, TESTDATA, noise, onnx_files
from support.keras_files import hdf5_model, layer
from support.recurrent import keras_rnn
from tflite_exporter import convert
from tflite_exporter.cli import main


def flowers():
    layers = [
        layer("InputLayer", "image", batch_input_shape=(None, 8, 8, 3)),
        layer("Flatten", "flat", data_format="channels_last"),
        layer("Dense", "scores", units=3, activation="softmax", use_bias=False),
    ]
    Path("flowers.keras").write_bytes(hdf5_model(layers, {"scores": {"kernel": noise(192, 3) / 8}}))
    Path("labels.txt").write_text("daisy\nrose\ntulip\n")
    Path("photos").mkdir()
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(10, 8, 8, 3), dtype=np.uint8)):
        Image.fromarray(pixels).save(f"photos/{number}.png")


def exported():
    nodes = [onnx_files.node("Conv", "image w", "features"), onnx_files.node("GlobalAveragePool", "features", "scores")]
    model = onnx_files.model(nodes, {"image": (1, 3, 16, 16)}, "scores", [onnx_files.weight("w", noise(64, 3, 3, 3))])
    Path("model.onnx").write_bytes(model.SerializeToString())


def gestures():
    Path("gestures.h5").write_bytes(keras_rnn(shape=(None, 5, 3)))
    np.save("windows.npy", noise(20, 5, 3))


def theirs():
    convert(TESTDATA / "digits.pb").save("theirs.tflite")
    np.save("samples.npy", np.load(TESTDATA / "digits.npz")["image"])


PREPARATIONS = {
    "keras-to-android": flowers,
    "pytorch-to-phone": exported,
    "sensor-to-microcontroller": gestures,
    "shrinking-a-tflite": theirs,
}


@pytest.mark.parametrize("page", sorted((ROOT / "docs/guides").glob("*.md")), ids=lambda page: page.stem)
def test_its_commands_work(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    PREPARATIONS[page.stem]()
    commands = re.findall(r"^tflite-exporter (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    assert commands
    for command in commands:
        assert main(shlex.split(command)) == 0
        assert not command.startswith("convert") or re.search("verification +passed", capsys.readouterr().out)
