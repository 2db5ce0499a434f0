"""The hashes of a SavedModel's fingerprint."""
