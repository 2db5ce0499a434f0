import contextlib
import os
import signal
import sys
import time

import numpy as np
import psutil
import pytest

from support import TESTDATA
from support.quantized import classifier, pictures
from tflite_exporter import convert
from tflite_exporter.runtime import pool, processes
from tflite_exporter.runtime.background import Background
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.pool import Pooled, pooling_processes
from tflite_exporter.runtime.processes import may_fork
from tflite_exporter.runtime.runner import Runner

pytestmark = pytest.mark.usefixtures("thread_count")


@pytest.fixture(autouse=True)
def no_process_is_left():
    before = psutil.Process().children()
    yield
    assert psutil.Process().children() == before


def next_process(kind=Pooled):
    with kind(os.getpid) as child:
        return child.call(int)


def test_a_process_serves_one_object_after_another_but_only_in_a_pool():
    with pooling_processes():
        first = next_process()
        assert next_process(Isolated) != first
        with Pooled(str, "text") as child:
            assert child.call(str.upper) == "TEXT"
            assert next_process() != first
        assert next_process() == first
    assert next_process() != next_process()


@pytest.mark.parametrize("call", [(int.__floordiv__, 0), (os.kill, signal.SIGABRT)], ids=["error", "abort"])
def test_a_process_in_which_a_call_has_failed_is_ended(call):
    with pooling_processes():
        with Pooled(os.getpid) as child:
            failed = child.call(int)
            with pytest.raises(InterpreterError):
                child.call(*call)
            with contextlib.suppress(InterpreterError):
                child.call(int)
        assert next_process() != failed


def test_a_busy_process_is_ended_without_waiting_for_it():
    with pooling_processes():
        with Pooled(os.getpid) as child:
            busy = child.call(int)
            # It sleeps for as many seconds as its number.
            child.send(time.sleep, (), {})
        assert not psutil.pid_exists(busy)


@pytest.mark.skipif(sys.platform != "linux", reason="psutil lists no mapped files on macOS")
def test_an_idle_process_holds_no_file(tmp_path):
    """Windows could not replace it, and a probe is written over the last one."""
    path = tmp_path / "digits.tflite"
    path.write_bytes(convert(TESTDATA / "digits.pb", verify=False).data)

    def is_mapped():
        return str(path) in [region.path for region in process.memory_maps()]

    with pooling_processes():
        process = psutil.Process(next_process())
        with Pooled(Runner, str(path)) as runner:
            runner.receive()
            assert is_mapped()
        assert not is_mapped()


def test_a_fork_that_has_taken_much_memory_is_ended(monkeypatch):
    monkeypatch.setattr(pool, "_MAX_FORK_GROWTH_BYTES", 2**25)
    with pooling_processes():
        first = next_process()
        with Pooled(np.ones, 2**26, np.uint8) as child:
            child.receive()
        assert (next_process() != first) == may_fork()


def test_work_in_the_background_has_processes_of_its_own():
    with pooling_processes():
        first = next_process()
        with Background(lambda: (next_process(), next_process())) as work:
            one, other = work.result()
        assert one == other
        assert (one != first) == may_fork()
        assert psutil.pid_exists(one) == (one == first)


@pytest.mark.parametrize("thread_count", [2], ids=["fresh"], indirect=True)
def test_quantization_starts_one_python_and_gives_the_same_result(monkeypatch):
    net, started, start = classifier()[0], [], processes.FreshProcess.__init__
    monkeypatch.setattr(processes.FreshProcess, "__init__", lambda *given: started.append(start(*given)))
    fresh = net.convert(quantize="int8", calibration=pictures(10))
    # The other one is the verifier's.
    assert len(started) == 2
    monkeypatch.setattr("threading.active_count", lambda: 1)
    monkeypatch.setattr(Pooled, "_release", lambda child: False)
    unshared = net.convert(quantize="int8", calibration=pictures(10))
    assert (fresh.data, fresh.report.quantization) == (unshared.data, unshared.report.quantization)
