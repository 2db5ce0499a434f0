"""Whole-graph machinery: specialising, rewriting, pruning and evaluating."""
