"""What each operator means: its kernel, its shape rule and its lowering to TFLite builtins."""

# Importing a family registers its operators.
from tflite_exporter.operators import composites, tf
