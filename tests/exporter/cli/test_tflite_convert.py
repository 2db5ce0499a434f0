import os

import numpy as np
import pytest

from support import TESTDATA, Net, assert_same, noise, run
from support.saved_models import unpack
from tflite_exporter.cli import main
from tflite_exporter.readers.tflite.description import describe_file

DIGITS = f"--graph_def_file={TESTDATA / 'digits.pb'}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def convert(source, flags=""):
    return main(["tflite_convert", "--output_file=m.tflite", source, *flags.split()])


def test_the_singular_flags(folder, capsys):
    flags = "--enable_v1_converter --input_array=image --output_array digit --input_shape=200,8,8,1"
    assert convert(DIGITS, f"{flags} --output_format=tflite --allow_custom_ops=False") == 0
    assert capsys.readouterr() == ("", "")
    recorded = np.load(TESTDATA / "digits.npz")
    assert describe_file("m.tflite").signatures[0].inputs[0].shape == (200, 8, 8, 1)
    assert_same(run((folder / "m.tflite").read_bytes(), recorded["image"])[0], recorded["digit"])


def test_each_input_gets_its_own_shape_and_statistics(folder):
    net = Net()
    net.op("AddV2", net.input(noise(1, 2), shape=None), net.input(noise(2), shape=None), name="y")
    (folder / "m.pb").write_bytes(net.graph_def.SerializeToString())
    flags = "--input_arrays=x1,x0 --input_shapes=2:1,2 --inference_type=quantized_uint8 --mean_values=128,0"
    flags += " --std_dev_values=64,32 --default_ranges_min=0 --default_ranges_max=25.5"
    assert convert("--graph_def_file=m.pb", flags) == 0
    (y,) = run((folder / "m.tflite").read_bytes(), np.uint8([192, 64]), np.uint8([[32, 96]]))
    assert y.tolist() == [[20, 20]]


def test_weight_quantization(capsys):
    sizes = []
    for flags in ("--quantize_to_float16", "--quantize_to_float16 --post_training_quantize", "--quantize_weights"):
        assert convert(DIGITS, flags) == 0
        assert ("notice" in capsys.readouterr().err) == (not sizes)
        sizes.append(describe_file("m.tflite").weight_bytes)
    assert sizes[0] > 1.8 * sizes[1]
    assert sizes[0] > 1.5 * sizes[2] != 1.5 * sizes[1]


def test_a_saved_models_signatures(folder):
    source = f"--saved_model_dir={unpack('shared_weights', folder)}"
    assert convert(source, "--saved_model_tag_set=serve") == 0
    first, *_, last = (signature.key for signature in describe_file("m.tflite").signatures)
    assert convert(source, f"--saved_model_signature_key={last}") == 0
    assert [signature.key for signature in describe_file("m.tflite").signatures] == [last] != [first]


def test_flags_without_meaning_get_notices(capsys):
    assert convert(DIGITS, "--experimental_new_converter=false --dump_graphviz_dir=logs") == 0
    assert [line.split()[:2] for line in capsys.readouterr().err.splitlines()] == [
        ["notice:", "experimental_new_converter"],
        ["notice:", "dump_graphviz_dir"],
    ]
    assert os.listdir() == ["m.tflite"]


@pytest.mark.parametrize(
    "flags",
    ["--custom_opdefs=x", "--experimental_select_user_tf_ops=Mine", "--target_ops=ALL", "--inference_type=INT8"],
)
def test_errors(flags, capsys):
    assert convert(DIGITS, flags) == 1
    assert capsys.readouterr().err.startswith("error: ")
    assert os.listdir() == []


@pytest.mark.parametrize(
    "flags",
    [
        "--batch_size=1",
        "--saved_model_dir=too",
        "--input_shapes=1,8,8,1",
        "--mean_values=1",
        "--mean_values=1,2 --std_dev_values=1,2",
        "--default_ranges_min=0",
        "--allow_custom_ops=maybe",
        "--output_format=GRAPHVIZ_DOT",
    ],
)
def test_wrong_usage(flags):
    with pytest.raises(SystemExit, match="2"):
        convert(DIGITS, flags)
