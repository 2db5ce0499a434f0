"""Runs and times finished .tflite files."""
