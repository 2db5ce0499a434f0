"""The functions that files store as layers or that Lambda layers call. Each file registers its own when imported."""

from tflite_exporter.readers.keras.functions import (
    activations,
    applications,
    arithmetic,
    arrays,
    creation,
    images,
    indexing,
    products,
    reductions,
)
