import os
import time

import psutil
import pytest

from support.quantized import classifier, pictures
from tflite_exporter.runtime import turns
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.turns import in_turns, side_by_side, step


def job(target, *calls):
    results = []
    with Isolated(target) as child:
        for call in calls:
            results.append((yield from step(child, *call)))
    return results


def meet(_, own, other):
    """Returns only if another process does the same meanwhile."""
    os.mkdir(own)
    deadline = time.monotonic() + 30
    while not os.path.exists(other):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return os.path.basename(own)


@pytest.mark.usefixtures("thread_count")
def test_both_children_work_at_once_on_a_large_model(tmp_path):
    model, a, b = (str(tmp_path / name) for name in ("model", "a", "b"))
    with open(model, "wb") as file:
        file.truncate(turns.PARALLEL_FROM_BYTES)
    first, second = job(int, (meet, a, b), (str,), (float,)), job(int, (meet, b, a))
    assert side_by_side(first, second, model) == [["a", "0", 0.0], ["b"]]


def test_an_error_ends_the_other_job_and_its_child():
    before = psutil.Process().children()
    # The second child sleeps for as many seconds as its number.
    with pytest.raises(InterpreterError, match="zero"):
        in_turns(job(int, (int.__floordiv__, 0)), job(os.getpid, (time.sleep,)))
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
