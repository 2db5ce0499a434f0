"""`--custom-code` runs the user's module, and nothing that the model's file holds."""

import runpy

import pytest

from support import assert_same, noise, run
from tflite_exporter.cli import main

tf = pytest.importorskip("tensorflow")
GENERATIONS = [pytest.importorskip("keras"), pytest.importorskip("tf_keras")]
MODULE = """
import {} as keras

class Gate(keras.layers.Layer):
    def build(self, shape):
        self.factor = self.add_weight(name="factor", shape=shape[-1:], initializer="normal")

    def call(self, x, training=True):
        return x * self.factor + (100 if training else 1)
"""


@pytest.fixture(params=GENERATIONS, ids=["keras3", "keras2"])
def keras(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gates.py").write_text(MODULE.format(request.param.__name__))
    return request.param


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_the_advice_for_a_custom_layer_works(keras, name, tmp_path, capsys):
    gate = runpy.run_path("gates.py", run_name="gates")["Gate"]
    model = keras.Sequential([keras.Input([3]), gate(), keras.layers.Dense(2)])
    model.save(name)
    assert main(["convert", name]) != 0
    assert "--custom-code" in capsys.readouterr().err
    assert main(["convert", name, "--custom-code", "gates.py", "-o", "out.tflite"]) == 0
    assert "Keras" in capsys.readouterr().out
    x = noise(2, 3)
    assert_same(run((tmp_path / "out.tflite").read_bytes(), x)[0], model(x, training=False).numpy())


def test_bytecode_is_still_not_given_to_keras(keras, capsys):
    keras.Sequential([keras.Input([3]), keras.layers.Lambda(lambda x: x * 2)]).save("model.h5")
    assert main(["convert", "model.h5", "--custom-code", "gates.py"]) != 0
    assert "Keras would run code from the file" in capsys.readouterr().err


def test_a_module_that_fails(keras, tmp_path, capsys):
    keras.Sequential([keras.Input([3]), keras.layers.Dense(2)]).save("model.h5")
    (tmp_path / "gates.py").write_text("1 / 0")
    assert main(["convert", "model.h5", "--custom-code", "gates.py"]) != 0
    assert "importing it fails (ZeroDivisionError" in capsys.readouterr().err
