"""Names and numbers as a person reads them, in the terminal and in the HTML report."""

from __future__ import annotations


def printable(text: str) -> str:
    """Names come from model files, so control characters in them are shown and not obeyed. Line breaks stay."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def byte_text(count: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return counted(count, "byte")


def counted(count: int, noun: str) -> str:
    """Such as `1 run` or `1,200 runs`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
