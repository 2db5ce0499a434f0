"""Hands the rows that calibration keeps to another process in a file, which saves copying them through pipes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from tflite_exporter.schema.ir.dtypes import Array


class StoredRows(NamedTuple):
    """A float32 matrix."""

    path: str
    offset: int
    shape: tuple[int, int]


def store_rows(file: BinaryIO, parts: Sequence[Array]) -> StoredRows:
    """The `parts` become one matrix. There must be at least one."""
    stored = StoredRows(file.name, file.tell(), (sum(map(len, parts)), parts[0].shape[1]))
    for part in parts:
        file.write(np.ascontiguousarray(part, np.float32).data)
    return stored


def load_rows(parts: Sequence[StoredRows]) -> Array:
    """One after the other, in one matrix."""
    rows = np.empty((sum(part.shape[0] for part in parts), parts[0].shape[1]), np.float32)
    unread = rows.reshape(-1)
    for part in parts:
        with open(part.path, "rb") as file:
            file.seek(part.offset)
            file.readinto(unread[: math.prod(part.shape)].data)
        unread = unread[math.prod(part.shape) :]
    return rows
