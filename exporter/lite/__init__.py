"""A drop-in for `tf.lite` and `tf.compat.v1.lite`. docs/migrating.md says what each attribute does here."""

import importlib
from typing import TYPE_CHECKING, Any

from tflite_exporter.lite import constants
from tflite_exporter.lite.converter import TFLiteConverter
from tflite_exporter.lite.specs import OpsSet, Optimize, RepresentativeDataset, TargetSpec
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.tflite.bindings import generated

if TYPE_CHECKING:
    from ai_edge_litert.interpreter import Interpreter

    from tflite_exporter.lite import experimental

__all__ = [
    "ConverterError",
    "Interpreter",
    "OpsSet",
    "Optimize",
    "RepresentativeDataset",
    "TFLiteConverter",
    "TargetSpec",
    "constants",
    "experimental",
]

# Load the TFLite schema now, so that workers that are forked to convert models do not each load it.
generated()


def __getattr__(name: str) -> Any:
    """Import the interpreter only when it is asked for."""
    if name == "Interpreter":
        return importlib.import_module("ai_edge_litert.interpreter").Interpreter
    if name == "experimental":
        return importlib.import_module(f"{__name__}.experimental")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
