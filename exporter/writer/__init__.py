"""Writes a model of builtins as a .tflite file."""
