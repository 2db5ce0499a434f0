import os
import select
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tflite_exporter.runtime.background import Background, first_and_second
from tflite_exporter.runtime.isolation import Isolated
from tflite_exporter.runtime.processes import may_fork


def test_work_runs_in_another_process_where_one_may_be_forked():
    with Background(os.getpid) as work:
        assert (work.result() != os.getpid()) == may_fork()


def test_small_work_runs_here():
    with Background(os.getpid, is_worth_a_process=False) as work:
        assert work.result() == os.getpid()


def test_an_error_keeps_its_class():
    with Background(lambda: 1 / 0) as work, pytest.raises(ZeroDivisionError):
        work.result()


def test_work_whose_process_dies_is_done_here():
    parent = os.getpid()
    with Background(lambda: os.getpid() == parent or os._exit(1)) as work:
        assert work.result() is True


def test_numpy_has_its_threads_back_afterwards(monkeypatch):
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    with threadpool_limits(2, "blas"):
        with Background(counts) as work:
            assert work.result() == counts() == {1 if may_fork() else 2}
        assert counts() == {2}


def test_stopping_the_work_stops_the_interpreter_that_it_started():
    if not may_fork():
        pytest.skip("the work would run here")
    receiving, sending = os.pipe()

    def work():
        # The child's object is the number of bytes written, and so it sleeps for seven seconds.
        with Isolated(os.write, sending, b"started") as child:
            child.call(time.sleep)

    with Background(work):
        os.close(sending)
        assert os.read(receiving, 7) == b"started"
        time.sleep(0.05)
    # The pipe ends when the last process that holds it has.
    assert select.select([receiving], [], [], 5)[0] and os.read(receiving, 1) == b""
    os.close(receiving)


@pytest.mark.parametrize("is_concurrent", [False, True])
def test_of_two_errors_the_first_is_raised(is_concurrent):
    first, second = first_and_second(os.getpid, os.getpid, is_concurrent)
    assert (first != second) == (is_concurrent and may_fork())
    with pytest.raises(ZeroDivisionError):
        first_and_second(lambda: 1 / 0, [].pop, is_concurrent)
    with pytest.raises(IndexError):
        first_and_second(os.getpid, [].pop, is_concurrent)
