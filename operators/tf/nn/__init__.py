"""Layers of neural networks."""

from tflite_exporter.operators.tf.nn import (
    activations,
    convolution,
    fake_quantization,
    normalization,
    patches,
    pooling,
    quantized_types,
    recurrent_cells,
    transposed_convolution,
)
