"""The containers of a Keras model: an HDF5 file, or a `.keras` archive, zipped or as a folder."""

from __future__ import annotations

import io
import json
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tflite_exporter.readers.keras.hdf5 import Hdf5, open_hdf5
from tflite_exporter.readers.source import Source, map_file
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.limits import MAX_CONSTANT_BYTES

MAX_CONFIG_BYTES = 2**26
_CONFIG, _METADATA, _WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
# The weights are in one file, or in numbered shards.
_WEIGHT_FILES = re.compile(r"model(_\d+)?\.weights\.h5")
_VOCABULARY = re.compile(r"assets/(.+)/vocabulary\.txt")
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
        """Whether it is older than Keras 2.4, and so from the time of multi-backend Keras and TensorFlow 1."""
        return (self.major, self.minor) < (2, 4)


class KerasFile(NamedTuple):
    """An archive has weights by the path of their owner's attributes, and an HDF5 file by the top-level layer."""

    config: Any
    release: Release
    is_archive: bool
    weights: dict[str, list[tuple[str, Constant]]]
    paths: list[str]
    vocabularies: Mapping[str, str] = {}


def _is_member(name: str) -> bool:
    return name in (_CONFIG, _METADATA) or any(pattern.fullmatch(name) for pattern in (_WEIGHT_FILES, _VOCABULARY))


def open_file(source: Source) -> KerasFile:
    if source.path is not None and os.path.isdir(source.path):
        folder = Path(source.path)
        found = sorted([*folder.iterdir(), *folder.glob("assets/**/vocabulary.txt")])
        paths = {path.relative_to(folder).as_posix(): str(path) for path in found if path.is_file()}
        paths = {name: path for name, path in paths.items() if _is_member(name)}
        return _read_archive({name: memoryview(map_file(path)) for name, path in paths.items()}, list(paths.values()))
    data = memoryview(source.content())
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
                for name in (full.removeprefix(folder) for full in entries if full.startswith(folder))
                if _is_member(name)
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
    shards = [name for name in members if _WEIGHT_FILES.fullmatch(name)]
    for name in (_CONFIG, _METADATA, *(shards or [_WEIGHTS])):
        if name not in members:
            raise ConverterError(f"it has no {name}, so it is not a whole .keras model; {_SAVE_WHOLE}")
    metadata = _parse_json(members[_METADATA], _METADATA)
    release = _release(str(metadata.get("keras_version")), "")
    weights: dict[str, list[tuple[str, Constant]]] = {}
    for name in [_WEIGHTS] if _WEIGHTS in members else shards:
        with open_hdf5(members[name]) as hdf5:
            _add_by_owner(hdf5, weights)
    vocabularies = {
        _plain_path(match[1]): bytes(content).decode(errors="surrogateescape").replace("\r\n", "\n")
        for name, content in members.items()
        if (match := _VOCABULARY.fullmatch(name))
    }
    return KerasFile(_parse_json(members[_CONFIG], _CONFIG), release, True, weights, paths, vocabularies)


def _add_by_owner(hdf5: Hdf5, weights: dict[str, list[tuple[str, Constant]]]) -> None:
    for path in hdf5.groups:
        weights.setdefault(_plain_path(path), [])
    for path, weight in hdf5.datasets.items():
        owner, is_variable, index = _plain_path(path).rpartition("/vars/")
        if is_variable:
            weights.setdefault(owner, []).append((index, weight))
    for owned in weights.values():
        owned.sort(key=lambda entry: (len(entry[0]), entry[0]))


def _listed_by_layer(hdf5: Hdf5, root: str) -> dict[str, list[tuple[str, Constant]]]:
    weights = {}
    for layer in hdf5.names(root, "layer_names"):
        group = re.sub("/+", "/", f"{root}/{layer}").strip("/")
        weights[layer] = [(name, hdf5.dataset(f"{group}/{name}")) for name in hdf5.names(group, "weight_names")]
    return weights


def architecture_beside(path: str) -> str:
    """Where the JSON of `model.to_json()` is looked for: model.json for model.h5 and for model.weights.h5."""
    return re.sub(r"([._]weights)?(\.\w+)?$", ".json", path, count=1)


def _read_weights_and_json(hdf5: Hdf5, path: str) -> KerasFile:
    beside = architecture_beside(path)
    config = _parse_json(memoryview(map_file(beside)), beside)
    # Keras 3 records no version in either file.
    version = config.get("keras_version") or hdf5.text("", "keras_version") or "3.0"
    release = _release(str(version), str(config.get("backend", "")))
    if hdf5.names("", "layer_names"):
        return KerasFile(config, release, False, _listed_by_layer(hdf5, ""), [path, beside])
    weights: dict[str, list[tuple[str, Constant]]] = {}
    _add_by_owner(hdf5, weights)
    return KerasFile(config, release, True, weights, [path, beside])


def _plain_path(path: str) -> str:
    """Normalise a path in an archive. Releases differ in its names, and Keras 2 on Windows joins with backslashes."""
    steps = path.replace("_layer_checkpoint_dependencies", "layers").replace("\\", "/").split("/")
    return "/".join(step.lstrip("_") for step in steps)


def _read_hdf5_model(hdf5: Hdf5, paths: list[str]) -> KerasFile:
    config = hdf5.text("", "model_config")
    if config is None:
        if hdf5.names("", "layer_names") or any(name in hdf5.groups for name in ("vars", "layers", "model_weights")):
            if paths and os.path.isfile(architecture_beside(paths[0])):
                return _read_weights_and_json(hdf5, paths[0])
            beside = os.path.basename(architecture_beside(paths[0] if paths else "model.h5"))
            raise ConverterError(
                f"this file holds only weights, without the model's architecture; put model.to_json() beside it as "
                f"{beside}, or call load_weights and save the whole model with model.save('model.keras')"
            )
        raise ConverterError("this HDF5 file is not a Keras model: it has no model_config; name a file from model.save")
    if "model_weights" not in hdf5.groups:
        raise ConverterError(f"this file has an architecture but no model_weights; {_SAVE_WHOLE}")
    version, backend = (
        hdf5.text("", name) or hdf5.text("model_weights", name) or "" for name in ("keras_version", "backend")
    )
    weights = _listed_by_layer(hdf5, "model_weights")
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
