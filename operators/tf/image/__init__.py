"""Operators on pictures and boxes."""

from tflite_exporter.operators.tf.image import resize
