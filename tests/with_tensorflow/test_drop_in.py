"""We know every flag and public attribute of the installed TensorFlow's converter."""

import argparse

import pytest

from support import TESTDATA
from tflite_exporter import lite
from tflite_exporter.cli.commands.tflite_convert import add_arguments
from tflite_exporter.lite.inert import CONVERTER_ATTRIBUTES

tf = pytest.importorskip("tensorflow")
DIGITS = (str(TESTDATA / "digits.pb"), ["image"], ["digit"])


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_attributes_and_their_defaults():
    ours = lite.TFLiteConverter.from_frozen_graph(*DIGITS)
    for theirs in (tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(*DIGITS), tf.lite.TFLiteConverter([])):
        assert public(theirs) - public(ours) == set()
        assert public(theirs.target_spec) - public(ours.target_spec) == set()
        shared = [name for name in CONVERTER_ATTRIBUTES if hasattr(theirs, name)]
        assert {name: getattr(ours, name) for name in shared} == {name: getattr(theirs, name) for name in shared}


@pytest.mark.parametrize("second_version", [False, True])
def test_flags(second_version):
    theirs = pytest.importorskip("tensorflow.lite.python.tflite_convert")._get_parser(second_version)
    ours = argparse.ArgumentParser()
    add_arguments(ours)
    assert theirs._option_string_actions.keys() - ours._option_string_actions.keys() == set()


@pytest.mark.filterwarnings("ignore:quantization")
def test_tensorflows_own_values():
    converter = lite.TFLiteConverter.from_frozen_graph(*DIGITS, {"image": tf.TensorShape([2, 8, 8, 1])})
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec = tf.lite.TargetSpec([tf.lite.OpsSet.TFLITE_BUILTINS_INT8], [tf.int8])
    converter.representative_dataset = tf.lite.RepresentativeDataset(lambda: [[tf.ones([2, 8, 8, 1])]])
    converter.inference_input_type = tf.uint8
    interpreter = lite.Interpreter(model_content=converter.convert())
    (image,), (digit,) = interpreter.get_input_details(), interpreter.get_output_details()
    assert (image["dtype"], list(image["shape"]), digit["dtype"]) == (tf.uint8, [2, 8, 8, 1], tf.float32)
