"""ONNX's operators, as decompositions into TensorFlow's. None has a kernel or a lowering of its own."""

# Importing a family registers its operators.
from tflite_exporter.operators.onnx import (
    activations,
    arithmetic,
    casts,
    control_flow,
    convolution,
    indexing,
    matrices,
    normalization,
    pooling,
    quantization,
    recurrent,
    reductions,
    resize,
    sequences,
    shapes,
    slicing,
)
