"""Reads the attributes and numeric datasets of an HDF5 file, and nothing outside that file."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np

from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.limits import MAX_CONSTANT_BYTES

MAX_OBJECTS = 200_000
MAX_GROUP_DEPTH = 128
# Deflate cannot compress by a larger factor, so a dataset that is stored in less space has no content.
_MAX_COMPRESSION = 1100
_TRAINING_STATE = (b"optimizer", b"optimizer_weights")


class _MemoryFile(io.RawIOBase):
    """Bytes as a file, without a copy."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._position = 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, len(self._data))[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        part = self._data[self._position : self._position + len(buffer)]
        memoryview(buffer)[: len(part)] = part
        self._position += len(part)
        return len(part)


@contextmanager
def _h5py_errors() -> Iterator[None]:
    """h5py turns the errors of the HDF5 library into these classes."""
    try:
        yield
    except (OSError, RuntimeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise _damaged(str(error)) from error


def _damaged(cause: str) -> ConverterError:
    return ConverterError(f"the HDF5 data is damaged or cut short ({cause}); copy or save the model again")


@contextmanager
def open_hdf5(data: memoryview) -> Iterator[Hdf5]:
    with _h5py_errors():
        file = h5py.File(_MemoryFile(data), "r")
    with file:
        yield Hdf5(file, data)


class Hdf5:
    """`datasets` has each dataset by its path, and stays valid when the file is closed."""

    @_h5py_errors()
    def __init__(self, file: Any, data: memoryview) -> None:
        self._data = data
        self._copied_bytes = 0
        self._other_datasets: set[str] = set()
        self.groups: dict[str, Any] = {"": h5py.h5o.open(file.id, b"/")}
        self.datasets: dict[str, Constant] = {}
        pending = [("", 0)]
        while pending:
            parent, depth = pending.pop()
            if depth > MAX_GROUP_DEPTH or len(self.groups) + len(self.datasets) > MAX_OBJECTS:
                raise ConverterError(
                    f"the HDF5 data is past the limit of {MAX_OBJECTS} objects or {MAX_GROUP_DEPTH} levels of groups"
                )
            pending += [(path, depth + 1) for path in self._read_group(parent)]

    def dataset(self, path: str) -> Constant:
        # To HDF5, several slashes in a row are one.
        path = re.sub("/+", "/", path)
        if path in self._other_datasets:
            raise ConverterError(
                f"{path!r} holds a vocabulary or other data that is not numeric; save the model as .keras"
            )
        if path not in self.datasets:
            raise _damaged(f"it lacks the weight {path!r}")
        return self.datasets[path]

    @_h5py_errors()
    def text(self, group: str, name: str) -> str | None:
        stored = h5py.Group(self.groups[group]).attrs.get(name)
        return None if stored is None else _decoded(stored)

    @_h5py_errors()
    def names(self, group: str, name: str) -> list[str]:
        """Keras splits a long list into `name0`, `name1` and so on."""
        attrs = h5py.Group(self.groups[group]).attrs
        parts = [attrs[name]] if name in attrs else []
        while (key := f"{name}{len(parts)}") in attrs:
            parts.append(attrs[key])
        return [_decoded(item) for part in parts for item in part]

    def _read_group(self, parent: str) -> Iterator[str]:
        """Note a group's members, and yield the paths of its subgroups."""
        group = self.groups[parent]
        links: list[tuple[bytes, int]] = []
        group.links.iterate(lambda name, info: links.append((name, info.type)), info=True)
        for name, link_type in links:
            path = f"{parent}/{_decoded(name)}" if parent else _decoded(name)
            if link_type != h5py.h5l.TYPE_HARD:
                raise _points_elsewhere(path)
            if not parent and name in _TRAINING_STATE:
                continue
            member = h5py.h5o.open(group, name)
            if isinstance(member, h5py.h5g.GroupID):
                self.groups[path] = member
                yield path
            elif isinstance(member, h5py.h5d.DatasetID) and (weight := self._read_dataset(path, member)):
                self.datasets[path] = weight
            else:
                self._other_datasets.add(path)

    def _read_dataset(self, path: str, dataset: Any) -> Constant | None:
        """The numbers as float32, or None if it holds something else."""
        properties = dataset.get_create_plist()
        if properties.get_external_count() or properties.get_layout() == h5py.h5d.VIRTUAL:
            raise _points_elsewhere(path)
        stored_type, shape = dataset.dtype, dataset.shape
        # HDF5 has no bfloat16, so Keras stores it as two opaque bytes.
        is_bfloat16 = stored_type.kind == "V" and stored_type.itemsize == 2
        if shape is None or not (is_bfloat16 or stored_type.kind in "fiub"):
            return None
        count = math.prod(shape)
        size = count * stored_type.itemsize
        if size > dataset.get_storage_size() * _MAX_COMPRESSION:
            raise ConverterError(f"weight {path!r} has a shape but no content; save the model again")
        offset = dataset.get_offset() if size else None
        stored: Array
        if offset is not None and dataset.get_type() == h5py.h5t.py_create(stored_type):
            stored = np.frombuffer(self._data, stored_type, count, offset).reshape(shape)
        else:
            self._copied_bytes += size
            if self._copied_bytes > MAX_CONSTANT_BYTES:
                raise ConverterError(f"the compressed weights are past the limit of {MAX_CONSTANT_BYTES} bytes")
            stored = np.asarray(h5py.Dataset(dataset)[()])
        if is_bfloat16:
            stored = stored.view(dtypes.BFLOAT16.numpy)
        return Constant(dtypes.FLOAT32, shape, lambda: np.require(stored, np.float32, "A"))


def _decoded(text: Any) -> str:
    if not isinstance(text, bytes | str):
        raise _damaged(f"it has a {type(text).__name__} in the place of a text")
    return text if isinstance(text, str) else text.decode()


def _points_elsewhere(path: str) -> ConverterError:
    return ConverterError(
        f"{path!r} is an HDF5 link or external dataset, and these are never followed; save the model again with Keras"
    )
