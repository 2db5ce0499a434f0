"""Reads a SavedModel of TensorFlow 1 or 2."""

from tflite_exporter.readers.tensorflow.saved_model.reader import read_saved_model

__all__ = ["read_saved_model"]
