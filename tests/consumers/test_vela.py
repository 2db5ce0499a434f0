"""Results for `--target micro` in Arm's compiler for the Ethos-U NPU."""

import subprocess
import sys

import pytest

from support.devices import mobile_net, public_model, softmax
from support.recurrent import converted, keras_rnn
from tflite_exporter.readers.tflite.description import describe_file

pytest.importorskip("ethosu.vela")

OPTIONS = {"target": "micro", "quantize": "int8", "io_type": "int8"}


def compiled(result, folder):
    """The operators that are left."""
    result.save(folder / "model.tflite")
    command = [sys.executable, "-m", "ethosu.vela", "model.tflite", "--accelerator-config", "ethos-u55-128"]
    subprocess.run(command, cwd=folder, check=True)
    return {key.name: count for key, count in describe_file(str(folder / "output/model_vela.tflite")).operators.items()}


@pytest.mark.parametrize("name", ["mobile_net", "softmax", "mlperf_keyword_spotting", "mlperf_resnet"])
def test_the_whole_model_goes_on_the_npu(tmp_path, name):
    made_here = {"mobile_net": lambda: mobile_net(**OPTIONS), "softmax": lambda: softmax(1000, 4, io_type="int8")}
    result = (made_here[name]() if name in made_here else public_model(name, **OPTIONS))[0]
    assert compiled(result, tmp_path) == {"ethos-u": 1}


def test_only_the_resets_of_an_lstm_stay_on_the_cpu(tmp_path):
    result, _ = converted(keras_rnn(), **OPTIONS)
    assert compiled(result, tmp_path) == {"ethos-u": 1, "BROADCAST_TO": 2}
