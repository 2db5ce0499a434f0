"""Operators that move, pick or make elements."""

from tflite_exporter.operators.tf.array import (
    blocks,
    borders,
    filling,
    gathering,
    joining,
    reshaping,
    shape_queries,
    slicing,
    strided_slicing,
    transposing,
)
