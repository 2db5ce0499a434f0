"""What the page says, and when it is written. tests/consumers/test_chromium.py checks how it looks."""

import html
import re
import shutil
from pathlib import Path

import pytest

from support import TESTDATA, Net, noise, onnx_files
from support.pages import MARKUP, marked_up_net
from tflite_exporter import ConverterError, convert, inspect
from tflite_exporter.cli import main

PAGE = Path("r.html")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TESTDATA / "digits.pb", tmp_path)
    return tmp_path


def page_text():
    body = PAGE.read_text(encoding="utf-8").partition("</style>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def test_a_conversion_shows_its_verdict_and_leaves_the_model_the_same():
    assert main(["convert", "digits.pb", "--report", "r.html", "--sample", str(TESTDATA / "digits.npz")]) == 0
    text = page_text()
    assert text.startswith("digits From digits.pb (GraphDef) to TFLite Verification passed")
    assert "in image float32[?, 8, 8, 1] out digit float32[?, 10]" in text and "Multiply-accumulates 20 k" in text
    assert "References: NumPy the sample" in text and "not checked" not in text
    assert convert("digits.pb", verify=False, report=PAGE).data == Path("digits.tflite").read_bytes()
    assert "Verification skipped" in page_text() and "passed" not in page_text().lower()


def test_inspecting_claims_no_verification():
    model = convert("digits.pb", verify=False)
    model.save("m.tflite")
    assert main(["inspect", "m.tflite", "--text", "--report", "r.html"]) == 0
    pages = [page_text()]
    for source in ("digits.pb", model.data):
        inspect(source, report=PAGE)
        pages.append(page_text())
    for text in pages:
        assert "Inspected, not verified" in text and "passed" not in text.lower()
        assert "Operators 6 Multiply-accumulates 20 k Peak live memory 6.1 kB" in text


def test_a_source_that_would_not_convert_says_why():
    net = Net()
    net.op("Cholesky", net.op("Tanh", net.input(noise(2, 2))), name="odd")
    inspect(net.graph_def, report=PAGE)
    assert all(
        words in page_text() for words in ("Would not convert", "Cholesky (node 'odd')", "1 marked “no builtin”")
    )
    # No flag keeps an unknown ONNX operator, so there is no file to draw.
    inspect(onnx_files.model([onnx_files.node("Novel", "x", "y", "odd")], {"x": [9, 9]}), report=PAGE)
    assert "Would not convert" in page_text() and "Novel (node 'odd')" in page_text() and "Graph" not in page_text()


def test_cpu_fallbacks_are_marked_and_names_stay_text():
    net, y = marked_up_net()
    report = net.convert(y, target="gpu", description=MARKUP, verify=False, report=PAGE).report
    page = PAGE.read_text(encoding="utf-8")
    marked = re.findall(r'flagged"[^>]*><title>\d+\. (\w+)', page)
    assert marked == [fallback.operator for fallback in report.target.cpu_fallbacks] == ["ATAN2"]
    assert f"{MARKUP}\\x1b" in page_text() and not any(text in page for text in ("<img", "<script", "\x1b"))


def test_a_layer_that_stays_float_is_marked():
    options = {"quantize": "int8", "calibration": noise(5, 8, 8, 1), "keep_float": "dense/MatMul", "min_snr": 99}
    with pytest.raises(ConverterError, match="below --min-snr"):
        convert("digits.pb", verify=False, report=PAGE, **options)
    assert re.findall(r'flagged"[^>]*><title>\d+\. (\w+)', PAGE.read_text(encoding="utf-8")) == ["FULLY_CONNECTED"]
    assert "Failed" in page_text() and "No model was written" in page_text() and "zero point" in page_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["convert", "digits.pb", "--report", "digits.pb"], "would replace the source"),
        (["inspect", "digits.pb", "--report", "digits.pb"], "would replace the source"),
        (["convert", "digits.pb", "--report", "digits.tflite"], "two outputs"),
        (["convert", "digits.pb", "--report", "missing/r.html"], "cannot write"),
        (["convert", "digits.pb", "--report", "r.html", "--outputs", "nothing"], "nothing"),
        (["inspect", "r.html", "--report", "other.html"], "r.html"),
    ],
)
def test_a_failure_changes_no_file(folder, words, message, capsys):
    PAGE.write_text("old")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(words) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
