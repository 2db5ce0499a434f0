import os
import time
from pathlib import Path

import psutil
import pytest

from support.quantized import classifier, pictures
from tflite_exporter.runtime import turns
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.turns import in_turns, side_by_side, step


def job(made, *calls):
    results = []
    with Isolated(*made) as child:
        child.seconds = 30
        for call in calls:
            results.append((yield from step(child, *call)))
    return results


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
@pytest.mark.usefixtures("thread_count")
def test_both_children_work_at_once_on_a_large_model(tmp_path):
    """One end of a named pipe opens only while another process opens the other."""
    model, pipe = tmp_path / "model", tmp_path / "pipe"
    model.write_bytes(bytes(turns.PARALLEL_FROM_BYTES))
    os.mkfifo(pipe)
    reader = job((Path, pipe), (Path.read_text,), (Path.is_fifo,), (os.path.basename,))
    writer = job((Path, pipe), (Path.write_text, "hello"))
    assert side_by_side(reader, writer, str(model)) == [["hello", True, "pipe"], [5]]


def test_an_error_ends_the_other_job_and_its_child():
    before = psutil.Process().children()
    with pytest.raises(InterpreterError, match="zero"):
        in_turns(job((int,), (int.__floordiv__, 0)), job((int, 1000), (time.sleep,)))
    assert psutil.Process().children() == before


@pytest.mark.cross_validates
def test_calibration_in_turns_gives_the_same_result(monkeypatch):
    net, counts = classifier()[0], []
    expected = net.convert(quantize="int8", calibration=pictures(12))
    monkeypatch.setattr("threading.active_count", lambda: 2)
    monkeypatch.setattr(turns, "PARALLEL_FROM_BYTES", 0)
    monkeypatch.setattr(turns, "in_turns", lambda *jobs: counts.append(len(jobs)) or in_turns(*jobs))
    got = net.convert(quantize="int8", calibration=pictures(12))
    assert counts == [2]
    assert (got.data, got.report.quantization) == (expected.data, expected.report.quantization)
