"""Builds the quantized model from a plan."""
