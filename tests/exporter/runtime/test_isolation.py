import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import TESTDATA
from tflite_exporter import convert
from tflite_exporter.runtime.isolation import InterpreterError, Isolated


@pytest.fixture(params=[1, 2], ids=["forked", "fresh"], autouse=True)
def thread_count(request, monkeypatch):
    if request.param > 1:
        monkeypatch.setattr(threading, "active_count", lambda: request.param)


def test_calls_run_in_another_process_and_errors_come_back():
    with Isolated(os.getpid) as child:
        assert child.call(int.__int__) != os.getpid()
        with pytest.raises(InterpreterError, match="by zero"):
            child.call(int.__floordiv__, 0)
        assert child.call(int.__mul__, 0) == 0


def test_an_abort_is_an_error():
    with Isolated(os.getpid) as child, pytest.raises(InterpreterError, match="aborted"):
        child.call(os.kill, signal.SIGABRT)


def test_an_endless_call_is_an_error():
    with Isolated(threading.Event) as child, pytest.raises(InterpreterError, match="no answer in 1 sec"):
        child.seconds = 1
        child.call(threading.Event.wait)


def test_conversions_in_threads_do_not_disturb_each_other():
    def job(batch):
        return convert(TESTDATA / "digits.pb", shapes={"image": [batch, 8, 8, 1]}).data

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(job, [1, 2]))
    assert together == [job(1), job(2)]
