"""The transform string: `name other(argument=value, argument="any text")`."""

from __future__ import annotations

import re
from typing import NamedTuple

from tflite_exporter.schema.errors import ConverterError

_SPACE = re.compile(r"\s*")
_WORD = re.compile(r"[A-Za-z0-9_]+")
_VALUE = re.compile(r'[A-Za-z0-9_./-]+|"((?:[^"\\]|\\.)*)"', re.DOTALL)
_SHOWN_AROUND = 50


class Argument(NamedTuple):
    name: str
    value: str
    position: int


class TransformCall(NamedTuple):
    name: str
    arguments: list[Argument]
    position: int


def error_at(text: str, position: int, problem: str) -> ConverterError:
    """An error that shows the string around `position`, with a mark under it."""
    start = max(position - _SHOWN_AROUND, 0)
    excerpt = "".join(char if char.isprintable() else " " for char in text[start : position + _SHOWN_AROUND])
    return ConverterError(
        f"transforms, at character {position + 1}: {problem}\n  {excerpt}\n  {' ' * (position - start)}^"
    )


def parse_transforms(text: str) -> list[TransformCall]:
    scanner = _Scanner(text)
    calls = []
    while scanner.skip_space() < len(text):
        position = scanner.position
        name = scanner.word("the name of a transform; only white space separates transforms, and none comes before '('")
        calls.append(TransformCall(name, scanner.arguments() if scanner.take("(") else [], position))
    return calls


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text = text
        self.position = 0

    def skip_space(self) -> int:
        self._match(_SPACE)
        return self.position

    def take(self, char: str) -> bool:
        found = self._text.startswith(char, self.position)
        self.position += found
        return found

    def word(self, expected: str) -> str:
        match = self._match(_WORD)
        if match is None:
            raise self._error(f"expected {expected}")
        return match[0]

    def arguments(self) -> list[Argument]:
        opening = self.position - 1
        arguments = []
        while not self.take(")"):
            self.take(",")
            position = self.skip_space()
            if position == len(self._text):
                raise error_at(self._text, opening, "this '(' is never closed; add ')'")
            name = self.word(
                "the name of an argument; no space or comma comes before ',' or ')', "
                "and a value with other characters than A-Z a-z 0-9 _ - . / needs double quotes"
            )
            if not self.take("="):
                raise self._error(f"expected '=' right after {name!r}; a value with a comma needs double quotes")
            arguments.append(Argument(name, self._value(), position))
        return arguments

    def _value(self) -> str:
        match = self._match(_VALUE)
        if match is not None:
            return match[0] if match[1] is None else match[1]
        if self._text.startswith('"', self.position):
            raise self._error("this quote is never closed")
        raise self._error(
            "expected a value right after '='; put it in double quotes if it is empty or not a plain word"
        )

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self._text, self.position)
        self.position = match.end() if match else self.position
        return match

    def _error(self, problem: str) -> ConverterError:
        return error_at(self._text, self.position, problem)
