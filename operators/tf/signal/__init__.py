"""Spectra and audio."""

from tflite_exporter.operators.tf.signal import audio, fourier
