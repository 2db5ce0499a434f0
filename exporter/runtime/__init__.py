"""Runs the LiteRT interpreter in a process of its own."""
