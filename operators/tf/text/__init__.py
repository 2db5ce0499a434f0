"""Operators on strings."""

from tflite_exporter.operators.tf.text import strings
