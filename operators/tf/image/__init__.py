"""Operators on pictures and boxes."""

from tflite_exporter.operators.tf.image import (
    colors,
    combined_suppression,
    crop_and_resize,
    detection,
    resampling,
    resize,
    suppression,
    warping,
)
