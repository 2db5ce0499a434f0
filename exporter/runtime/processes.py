"""The two ways to start a child process, and the loop in which it answers pickled requests."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import marshal
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from typing import IO, Any, TypeAlias, cast

from tflite_exporter.base.allocator import reuse_small_arrays
from tflite_exporter.schema.errors import ConverterError

FORKS = sys.platform == "linux"
# In the place of a request's function: destroy the object, and reply by how many bytes the peak of memory has grown.
RELEASE = None
_SPARE_HEAP_BYTES = 2**30
_PR_SET_PDEATHSIG = 1
# `python -c` looks for modules in the current folder first, so only built-in ones are imported until the path is set.
_PROGRAM = (
    "import marshal, sys; sys.path[:] = marshal.load(sys.stdin.buffer);"
    f"from {__name__} import serve_standard_streams; serve_standard_streams()"
)
# NumPy's idle threads sleep after 2^20 cycles. By default they spin for a tenth of a second, even after the import.
_SHORT_SPINNING = {"OPENBLAS_THREAD_TIMEOUT": "20"}
# The replies start after this line. Whatever stands before it was printed while Python started.
_GREETING = b"\0tflite-exporter is ready\n"


def may_fork() -> bool:
    """A fork starts in a millisecond, but is safe only while no other thread can hold a lock."""
    return FORKS and threading.active_count() == 1


class ForkedProcess:
    def __init__(self, main: Callable[[IO[bytes], IO[bytes]], None]) -> None:
        """`main(requests, replies)` runs in the child."""
        (request_out, request_in), (reply_out, reply_in) = os.pipe(), os.pipe()
        self._pid = os.fork()
        if not self._pid:
            try:
                # The parent may itself be a child that is killed, and this one may be in an endless loop then.
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
                reuse_small_arrays(_SPARE_HEAP_BYTES)
                os.close(request_in)
                os.close(reply_out)
                main(_reopen(request_out, "rb"), _reopen(reply_in, "wb"))
            finally:
                os._exit(0)
        os.close(request_out)
        os.close(reply_in)
        self.requests: IO[bytes] = os.fdopen(request_in, "wb")
        self.replies: IO[bytes] = os.fdopen(reply_out, "rb")

    def read_reply(self) -> Any:
        return pickle.load(self.replies)

    def kill(self) -> None:
        # Where SIGCHLD is ignored, a child that has ended is gone at once, and another process may have its number.
        with contextlib.suppress(ChildProcessError, ProcessLookupError):
            if os.waitpid(self._pid, os.WNOHANG) == (0, 0):
                os.kill(self._pid, signal.SIGKILL)

    def wait(self) -> None:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self._pid, 0)


class FreshProcess:
    def __init__(self, modules: Sequence[str] = ()) -> None:
        """It imports the `modules` at once."""
        from subprocess import DEVNULL, PIPE, Popen

        command, environment = [sys.executable or "", "-c", _PROGRAM, *modules], {**_SHORT_SPINNING, **os.environ}
        try:
            child = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
        except OSError as error:
            raise _start_error(error.strerror) from error
        self.requests, self.replies = cast(IO[bytes], child.stdin), cast(IO[bytes], child.stdout)
        self.kill, self.wait = child.kill, child.wait
        self._started = False
        self.requests.write(marshal.dumps(_import_path()))
        with contextlib.suppress(OSError):
            self.requests.flush()

    def read_reply(self) -> Any:
        self._started = self._started or any(line.endswith(_GREETING) for line in self.replies)
        if not self._started:
            raise _start_error("it ended before it was ready")
        return pickle.load(self.replies)


Process: TypeAlias = ForkedProcess | FreshProcess


def stop(*processes: Process) -> None:
    for process in processes:
        process.kill()
    for process in processes:
        for pipe in (process.requests, process.replies):
            with contextlib.suppress(OSError):
                pipe.close()
        process.wait()


def _start_error(cause: str | None) -> ConverterError:
    return ConverterError(
        f"cannot start {sys.executable!r} to run the interpreter: {cause}; "
        "set sys.executable to a Python that has this package"
    )


def _import_path() -> list[str]:
    """Ours, without the entries that follow the current folder. This package may have come from one of those."""
    package = sys.modules[__name__.partition(".")[0]]
    absolute = [str(entry) for entry in sys.path if isinstance(entry, str) and os.path.isabs(entry)]
    return [*absolute, os.path.dirname(package.__path__[0])]


def _reopen(descriptor: int, mode: str) -> IO[bytes]:
    """Under a number past those of the standard streams, which a pipe gets if one of them was closed."""
    while descriptor <= 2:
        descriptor = os.dup(descriptor)
    return os.fdopen(descriptor, mode)


def serve_standard_streams() -> None:
    serve(sys.stdin.buffer, _reopen(1, "wb"), _GREETING, sys.argv[1:])


def serve(requests: IO[bytes], replies: IO[bytes], greeting: bytes = b"", modules: Sequence[str] = ()) -> None:
    """The first request makes an object, and the others call functions on it, until one releases it."""
    import faulthandler

    faulthandler.disable()
    # The interpreter logs to the terminal, and Ctrl-C is the parent's to handle.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies.write(greeting)
    replies.flush()
    for module in modules:
        # The request that needs the module meets the error again, and reports it.
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    made: list[object] = []
    peak_at_start = _peak_bytes()
    # A collection then leaves alone what was inherited or imported.
    gc.freeze()
    while True:
        function, arguments, keywords = pickle.load(requests)
        reply: tuple[str | None, Any] = (None, None)
        try:
            if function is RELEASE:
                made.clear()
                gc.collect()
                reply = (None, _peak_bytes() - peak_at_start)
            elif made:
                reply = (None, function(*made, *arguments, **keywords))
            else:
                made.append(function(*arguments, **keywords))
        except Exception as error:
            reply = (" ".join(str(error).split()) or type(error).__name__, None)
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


def _peak_bytes() -> int:
    """This process's, or 0 on a system without forks."""
    if not FORKS:
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
