"""The layers, one family to a file. Each file registers what it knows when it is imported."""

from tflite_exporter.readers.keras.layers import (
    activations,
    applications,
    attention,
    audio,
    cells,
    convolution,
    core,
    images,
    lambda_layer,
    lookups,
    merging,
    normalization,
    optimization,
    pooling,
    preprocessing,
    raw_nodes,
    recurrent,
    reshaping,
    wrappers,
)
