"""Layers of neural networks."""

from tflite_exporter.operators.tf.nn import (
    activations,
    convolution,
    normalization,
    patches,
    pooling,
    stored_forms,
    transposed_convolution,
)
