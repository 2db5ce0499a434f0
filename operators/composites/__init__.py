"""Composite operators. Each replaces several nodes of a source model, and is lowered to one builtin."""

from tflite_exporter.operators.composites import formulas, lstm
