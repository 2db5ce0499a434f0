"""Spectra in real arithmetic, for TFLite Micro, which has no complex numbers and no Fourier transform."""
