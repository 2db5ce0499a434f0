import pytest

from support import TESTDATA, Net, noise
from tflite_exporter import ConverterError
from tflite_exporter.cli import main
from tflite_exporter.passes.stages import LAST, LOWERING


def test_each_pass_has_a_listing_and_earlier_ones_go(tmp_path):
    command = [
        "convert",
        str(TESTDATA / "digits.pb"),
        "-q",
        "-o",
        str(tmp_path / "m.tflite"),
        "--dump",
        str(tmp_path / "d"),
    ]
    assert main([*command, "--target", "gpu", "--quantize", "float16"]) == 0
    assert "tfl.DEQUANTIZE" in max((tmp_path / "d").iterdir()).read_text()
    (tmp_path / "d/50-notes.txt").write_text("mine")
    assert main(command) == 0
    names = ["read", *(stage.name for stage in (*LOWERING, *LAST))]
    files = sorted((tmp_path / "d").iterdir())
    assert [file.name for file in files] == [*(f"{n:02}-{name}.txt" for n, name in enumerate(names, 1)), "50-notes.txt"]
    assert "tf.Conv2D(" in files[0].read_text()
    assert "tfl.CONV_2D(" in files[-2].read_text()


def test_sizes_have_names_and_a_failure_leaves_the_listings(tmp_path):
    net = Net()
    x = net.input(noise(2, 3), (None, 3), name="x")
    y = net.op("Mystery", net.op("ConcatV2", x, x, noise(1, 3), 0, name="j\x1b[2J"))
    with pytest.raises(ConverterError, match="Mystery"):
        net.convert(y, dump=tmp_path)
    text = (tmp_path / "02-specialise.txt").read_text()
    assert "%x: float32[n0, 3]" in text
    assert r"%j\x1b[2J: float32[2*n0 + 1, 3] = tf.ConcatV2(%x, %x, " in text
    assert "// unsupported: no builtin does this" in text


def test_a_file_in_the_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "taken").touch()
    net = Net()
    with pytest.raises(ConverterError, match="give --dump a folder"):
        net.convert(net.op("Abs", net.input(noise(2))), dump=tmp_path / "taken")
