"""The installed Keras, which loads a file in the child process and computes its outputs."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

from tflite_exporter.base.files import write_file
from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.keras.stock import is_bytecode
from tflite_exporter.readers.keras.storage import open_file
from tflite_exporter.readers.keras_calls import precision_of_policies
from tflite_exporter.readers.live_oracles import KerasSession
from tflite_exporter.readers.oracle import USE_A_SAMPLE, NoOracle, Oracle
from tflite_exporter.readers.source import Source
from tflite_exporter.schema.ir.model import Model

# These hold bytecode or a pickle, or name a function or a file that Keras would load and call.
_CLASSES_WITH_CODE = ("Lambda", "__lambda__", "TorchModuleWrapper", "TFSMLayer", "JaxLayer", "FlaxLayer")
# Keras imports the module that a file names. It writes `builtins` for functions that it looks up by name.
_OWN_PACKAGES = ("keras", "keras_core", "tf_keras", "tensorflow", "builtins")


def keras_oracle(source: Source, model: Model, selection: Selection) -> Oracle | NoOracle:
    if selection.inputs is not None or selection.outputs is not None:
        return NoOracle(f"Keras runs only the whole model; leave out --inputs and --outputs, or {USE_A_SAMPLE}")
    file = open_file(source)
    if code := code_in(file.config):
        return NoOracle(f"Keras would run code from the file ({code}); convert the live model, or {USE_A_SAMPLE}")
    package = _package_for(file.release.major)
    if package is None:
        wanted = "keras" if file.release.major >= 3 else "tf-keras"
        return NoOracle(f"Keras {file.release.major} is not installed; run `pip install tensorflow {wanted}`")
    entries = _dictionaries(file.config)
    policies = [entry[key] for entry in entries for key in ("dtype", "name") if isinstance(entry.get(key), str)]
    start = partial(_load, package, source, ".keras" if file.is_archive else ".h5")
    return Oracle(
        f"Keras {importlib.metadata.version(package)}", start, precision_of_policies(policies), fresh_process=True
    )


def _dictionaries(config: Any) -> Iterator[dict[str, Any]]:
    pending = [config]
    for item in pending:
        if isinstance(item, dict):
            yield item
        pending += item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()


def has_bytecode(config: Any) -> bool:
    return any(is_bytecode(entry) or _marks_bytecode(entry) for entry in _dictionaries(config))


def _marks_bytecode(entry: dict[str, Any]) -> bool:
    """Keras 2 does so with a key such as `function_type`, in any layer."""
    return any(key.endswith("_type") and value == "lambda" for key, value in entry.items())


def code_in(config: Any) -> str | None:
    """What Keras would run or import when it loads this configuration, in words."""
    return next(filter(None, map(_code_in_entry, _dictionaries(config))), None)


def _code_in_entry(entry: dict[str, Any]) -> str | None:
    if str(entry.get("class_name")).rpartition(">")[2] in _CLASSES_WITH_CODE:
        return f"it has a {entry['class_name']}"
    if _marks_bytecode(entry):
        return "it has bytecode"
    if entry.get("module") and str(entry["module"]).partition(".")[0] not in _OWN_PACKAGES:
        return f"it names the module {entry['module']!r}"
    return None


def _package_for(major: int) -> str | None:
    """Only the generation that wrote a file is a reference for it, because some layers have changed since."""
    installed = (name for name in ("tf_keras", "keras") if importlib.util.find_spec(name))
    return next((name for name in installed if importlib.metadata.version(name).startswith(f"{major}.")), None)


def _load(package: str, source: Source, suffix: str) -> KerasSession:
    load_model = partial(importlib.import_module(package).models.load_model, compile=False)
    if source.path and os.path.isdir(source.path):
        return KerasSession(load_model(source.path))
    # Keras goes by a file's name, where we go by its content.
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, f"model{suffix}")
        write_file(path, source.read_bytes())
        return KerasSession(load_model(path))
