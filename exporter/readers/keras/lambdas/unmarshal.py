"""Parses a marshalled code object of Python 3.6 to 3.14 into plain data."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

MAX_DEPTH = 32
_IS_REFERENCED = 0x80
_SINGLETONS = {"N": None, "F": False, "T": True, ".": Ellipsis}
_FREE_VARIABLE = 0x80
_VARIADIC = 0x04 | 0x08
_PENDING = object()


class Unreadable(Exception):
    """The bytecode cannot be read, though it may be readable as that of another version of Python.

    The message is a phrase that can follow "its function has".
    """


def damaged() -> Unreadable:
    return Unreadable("bytecode that is damaged, or not from Python 3.6 to 3.14")


class Layout(NamedTuple):
    """How many integers open a code object, and whether one table names all of its variables."""

    integers: int
    has_one_table: bool


UNTIL_3_7, UNTIL_3_10, SINCE_3_11 = Layout(5, False), Layout(6, False), Layout(5, True)


class Code(NamedTuple):
    """`variables` starts with the parameters. LOAD_DEREF counts in `cells`, and `free` names the closure's values."""

    name: str
    positional_count: int
    keyword_count: int
    is_variadic: bool
    instructions: bytes
    constants: tuple[Any, ...]
    names: Sequence[str]
    variables: Sequence[str]
    cells: Sequence[str]
    free: Sequence[str]


def read_code(data: bytes, layout: Layout) -> Code:
    reader = _Reader(data, layout)
    code = reader.read(0)
    if type(code) is not Code or reader.position != len(data):
        raise damaged()
    return code


def _names(stored: Any) -> tuple[str, ...]:
    if type(stored) is not tuple or not all(type(name) is str and name.isprintable() for name in stored):
        raise damaged()
    return stored


class _Reader:
    def __init__(self, data: bytes, layout: Layout) -> None:
        self._data = data
        self._layout = layout
        self._referenced: list[Any] = []
        self.position = 0

    def _take(self, count: int) -> bytes:
        if not 0 <= count <= len(self._data) - self.position:
            raise damaged()
        self.position += count
        return self._data[self.position - count : self.position]

    def _integer(self) -> int:
        return int.from_bytes(self._take(4), "little", signed=True)

    def _several(self, count: int, depth: int) -> tuple[Any, ...]:
        return tuple(self.read(depth + 1) for _ in range(count))

    def read(self, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise damaged()
        (tag,) = self._take(1)
        place = len(self._referenced)
        if tag & _IS_REFERENCED:
            self._referenced.append(_PENDING)
        content = self._content(chr(tag & ~_IS_REFERENCED), depth)
        if tag & _IS_REFERENCED:
            self._referenced[place] = content
        return content

    def _content(self, kind: str, depth: int) -> Any:
        if kind in _SINGLETONS:
            return _SINGLETONS[kind]
        if kind == "i":
            return self._integer()
        if kind == "l":
            return self._long_integer()
        if kind == "g":
            return struct.unpack("<d", self._take(8))[0]
        if kind == "y":
            return complex(*struct.unpack("<dd", self._take(16)))
        if kind == "s":
            return self._take(self._integer())
        if kind in "aAtuzZ":
            return self._take(self._take(1)[0] if kind in "zZ" else self._integer()).decode(errors="replace")
        if kind in "()":
            return self._several(self._take(1)[0] if kind == ")" else self._integer(), depth)
        if kind == ">":
            self._several(self._integer(), depth)
            return frozenset()
        if kind == ":":
            return slice(*self._several(3, depth))
        if kind == "c":
            return self._code(depth)
        place = self._integer()
        if kind != "r" or not 0 <= place < len(self._referenced) or self._referenced[place] is _PENDING:
            raise damaged()
        return self._referenced[place]

    def _long_integer(self) -> int:
        """Digits of 15 bits, after their count, which has the number's sign."""
        count = self._integer()
        if abs(count) > 5:
            raise Unreadable("an integer that no tensor can hold")
        digits = struct.unpack(f"<{abs(count)}H", self._take(2 * abs(count)))
        size: int = sum(digit << 15 * place for place, digit in enumerate(digits))
        return -size if count < 0 else size

    def _code(self, depth: int) -> Code:
        header = [self._integer() for _ in range(self._layout.integers)]
        keyword_count = header[1] if self._layout == UNTIL_3_7 else header[2]
        instructions, constants, names = self._several(3, depth)
        if self._layout.has_one_table:
            variables, kinds, _, name, _ = self._several(5, depth)
            if type(kinds) is not bytes or len(kinds) != len(_names(variables)):
                raise damaged()
            cells = variables
            free = tuple(variable for variable, kind in zip(variables, kinds, strict=True) if kind & _FREE_VARIABLE)
        else:
            variables, free, own_cells, _, name = self._several(5, depth)
            cells = _names(own_cells) + _names(free)
        # The first line, the table of lines, and since Python 3.11 that of exceptions.
        self._integer()
        tables = self._several(2 if self._layout.has_one_table else 1, depth)
        counts_fit = min(header[0], keyword_count) >= 0 and header[0] + keyword_count <= len(_names(variables))
        if type(instructions) is not bytes or type(constants) is not tuple or type(name) is not str or not counts_fit:
            raise damaged()
        if any(tables[1:]):
            raise Unreadable("a loop or a handler of exceptions")
        is_variadic = bool(header[-1] & _VARIADIC)
        return Code(
            name, header[0], keyword_count, is_variadic, instructions, constants, _names(names), variables, cells, free
        )
