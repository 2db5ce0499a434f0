"""TensorFlow's operators, one file for each family. Those that few models use are listed in `uncommon`."""

from tflite_exporter.operators.tf import array, control, image, math, nn, state
