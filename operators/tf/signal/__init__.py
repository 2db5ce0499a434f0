"""Spectra and audio."""
