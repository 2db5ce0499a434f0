"""The containers of a Keras model: an HDF5 file, or a `.keras` archive, zipped or as a folder."""

from __future__ import annotations

import io
import json
import os
import re
import struct
import zipfile
import zlib
from typing import Any, NamedTuple

from tflite_exporter.readers.keras.hdf5 import Hdf5, open_hdf5
from tflite_exporter.readers.source import Source, map_file
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.limits import MAX_CONSTANT_BYTES

MAX_CONFIG_BYTES = 2**26
_CONFIG, _METADATA, _WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
_SIZE_LIMITS = {_CONFIG: MAX_CONFIG_BYTES, _METADATA: MAX_CONFIG_BYTES}
_ZIP_HEADER = struct.Struct("<26xHH")
_SAVE_WHOLE = "load it in Keras and save the whole model with model.save('model.keras')"


class Release(NamedTuple):
    """The Keras that wrote a file. Some layers compute different things in different releases."""

    text: str
    major: int
    minor: int
    backend: str

    @property
    def is_early(self) -> bool:
        """Whether this is from the time when Keras also stood apart from TensorFlow."""
        return (self.major, self.minor) < (2, 4)


class KerasFile(NamedTuple):
    """An archive has weights by the path of their owner's attributes, and an HDF5 file by the top-level layer."""

    config: Any
    release: Release
    is_archive: bool
    weights: dict[str, list[tuple[str, Constant]]]
    paths: list[str]


def open_file(source: Source) -> KerasFile:
    if source.path is not None and os.path.isdir(source.path):
        paths = {name: os.path.join(source.path, name) for name in (_CONFIG, _METADATA, _WEIGHTS)}
        paths = {name: path for name, path in paths.items() if os.path.isfile(path)}
        return _read_archive({name: memoryview(map_file(path)) for name, path in paths.items()}, list(paths.values()))
    data = memoryview(map_file(source.path or "") if source.data is None else source.data)
    files = [source.path] if source.path else []
    if bytes(data[:2]) == b"PK":
        return _read_archive(_zip_members(source, data), files)
    with open_hdf5(data) as hdf5:
        return _read_hdf5_model(hdf5, files)


def _zip_members(source: Source, data: memoryview) -> dict[str, memoryview]:
    try:
        with zipfile.ZipFile(source.path or io.BytesIO(source.data or b"")) as archive:
            entries = {entry.filename: entry for entry in archive.infolist()}
            # Zipping the folder form by hand puts the folder's name before each member.
            folders = [name.removesuffix(_CONFIG) for name in entries if name.rpartition("/")[2] == _CONFIG]
            folder = folders[0] if len(folders) == 1 else ""
            return {
                name: _zip_member(archive, entries[folder + name], data, _SIZE_LIMITS.get(name, MAX_CONSTANT_BYTES))
                for name in (_CONFIG, _METADATA, _WEIGHTS)
                if folder + name in entries
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise ConverterError(f"the zip archive cannot be read ({error}); copy or save the model again") from error


def _zip_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, data: memoryview, limit: int) -> memoryview:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ConverterError(f"{entry.filename} has a compression that Keras never uses; unzip it and name the folder")
    is_stored = entry.compress_type == zipfile.ZIP_STORED
    if not is_stored and entry.file_size > limit:
        raise ConverterError(f"{entry.filename} unpacks to {entry.file_size} bytes, past the limit of {limit}")
    unpacked = bytearray()
    # Reading to the end checks the CRC, which is all that guards the weights against a bad copy.
    with archive.open(entry) as member:
        while chunk := member.read(2**20):
            if not is_stored:
                unpacked += chunk
    if not is_stored:
        return memoryview(unpacked)
    start = entry.header_offset + _ZIP_HEADER.size + sum(_ZIP_HEADER.unpack_from(data, entry.header_offset))
    return data[start : start + entry.file_size]


def _read_archive(members: dict[str, memoryview], paths: list[str]) -> KerasFile:
    for name in (_CONFIG, _METADATA, _WEIGHTS):
        if name not in members:
            raise ConverterError(f"it has no {name}, so it is not a whole .keras model; {_SAVE_WHOLE}")
    metadata = _parse_json(members[_METADATA], _METADATA)
    release = _release(str(metadata.get("keras_version")), "")
    weights: dict[str, list[tuple[str, Constant]]] = {}
    with open_hdf5(members[_WEIGHTS]) as hdf5:
        weights.update((_plain_path(path), []) for path in hdf5.groups)
        for path, weight in hdf5.datasets.items():
            owner, is_variable, index = _plain_path(path).rpartition("/vars/")
            if is_variable:
                weights.setdefault(owner, []).append((index, weight))
    for owned in weights.values():
        owned.sort(key=lambda entry: (len(entry[0]), entry[0]))
    return KerasFile(_parse_json(members[_CONFIG], _CONFIG), release, True, weights, paths)


def _plain_path(path: str) -> str:
    """Releases differ in these names, and Keras 2 on Windows joins with backslashes."""
    steps = path.replace("_layer_checkpoint_dependencies", "layers").replace("\\", "/").split("/")
    return "/".join(step.lstrip("_") for step in steps)


def _read_hdf5_model(hdf5: Hdf5, paths: list[str]) -> KerasFile:
    config = hdf5.text("", "model_config")
    if config is None:
        if hdf5.names("", "layer_names") or any(name in hdf5.groups for name in ("vars", "layers", "model_weights")):
            raise ConverterError(
                "this file holds only weights, without the model's architecture; build the model in Keras, call "
                "load_weights, and save the whole model with model.save('model.keras')"
            )
        raise ConverterError("this HDF5 file is not a Keras model: it has no model_config; name a file from model.save")
    if "model_weights" not in hdf5.groups:
        raise ConverterError(f"this file has an architecture but no model_weights; {_SAVE_WHOLE}")
    version, backend = (
        hdf5.text("", name) or hdf5.text("model_weights", name) or "" for name in ("keras_version", "backend")
    )
    weights = {}
    for layer in hdf5.names("model_weights", "layer_names"):
        group = f"model_weights/{layer}"
        weights[layer] = [(name, hdf5.dataset(f"{group}/{name}")) for name in hdf5.names(group, "weight_names")]
    return KerasFile(_parse_json(config, "model_config"), _release(version, backend), False, weights, paths)


def _parse_json(text: memoryview | str, name: str) -> dict[str, Any]:
    if len(text) > MAX_CONFIG_BYTES:
        raise ConverterError(f"{name} has {len(text)} bytes, past the limit of {MAX_CONFIG_BYTES}")
    try:
        parsed = json.loads(text if isinstance(text, str) else bytes(text))
    except (ValueError, RecursionError) as error:
        raise ConverterError(f"{name} is not valid JSON ({error}); save the model again") from error
    if not isinstance(parsed, dict):
        raise ConverterError(f"{name} is not a JSON object; save the model again")
    return parsed


def _release(text: str, backend: str) -> Release:
    match = re.match(r"([23])\.(\d{1,3})", text)
    if match is None:
        raise ConverterError(f"its keras_version is {text!r}, but only Keras 2 and 3 files are read; {_SAVE_WHOLE}")
    return Release(text, int(match[1]), int(match[2]), backend)
