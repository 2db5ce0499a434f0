"""Calls, conditionals, loops and the lists that loops fill."""

from tflite_exporter.operators.tf.control import (
    calls,
    conditionals,
    loops,
    passthrough,
    remote_graph,
    tensor_arrays,
    tensor_lists,
)
