"""Results for `--target micro` in Arm's compiler for the Ethos-U NPU."""

import subprocess
import sys

import pytest

from support.devices import mobile_net, public_model, softmax
from tflite_exporter.readers.tflite.description import describe_file

pytest.importorskip("ethosu.vela")

OPTIONS = {"target": "micro", "quantize": "int8", "io_type": "int8"}


@pytest.mark.parametrize("name", ["mobile_net", "softmax", "mlperf_keyword_spotting", "mlperf_resnet"])
def test_the_whole_model_goes_on_the_npu(tmp_path, name):
    made_here = {"mobile_net": lambda: mobile_net(**OPTIONS), "softmax": lambda: softmax(1000, 4, io_type="int8")}
    result = (made_here[name]() if name in made_here else public_model(name, **OPTIONS))[0]
    result.save(tmp_path / "model.tflite")
    command = [sys.executable, "-m", "ethosu.vela", "model.tflite", "--accelerator-config", "ethos-u55-128"]
    subprocess.run(command, cwd=tmp_path, check=True)
    compiled = describe_file(str(tmp_path / "output/model_vela.tflite"))
    assert {key.name: count for key, count in compiled.operators.items()} == {"ethos-u": 1}
