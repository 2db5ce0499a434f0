"""Reads Keras 2 and Keras 3 files, and builds their layers from TensorFlow operators."""
