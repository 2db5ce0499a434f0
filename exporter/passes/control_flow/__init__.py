"""Passes on loops, variables and tables."""
