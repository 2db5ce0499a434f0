"""Layers of neural networks."""

from tflite_exporter.operators.tf.nn import (
    activations,
    convolution,
    ctc,
    cudnn,
    fake_quantization,
    layer_gradients,
    normalization,
    patches,
    pooling,
    quantized_types,
    recurrent_cells,
    transposed_convolution,
)
