"""Reads the Python bytecode of Lambda layers as data. Nothing here runs it, compiles it or hands it to `marshal`."""
