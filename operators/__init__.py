"""What each operator means: its kernel, its shape rule and its lowering to TFLite builtins."""

import importlib

# Importing a family registers its operators.
from tflite_exporter.operators import composites, tf
from tflite_exporter.operators.core import registry

registry.defer_the_rest(lambda: importlib.import_module(f"{tf.__name__}.uncommon"))
