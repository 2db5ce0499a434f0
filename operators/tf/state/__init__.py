"""Variables and tables."""

from tflite_exporter.operators.tf.state import variables
