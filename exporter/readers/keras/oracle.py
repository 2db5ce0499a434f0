"""The installed Keras, which loads a file in the child process and computes its outputs."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import os
from collections.abc import Container
from functools import partial
from typing import Any

from tflite_exporter.base.scratch import scratch_file
from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.keras.stock import is_bytecode
from tflite_exporter.readers.keras.storage import open_file
from tflite_exporter.readers.keras.values import dictionaries_in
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
    package = package_for(file.release.major)
    if package is None:
        return NoOracle(missing_keras(file.release.major))
    entries = dictionaries_in(file.config)
    policies = [entry[key] for entry in entries for key in ("dtype", "name") if isinstance(entry.get(key), str)]
    start = partial(_load, package, source, file.is_archive)
    return Oracle(
        f"Keras {importlib.metadata.version(package)}", start, precision_of_policies(policies), fresh_process=True
    )


def has_bytecode(config: Any) -> bool:
    return any(is_bytecode(entry) or _marks_bytecode(entry) for entry in dictionaries_in(config))


def _marks_bytecode(entry: dict[str, Any]) -> bool:
    """Keras 2 marks bytecode with an option such as `function_type="lambda"`, which any layer may have."""
    return any(key.endswith("_type") and value == "lambda" for key, value in entry.items())


def code_in(config: Any, defined: Container[str] = ()) -> str | None:
    """Describe the first code that Keras would run or import to load this configuration, or return None.

    `defined` has the names of the custom objects that Keras is given, for which it imports nothing.
    """
    return next(filter(None, (_code_in_entry(entry, defined) for entry in dictionaries_in(config))), None)


def _code_in_entry(entry: dict[str, Any], defined: Container[str]) -> str | None:
    if str(entry.get("class_name")).rpartition(">")[2] in _CLASSES_WITH_CODE:
        return f"it has a {entry['class_name']}"
    if _marks_bytecode(entry):
        return "it has bytecode"
    # Keras looks among the custom objects first, and imports the module only if it finds nothing there.
    is_foreign = entry.get("module") and str(entry["module"]).partition(".")[0] not in _OWN_PACKAGES
    if is_foreign and _lookup_name(entry) not in defined:
        return f"it names the module {entry['module']!r}"
    return None


def _lookup_name(entry: dict[str, Any]) -> str:
    return str(entry.get("config" if entry.get("class_name") == "function" else "registered_name"))


def missing_keras(major: int) -> str:
    return f"Keras {major} is not installed; run `pip install tensorflow {'keras' if major >= 3 else 'tf-keras'}`"


def package_for(major: int) -> str | None:
    """The installed package with this major version of Keras. Some layers compute differently in the other one."""
    installed = (name for name in ("tf_keras", "keras") if importlib.util.find_spec(name))
    return next((name for name in installed if importlib.metadata.version(name).startswith(f"{major}.")), None)


def _load(package: str, source: Source, is_archive: bool) -> KerasSession:
    return KerasSession(load_file(package, source, is_archive, {}))


def load_file(package: str, source: Source, is_archive: bool, custom_objects: dict[str, Any]) -> Any:
    models = importlib.import_module(package).models
    load_model = partial(models.load_model, custom_objects=custom_objects, compile=False)
    if source.path and os.path.isdir(source.path):
        return load_model(source.path)
    # Keras recognises the format by the file's extension, which the source need not have.
    with scratch_file("model.keras" if is_archive else "model.h5", source.read_bytes()) as path:
        return load_model(path)
