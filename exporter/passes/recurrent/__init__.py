"""Loops over the steps of a sequence: an LSTM becomes one builtin, and the others do less in each step."""
