"""Decides which nodes run on integers, and with which scales."""
