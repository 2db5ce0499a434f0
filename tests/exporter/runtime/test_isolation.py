import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest
from ai_edge_litert import interpreter

from support import TESTDATA
from tflite_exporter import ConverterError, convert
from tflite_exporter.runtime.isolation import InterpreterError, Isolated, starting_ahead
from tflite_exporter.runtime.processes import may_fork
from tflite_exporter.runtime.runner import Runner

pytestmark = pytest.mark.usefixtures("thread_count")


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


def test_modules_in_the_current_folder_are_not_imported(tmp_path, monkeypatch):
    for name in ("struct", "pickle", "signal", "numpy"):
        (tmp_path / f"{name}.py").write_text(f"open({name!r}, 'w')")
    monkeypatch.chdir(tmp_path)
    # As under `python -c`, or in a notebook.
    monkeypatch.setattr(sys, "path", ["", ".", *sys.path])
    with Isolated(int, 3) as child:
        assert child.call(int.__neg__) == -3
    assert {path.suffix for path in tmp_path.iterdir()} == {".py"}


def test_python_may_print_as_it_starts(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('now\\nno end of line', end='', flush=True); print('buffered')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with Isolated(int, 3) as child:
        assert child.call(print, flush=True) is None
        assert child.call(int.__neg__) == -3


@pytest.mark.skipif(not hasattr(signal, "SIGCHLD"), reason="this system has no SIGCHLD")
def test_sigchld_may_be_ignored():
    handler = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with Isolated(int, 3) as child:
            assert child.call(int.__neg__) == -3
        with Isolated(int, 3) as child, pytest.raises(InterpreterError, match="aborted"):
            child.call(os._exit)
    finally:
        signal.signal(signal.SIGCHLD, handler)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_folder_names_need_not_be_utf_8(tmp_path, monkeypatch):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.syspath_prepend(folder)
    assert convert(TESTDATA / "digits.pb").report.verification.status == "passed"


def test_the_interpreter_is_given_no_path_beyond_ascii(tmp_path, monkeypatch):
    """On Windows it could not open one."""
    content = convert(TESTDATA / "digits.pb", verify=False).data
    given, real = [], interpreter.Interpreter
    monkeypatch.setattr(interpreter, "Interpreter", lambda **keywords: given.append(keywords) or real(**keywords))
    (tmp_path / "modèle.tflite").write_bytes(content)
    Runner(str(tmp_path / "modèle.tflite"))
    assert (given[0].get("model_path"), given[0]["model_content"]) == (None, content)


def test_the_standard_streams_may_be_closed(thread_count):
    program = f"""if True:
        import os, threading
        from tflite_exporter.runtime.isolation import Isolated
        threading.active_count = lambda: {thread_count}
        os.closerange(0, 3)
        with Isolated(int, 3) as child:
            os._exit(child.call(int.__add__, 4))"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 7


@pytest.mark.parametrize("thread_count", [2], ids=["fresh"], indirect=True)
def test_a_python_that_cannot_start_is_named(monkeypatch, tmp_path):
    with monkeypatch.context() as patch, pytest.raises(ConverterError, match=r"cannot start .*nothing"):
        patch.setattr(sys, "executable", str(tmp_path / "nothing"))
        Isolated(int)
    monkeypatch.setenv("PYTHONHOME", str(tmp_path))
    with Isolated(int) as child, pytest.raises(ConverterError, match="ended before it was ready"):
        child.receive()


def test_conversions_in_threads_do_not_disturb_each_other():
    def job(batch):
        return convert(TESTDATA / "digits.pb", shapes={"image": [batch, 8, 8, 1]}).data

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(job, [1, 2]))
    assert together == [job(1), job(2)]


def test_a_new_python_is_started_ahead_for_the_next_object_only():
    is_imported = partial(Isolated, eval, "'tabnanny' in __import__('sys').modules", {})
    with starting_ahead("no_such_module", "tabnanny"), is_imported() as first, is_imported() as second:
        assert (first.call(bool), second.call(bool)) == (not may_fork(), False)


def test_a_python_that_was_started_ahead_in_vain_is_stopped():
    before = psutil.Process().children()
    with starting_ahead():
        pass
    assert psutil.Process().children() == before
