import gc
import os
import threading

# Before the package is imported, and for the processes that tests start.
os.environ["TFLITE_EXPORTER_CHECK"] = "1"
# The tests keep every core busy, so NumPy's threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

from tflite_exporter.quantize import job
from tflite_exporter.schema.errors import InternalError


def pytest_addoption(parser):
    parser.addoption(
        "--fresh-children", action="store_true", help="start the interpreter as on macOS and Windows, without fork"
    )


def pytest_configure(config):
    if config.getoption("--fresh-children"):
        # A process with a second thread is never forked.
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    config.addinivalue_line("markers", "provokes_internal_error: the test breaks the converter on purpose")
    config.addinivalue_line("markers", "slow: a long search, which runs only with -m slow")
    config.addinivalue_line("markers", "cross_validates: quantization treats small models as it does outside tests")


def pytest_collection_finish():
    """The garbage collector need not search the thousands of collected tests again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def no_internal_errors(request, monkeypatch):
    """A bug of ours fails the test, even one that accepts or swallows a ConverterError."""
    raised, construct = [], InternalError.__init__

    def record(error, problem):
        raised.append(problem)
        construct(error, problem)

    monkeypatch.setattr(InternalError, "__init__", record)
    yield
    assert bool(raised) == bool(request.node.get_closest_marker("provokes_internal_error")), raised


@pytest.fixture(autouse=True)
def quick_quantization(request, monkeypatch):
    """Every model counts as large, so only one fold is measured. That takes half the time."""
    if not request.node.get_closest_marker("cross_validates"):
        monkeypatch.setattr(job, "_SMALL_MODEL", 0)


@pytest.fixture(params=[1, 2], ids=["forked", "fresh"])
def thread_count(request, monkeypatch):
    """Child processes start in both ways: with other threads about, they are never forks."""
    if request.param > 1:
        monkeypatch.setattr("threading.active_count", lambda: request.param)
    return request.param
