"""The layers, one family to a file. Each file registers what it knows when it is imported."""

from tflite_exporter.readers.keras.layers import (
    activations,
    array_operations,
    attention,
    cells,
    convolution,
    core,
    images,
    math_operations,
    merging,
    normalization,
    pooling,
    preprocessing,
    recurrent,
    reshaping,
    wrappers,
)
