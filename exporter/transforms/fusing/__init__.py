"""Replaces clusters of nodes with nodes that carry them, for an executor to run."""
