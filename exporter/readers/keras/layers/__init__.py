"""The layers, one family to a file. Each file registers what it knows when it is imported."""

from tflite_exporter.readers.keras.layers import (
    activations,
    attention,
    cells,
    convolution,
    core,
    images,
    lambda_layer,
    merging,
    normalization,
    pooling,
    preprocessing,
    raw_nodes,
    recurrent,
    reshaping,
    wrappers,
)
