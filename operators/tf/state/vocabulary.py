"""Reads a table's keys and values from a text file, by TensorFlow's rules."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tflite_exporter.schema.ir.dtypes import STRING, Array, DType

_WHOLE_LINE, _LINE_NUMBER = -2, -1


class TextColumns(NamedTuple):
    """The attributes of InitializeTableFromTextFile. An index is a column, the whole line or the line's number."""

    key_index: int
    value_index: int
    vocab_size: int = -1
    delimiter: str = "\t"
    offset: int = 0


def parse_vocabulary(data: bytes, layout: TextColumns, key_dtype: DType, value_dtype: DType) -> tuple[Array, Array]:
    """A file that TensorFlow would reject raises `ValueError`."""
    # TensorFlow drops every carriage return, but keeps a byte order mark as part of the first key.
    lines = data.replace(b"\r", b"").split(b"\n")
    if not lines[-1]:
        lines.pop()
    if len(lines) < layout.vocab_size:
        raise ValueError(f"it has {len(lines)} lines, but the table needs {layout.vocab_size}")
    if layout.vocab_size >= 0:
        lines = lines[: layout.vocab_size]
    if b"" in lines:
        raise ValueError(f"line {lines.index(b'') + 1} is empty")
    return _column(lines, layout.key_index, layout, key_dtype), _column(lines, layout.value_index, layout, value_dtype)


def _column(lines: list[bytes], index: int, layout: TextColumns, dtype: DType) -> Array:
    if index == _LINE_NUMBER:
        return np.arange(layout.offset, layout.offset + len(lines)).astype(dtype.numpy)
    delimiter = layout.delimiter.encode(errors="surrogateescape")
    items: list[Any] = []
    for number, line in enumerate(lines, 1):
        try:
            text = line if index == _WHOLE_LINE else line.split(delimiter)[index]
            items.append(text if dtype is STRING else float(text) if dtype.is_float else int(text))
        except (IndexError, ValueError) as error:
            raise ValueError(f"line {number} has no {dtype} in column {max(index, 0)}") from error
    return np.array(items, dtype.numpy)
