"""Compares a written model, run by the interpreter, with the graph as read, run by NumPy."""
