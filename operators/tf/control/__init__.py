"""Calls, conditionals, loops and the lists that loops fill."""

from tflite_exporter.operators.tf.control import calls, conditionals, loops, passthrough, tensor_lists
