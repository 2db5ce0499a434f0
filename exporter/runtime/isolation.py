"""An object that lives in a child process, so that an abort or an endless loop in it becomes an error here."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, BinaryIO, Concatenate, Generic, ParamSpec, TypeVar

from tflite_exporter.schema.errors import ConverterError

Target = TypeVar("Target")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
DEFAULT_SECONDS = 240.0
_CHILD = (
    "import os, pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer);"
    f"from {__name__} import serve; serve(sys.stdin.buffer, os.fdopen(os.dup(1), 'wb'))"
)


class InterpreterError(ConverterError):
    """The interpreter raised an error, aborted or did not answer."""


class Isolated(Generic[Target]):
    """`factory(*arguments)` runs in the child; `call` runs its methods there. Use it in a `with` block."""

    _FORKS = sys.platform == "linux"

    def __init__(self, factory: Callable[Arguments, Target], *arguments: Arguments.args, **keywords: Arguments.kwargs):
        # The limit for each call.
        self.seconds = DEFAULT_SECONDS
        self._pending = 0
        self._timed_out = False
        # A fork starts in a millisecond, but is safe only while no other thread can hold a lock.
        self._start_forked() if self._FORKS and threading.active_count() == 1 else self._start_fresh()
        self._send(factory, arguments, keywords)

    def __enter__(self) -> Isolated[Target]:
        return self

    def __exit__(self, *details: object) -> None:
        self._kill()
        for pipe in (self._requests, self._replies):
            with contextlib.suppress(OSError):
                pipe.close()
        self._wait()

    def call(
        self,
        method: Callable[Concatenate[Target, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """For example `call(Runner.run, signature, inputs)`."""
        self._send(method, arguments, keywords)
        result: Result = self.receive()
        return result

    def _send(self, function: Callable[..., Any], arguments: object, keywords: object) -> None:
        """Start a call, and go on meanwhile. An earlier call is finished first."""
        if self._pending:
            self.receive()
        self._pending += 1
        # If the child is dead, `receive` says so.
        with contextlib.suppress(OSError):
            pickle.dump((function, arguments, keywords), self._requests, pickle.HIGHEST_PROTOCOL)
            self._requests.flush()

    def receive(self) -> Any:
        """The result of the call that was sent last."""
        self._pending = 0
        watchdog = threading.Timer(self.seconds, self._time_out)
        watchdog.start()
        try:
            failure, result = pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            failure = f"it gave no answer in {self.seconds:g} seconds" if self._timed_out else "its process aborted"
        finally:
            watchdog.cancel()
            watchdog.join()
        if failure is not None:
            raise InterpreterError(failure)
        return result

    def _time_out(self) -> None:
        self._timed_out = True
        self._kill()

    def _start_forked(self) -> None:
        (request_out, request_in), (reply_out, reply_in) = os.pipe(), os.pipe()
        pid = os.fork()
        if not pid:
            try:
                os.close(request_in)
                os.close(reply_out)
                serve(os.fdopen(request_out, "rb"), os.fdopen(reply_in, "wb"))
            finally:
                os._exit(0)
        os.close(request_out)
        os.close(reply_in)
        self._requests: Any = os.fdopen(request_in, "wb")
        self._replies: Any = os.fdopen(reply_out, "rb")
        self._kill: Callable[[], object] = lambda: os.kill(pid, signal.SIGKILL)
        self._wait: Callable[[], object] = lambda: os.waitpid(pid, 0)

    def _start_fresh(self) -> None:
        import subprocess

        pipe = subprocess.PIPE
        child = subprocess.Popen([sys.executable, "-c", _CHILD], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self._requests, self._replies, self._kill, self._wait = child.stdin, child.stdout, child.kill, child.wait
        pickle.dump(sys.path, self._requests)


class FreshlyIsolated(Isolated[Target]):
    """For a library that the caller may have started already: a fork would have its thread pools, but no threads."""

    _FORKS = False


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    """The child's loop. The first request makes the object."""
    import faulthandler

    faulthandler.disable()
    # The interpreter logs to the terminal, and Ctrl-C is the parent's to handle.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    made: list[object] = []
    while True:
        function, arguments, keywords = pickle.load(requests)
        reply: tuple[str | None, Any] = (None, None)
        try:
            if made:
                reply = (None, function(*made, *arguments, **keywords))
            else:
                made.append(function(*arguments, **keywords))
        except Exception as error:
            reply = (" ".join(str(error).split()) or type(error).__name__, None)
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
