"""TensorFlow's operators, one file for each family."""

from tflite_exporter.operators.tf import array, control, image, math, nn, signal, state, text
