"""Printing, to streams that may be closed, full or unable to encode a name."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import Any, TextIO

from tflite_exporter.base.text import printable


class PrintError(Exception):
    """Writing to the standard output failed."""


def replace_closed_streams() -> None:
    """What is printed to a closed stream is dropped. Otherwise the next file to be opened would get its descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def write(text: str, file: TextIO | None = None) -> None:
    """A failure to write to stderr is ignored. Any other raises `PrintError`."""
    file = file or sys.stdout
    try:
        file.write(text)
        file.flush()
    except OSError as error:
        if file is not sys.stderr:
            raise PrintError(f"cannot print the result: {error.strerror}; send the output elsewhere") from error


def show(text: str, file: TextIO | None = None) -> None:
    file = file or sys.stdout
    encoding = file.encoding or "utf-8"
    write(printable(text).encode(encoding, "backslashreplace").decode(encoding) + "\n", file)


def show_line(text: str) -> None:
    """Print `text` on one line, even if a name in it has a line break."""
    show(text.replace("\n", "\\n"))


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        show(f"warning: {warning}", sys.stderr)


def show_rows(rows: list[tuple[str, str]], repeat_labels: bool = False) -> None:
    """Labels and their texts, one line each. By default, a label that repeats is shown once."""
    width = max((len(label) for label, _ in rows), default=0)
    previous = None
    for label, text in rows:
        show_line(f"  {'' if label == previous else label:{width}}  {text}")
        previous = None if repeat_labels else label


def show_json(content: Any) -> None:
    import json

    write(json.dumps(content, indent=2) + "\n")
