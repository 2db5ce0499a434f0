"""Operators of our own. Each stands for several nodes of a source until it is lowered to one builtin."""

from tflite_exporter.operators.composites import formulas, lstm
