"""Reads GraphDefs and SavedModels."""
