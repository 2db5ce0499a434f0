"""Printing. Names come from model files, so control characters in them are shown and not obeyed."""

from __future__ import annotations

import sys
from typing import Any, TextIO


def show(text: str, file: TextIO | None = None) -> None:
    file = file or sys.stdout
    shown = "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)
    encoding = file.encoding or "utf-8"
    print(shown.encode(encoding, "backslashreplace").decode(encoding), file=file)


def show_rows(rows: list[tuple[str, str]]) -> None:
    """Labels and their texts, one line each. A label that repeats is shown once."""
    width = max((len(label) for label, _ in rows), default=0)
    previous = None
    for label, text in rows:
        show(f"  {'' if label == previous else label:{width}}  {text}".replace("\n", "\\n"))
        previous = label


def show_json(content: Any) -> None:
    import json

    print(json.dumps(content, indent=2))


def byte_text(count: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} bytes"
