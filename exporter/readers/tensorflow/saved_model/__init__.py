"""Reads a SavedModel of TensorFlow 1 or 2."""
