"""`--custom-code`: the user's own module defines the classes, and the installed Keras loads the file with them."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from typing import Any

from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.keras.oracle import code_in, load_file, missing_keras, package_for
from tflite_exporter.readers.keras.storage import open_file
from tflite_exporter.readers.source import KERAS, Source, errors_in
from tflite_exporter.schema.errors import ConverterError


def load_with_code(source: Source, path: str, selection: Selection) -> Any:
    """Run the module at `path`, and load the model with Keras. No code that the file holds or names is run."""
    with errors_in(source.label):
        if source.format != KERAS or source.read:
            raise ConverterError("only a Keras file has custom classes; leave out --custom-code")
        if selection.inputs is not None or selection.outputs is not None:
            raise ConverterError("Keras loads only the whole model; leave out --inputs and --outputs")
        file = open_file(source)
        package = package_for(file.release.major)
        if package is None:
            raise ConverterError(missing_keras(file.release.major))
        defined = _definitions(path)
        # Classes that registered themselves are known as `package>Class`.
        defined |= importlib.import_module(package).utils.get_custom_objects()
        if code := code_in(file.config, defined):
            raise ConverterError(
                f"Keras would run code from the file ({code}), and {path} does not replace it; "
                "load the model yourself, and pass it to tflite_exporter.convert"
            )
        try:
            return load_file(package, source, file.is_archive, defined)
        except Exception as error:
            raise ConverterError(f"Keras cannot load it with the classes of {path}: {error}") from error


def _definitions(path: str) -> dict[str, Any]:
    """The module's classes and functions. As for a script, its folder is searched for its own imports."""
    name = os.path.splitext(os.path.basename(path))[0]
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None or not os.path.isfile(path):
        raise ConverterError(f"--custom-code {path}: this is not a .py file; name the one that defines the layers")
    module, folder = importlib.util.module_from_spec(spec), os.path.dirname(os.path.abspath(path))
    sys.modules.setdefault(name, module)
    sys.path.append(folder)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise ConverterError(f"--custom-code {path}: importing it fails ({type(error).__name__}: {error})") from error
    finally:
        sys.path.remove(folder)
    return {key: item for key, item in vars(module).items() if callable(item) and not key.startswith("__")}
