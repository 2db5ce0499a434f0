"""Convert ONNX, TensorFlow and Keras models to verified .tflite files, without a training framework."""

import importlib
from typing import TYPE_CHECKING, Any

from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.version import VERSION as __version__

if TYPE_CHECKING:
    from tflite_exporter import fingerprint, lite, mangling, transforms
    from tflite_exporter.api import convert, verify
    from tflite_exporter.inference.benchmark import Benchmark, benchmark
    from tflite_exporter.inference.run import Run, run
    from tflite_exporter.operators.core.key import OperatorKey
    from tflite_exporter.operators.core.user import register_lowering
    from tflite_exporter.readers.keras.custom import register_keras_layer
    from tflite_exporter.reports.inspection import Inspection, inspect
    from tflite_exporter.reports.result import Conversion, Report
    from tflite_exporter.verifier.verdict import Verification

__all__ = [
    "Benchmark",
    "Conversion",
    "ConverterError",
    "Inspection",
    "OperatorKey",
    "Report",
    "Run",
    "Verification",
    "__version__",
    "benchmark",
    "convert",
    "fingerprint",
    "inspect",
    "lite",
    "mangling",
    "register_keras_layer",
    "register_lowering",
    "run",
    "transforms",
    "verify",
]

# Imported on first use, so that `--help` and wrong usage answer at once.
_MODULES = {
    "Benchmark": "inference.benchmark",
    "Conversion": "reports.result",
    "Inspection": "reports.inspection",
    "OperatorKey": "operators.core.key",
    "Report": "reports.result",
    "Run": "inference.run",
    "Verification": "verifier.verdict",
    "benchmark": "inference.benchmark",
    "convert": "api",
    "inspect": "reports.inspection",
    "register_keras_layer": "readers.keras.custom",
    "register_lowering": "operators.core.user",
    "run": "inference.run",
    "verify": "api",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
