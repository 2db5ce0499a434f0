"""Reads .tflite files, whoever wrote them."""
