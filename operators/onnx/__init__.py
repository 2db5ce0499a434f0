"""ONNX's operators, as decompositions into TensorFlow's. None has a kernel or a lowering of its own."""

# Importing a family registers its operators.
from tflite_exporter.operators.onnx import (
    activations,
    arithmetic,
    attention,
    casts,
    control_flow,
    convolution,
    features,
    indexing,
    losses,
    matrices,
    normalization,
    pooling,
    quantization,
    random_numbers,
    recurrent,
    reductions,
    resize,
    sampling,
    sequences,
    shapes,
    signal,
    slicing,
    suppression,
)
