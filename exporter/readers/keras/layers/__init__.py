"""The layers, one family to a file. Each file registers what it knows when it is imported."""
