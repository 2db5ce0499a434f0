"""The in-memory form of a model: graphs, values, types and constants."""
