"""Layers of neural networks."""

from tflite_exporter.operators.tf.nn import (
    activations,
    convolution,
    normalization,
    patches,
    pooling,
    transposed_convolution,
)
