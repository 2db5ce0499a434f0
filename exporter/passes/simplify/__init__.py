"""Rules that make a graph of builtins shorter."""
