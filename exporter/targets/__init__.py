"""Fits a model to the runtime or device that will run it, and writes what its build needs."""
