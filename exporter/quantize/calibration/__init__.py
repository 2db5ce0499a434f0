"""The data that a float model is observed on, and what its tensors hold."""
