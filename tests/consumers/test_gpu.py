"""The list of CPU fallbacks against TFLite's own check of GPU compatibility.

TensorFlow 2.17 is the last package that has the check. The analyzer of later ones, and of LiteRT, accepts any model.
"""

import re
from importlib import machinery, metadata, util

import pytest

from support import Net, noise
from support.devices import AWKWARD, awkward, mobile_net, public_model


def load_analyzer():
    """It needs nothing else of TensorFlow, which is therefore not imported."""
    for package in metadata.distributions(name="tensorflow_cpu"):
        if package.version.startswith("2.17."):
            folder = package.locate_file("tensorflow/lite/python/analyzer_wrapper")
            return util.module_from_spec(machinery.PathFinder.find_spec("_pywrap_analyzer_wrapper", [str(folder)]))
    pytest.skip("tensorflow-cpu 2.17 is not installed", allow_module_level=True)


analyzer = load_analyzer()


def rejected(result):
    text = analyzer.ModelAnalyzer(result.data, False, True)
    return re.findall(r"Op#\d+ (\w+)\(.*\n.*GPU COMPATIBILITY WARNING", text)


def listed(result):
    return [entry.operator for entry in result.report.target.cpu_fallbacks]


@pytest.mark.parametrize("options", [{}, {"quantize": "int8"}])
def test_a_mobile_net(options):
    result, _ = mobile_net(target="gpu", **options)
    assert rejected(result) == listed(result) == []


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_operators(name):
    assert rejected(awkward(name, target="gpu")[0]) == []


def test_the_flag_is_needed():
    assert rejected(awkward("unstack")[0]) == ["UNPACK"]


def test_both_name_the_same_fallbacks():
    net = Net()
    padded = net.op("MirrorPad", net.input(noise(1, 3, 4)), [[0, 0], [2, 2], [2, 2]], mode="SYMMETRIC")
    result = net.convert(net.op("ArgMax", net.op("Tanh", padded), 1), target="gpu")
    assert rejected(result) == listed(result) == ["MIRROR_PAD", "ARG_MAX"]


@pytest.mark.parametrize("name", ["mini_xception_emotion", "mlperf_visual_wake_words", "malaria_demand_transformer"])
def test_a_published_model(name):
    result = public_model(name, target="gpu")[0]
    assert rejected(result) == listed(result) == []
