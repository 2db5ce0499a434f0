"""Gives the signals that ask a process to stop the clean-up of Ctrl-C."""

from __future__ import annotations

import signal
import sys
from typing import Any, NoReturn

# As far as the system has them.
_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
_REPEAT_SECONDS = 0.1


class _Stop(KeyboardInterrupt):
    """Its argument is the signal's number."""


def interrupt_on_signals() -> None:
    """From now on, the first of them raises a `KeyboardInterrupt`."""
    sys.unraisablehook = _repeat_lost_signal
    _handle_with(_stop)


def _handle_with(handler: Any) -> None:
    for number in _STOP_SIGNALS:
        # Under nohup the hang-up is ignored, and stays so.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def _stop(number: int, frame: object) -> NoReturn:
    """A closed terminal often sends two signals, and the second must not interrupt the clean-up."""
    _handle_with(lambda number, frame: None)
    raise _Stop(number)


def _repeat_lost_signal(lost: sys.UnraisableHookArgs) -> None:
    """Python drops an exception that is raised while a finalizer runs. So the signal comes again just after that."""
    if not isinstance(lost.exc_value, _Stop):
        sys.__unraisablehook__(lost)
        return
    import threading

    _handle_with(_stop)
    threading.Timer(_REPEAT_SECONDS, signal.raise_signal, lost.exc_value.args).start()
