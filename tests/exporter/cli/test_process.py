"""The command as a process of its own, with its signals and standard streams."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from support import TESTDATA, Net, noise

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they need /dev/full and the signals of POSIX")
DIGITS = str(TESTDATA / "digits.pb")


def command(folder, *words, before="", **options):
    program = f"import os, signal\n{before}\nfrom tflite_exporter.cli import run_as_process\nrun_as_process()"
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-c", program, *words], cwd=folder, text=True, **options)


@pytest.mark.parametrize("words", [("convert", DIGITS), ("inspect", "missing.pb", "--json"), ("--version",)])
def test_a_full_output_is_an_error(tmp_path, words):
    with open("/dev/full", "w") as full:
        result = command(tmp_path, *words, stdout=full)
    assert result.returncode == 1
    assert result.stderr.endswith("cannot print the result: No space left on device; send the output elsewhere\n")
    assert "Traceback" not in result.stderr


def test_a_reader_that_has_left_gets_no_message(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    result = command(tmp_path, "inspect", DIGITS, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, "")


def test_closed_streams_do_not_stop_a_conversion(tmp_path):
    assert command(tmp_path, "convert", DIGITS, preexec_fn=lambda: os.closerange(0, 3)).returncode == 0
    assert (tmp_path / "digits.tflite").read_bytes()[4:8] == b"TFL3"


def signal_while_writing(number):
    """The signal comes again during the clean-up."""
    return f"""
from tflite_exporter import pipeline
write, remove = pipeline.write_model, os.remove
pipeline.write_model = lambda *arguments: (write(*arguments), signal.raise_signal({number}))
os.remove = lambda path: (signal.raise_signal({number}), remove(path))"""


@pytest.mark.parametrize("number", ["signal.SIGHUP", "signal.SIGTERM"])
def test_a_signal_leaves_the_old_file_and_no_other(tmp_path, number):
    (tmp_path / "digits.tflite").write_bytes(b"old")
    result = command(tmp_path, "convert", DIGITS, before=signal_while_writing(number))
    assert (result.returncode, result.stderr) == (130, "")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"digits.tflite": b"old"}


def test_a_signal_that_arrives_in_a_finalizer_is_not_lost(tmp_path):
    before = """
import time, weakref
from tflite_exporter import pipeline
def write(*arguments):
    weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)
    for _ in range(1000):
        time.sleep(0.01)
pipeline.write_model = write"""
    result = command(tmp_path, "convert", DIGITS, before=before)
    assert (result.returncode, result.stderr) == (130, "")
    assert not os.listdir(tmp_path)


def test_nohup_is_respected(tmp_path):
    ignore = lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)  # noqa: E731
    before = signal_while_writing("signal.SIGHUP")
    assert command(tmp_path, "convert", DIGITS, before=before, preexec_fn=ignore).returncode == 0


@pytest.mark.parametrize("copies", [1, 200])
def test_a_full_temporary_folder_is_named(tmp_path, copies):
    """The limit stops the samples, or else the rows that the interpreter's process keeps of them."""
    net = Net()
    net.op("Relu", net.op("Tile", net.input(noise(1, 4000 // copies)), [copies, 1]))
    (tmp_path / "model.pb").write_bytes(net.graph_def.SerializeToString())
    np.save(tmp_path / "data.npy", noise(4, 4000 // copies))
    limit = "import resource, sys; sys.dont_write_bytecode = True\n"
    limit += "resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))"
    result = command(tmp_path, "convert", "model.pb", "--quantize", "int8", "--calibration", "data.npy", before=limit)
    assert result.returncode == 1
    assert "cannot write to the temporary folder: File too large" in result.stderr
    assert sorted(os.listdir(tmp_path)) == ["data.npy", "model.pb"]
