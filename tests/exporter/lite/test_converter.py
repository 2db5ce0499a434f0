import enum
import re
import subprocess
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

from support import ROOT, TESTDATA, Net, assert_same, noise, run
from support.saved_models import unpack
from tflite_exporter import lite
from tflite_exporter.lite.inert import CONVERTER_ATTRIBUTES, TARGET_ATTRIBUTES
from tflite_exporter.readers.tflite.description import describe

RECORDED = np.load(TESTDATA / "digits.npz")
BY_RANGES = {"quantized_input_stats": {"image:0": (10, 200)}, "default_ranges_stats": (-20, 20)}


def digits(**attributes):
    converter = lite.TFLiteConverter.from_frozen_graph(TESTDATA / "digits.pb", ["image"], ["digit"])
    for name, value in attributes.items():
        setattr(converter, name, value)
    return converter


def ends(data):
    signature = describe(data, "").signatures[0]
    return *signature.inputs, *signature.outputs


def test_defaults_convert_in_silence_and_the_interpreter_runs_the_result():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        data = digits(experimental_new_converter=True, output_format=lite.constants.TFLITE).convert()
    resolver = lite.experimental.OpResolverType.BUILTIN_REF
    runner = lite.Interpreter(model_content=data, experimental_op_resolver_type=resolver).get_signature_runner()
    assert_same(runner(image=RECORDED["image"])["digit"], RECORDED["digit"])


@pytest.mark.parametrize(
    ("attributes", "notice"),
    [
        ({"_experimental_lower_tensor_list_ops": False}, "_experimental_lower_tensor_list_ops has no effect"),
        ({"dump_graphviz_dir": "logs"}, "dump_graphviz_dir has no effect"),
        ({"target_ops": [lite.OpsSet.SELECT_TF_OPS]}, "SELECT_TF_OPS alone"),
        ({"target_spec": lite.TargetSpec(supported_types=[np.float16])}, "needs optimizations"),
        ({"representative_dataset": list}, "no effect without optimizations"),
        (BY_RANGES, "unless inference_type"),
    ],
)
def test_what_has_no_effect_gets_a_notice(attributes, notice):
    with pytest.warns(UserWarning, match=notice) as caught:
        assert digits(**attributes).convert() == digits().convert()
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"optimisations": []}, "no attribute 'optimisations'.*Did you mean 'optimizations'"),
        ({"_experimental_sparsify_model": True}, "no attribute"),
        ({"unfold_batchmatmul": True}, "unfold_batchmatmul = True is not supported"),
        ({"output_format": lite.constants.GRAPHVIZ_DOT}, "only .tflite"),
        ({"optimizations": ["FASTEST"]}, "cannot have FASTEST"),
        ({"target_ops": [lite.OpsSet.EXPERIMENTAL_STABLEHLO_OPS]}, "cannot have EXPERIMENTAL_STABLEHLO_OPS"),
        ({"target_ops": [lite.OpsSet.TFLITE_BUILTINS_INT8]}, "representative_dataset"),
        ({"target_spec": lite.TargetSpec(experimental_select_user_tf_ops=["Mine"])}, "not supported"),
        ({"target_spec": None}, "wrong form"),
        ({"inference_type": np.int32}, "inference_type cannot have int32"),
        ({"inference_input_type": np.int8}, "int8 inputs and outputs need"),
        ({"inference_type": np.uint8}, "mean and deviation of 'image'"),
        ({"inference_type": np.uint8, "quantized_input_stats": {"image": (0, 255)}}, "range of each tensor"),
        ({"inference_type": np.int8, "quantized_input_stats": {"image": (200, 1)}}, "from -128 to 127"),
        ({"inference_type": np.int8, "quantized_input_stats": {"image": 1}}, "wrong form"),
    ],
)
def test_errors(attributes, message):
    with pytest.raises(lite.ConverterError, match=message):
        digits(**attributes).convert()


def test_a_misspelt_attribute_of_the_target():
    with pytest.raises(lite.ConverterError, match="Did you mean 'supported_ops'"):
        digits().target_spec.supported_op = []


# The types, scales and zero points are those that TensorFlow 2.22 gives.
@pytest.mark.filterwarnings("ignore:quantization")
@pytest.mark.parametrize(
    ("attributes", "dtype"),
    [
        ({"inference_type": lite.constants.QUANTIZED_UINT8}, "uint8"),
        ({"inference_type": lite.constants.INT8}, "int8"),
        ({"inference_type": np.uint8, "inference_input_type": np.int8}, "int8"),
        ({"inference_input_type": np.uint8}, "uint8"),
    ],
)
def test_quantizing_by_given_ranges(attributes, dtype):
    data = digits(**BY_RANGES, **attributes).convert()
    image, digit = ends(data)
    assert (image.dtype, image.scale, image.zero_point) == (dtype, pytest.approx(1 / 200), 10)
    assert (digit.dtype, digit.scale, digit.zero_point) == (dtype, 1 / 256, np.iinfo(dtype).min)
    pixels = np.minimum(np.rint(RECORDED["image"] * 200) + 10, np.iinfo(dtype).max).astype(dtype)
    assert np.mean(run(data, pixels)[0].argmax(1) == RECORDED["label"]) > 0.8


def test_tensorflows_own_values_and_the_older_names():
    theirs = enum.Enum("Optimize", "DEFAULT")
    half = SimpleNamespace(supported_ops=set(), supported_types=[SimpleNamespace(name="float16")])
    ours = digits(post_training_quantize=True, target_spec=lite.TargetSpec(supported_types={np.float16})).convert()
    assert digits(optimizations=[theirs.DEFAULT], target_spec=half).convert() == ours
    assert len(ours) < 0.8 * len(digits().convert())


def test_warnings_of_the_conversion_reach_the_caller():
    net = Net()
    result = net.op("Abs", net.input(noise(2), shape=None))
    with pytest.warns(UserWarning, match="'x0' has no shape"):
        lite.TFLiteConverter.from_frozen_graph(net.graph_def, ["x0"], [result]).convert()


def test_the_older_arguments_of_from_saved_model(tmp_path):
    path = unpack("keras3", tmp_path)
    (name,) = lite.TFLiteConverter.from_saved_model(path).get_input_arrays()
    converter = lite.TFLiteConverter.from_saved_model(
        path, input_shapes={name: [5, 3]}, tag_set={"serve"}, signature_key="serving_default"
    )
    assert list(ends(converter.convert())[0].shape) == [5, 3]
    with pytest.raises(lite.ConverterError, match="only one of"):
        lite.TFLiteConverter.from_saved_model(path, ["a"], signature_key="b")
    with pytest.raises(lite.ConverterError, match="signature_keys takes a list of names"):
        lite.TFLiteConverter.from_saved_model(path, 3)


def test_every_attribute_is_documented():
    page = (ROOT / "docs/migrating.md").read_text(encoding="utf-8")
    public = [name for name in (*dir(digits()), *dir(lite.TargetSpec())) if not name.startswith("_")]
    names = {*public, *CONVERTER_ATTRIBUTES, *TARGET_ATTRIBUTES}
    assert sorted(name for name in names if not re.search(rf"[`.]{name}\b", page)) == []


def test_the_reader_of_keras_files_is_imported_late():
    program = "import sys, tflite_exporter.lite; sys.exit('h5py' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
